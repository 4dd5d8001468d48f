"""The on-disk cache of feature vectors and fingerprints."""

from collections.abc import Iterator
from contextlib import contextmanager

from llr_labeler.errors import LabelerError


@contextmanager
def translate_cache_errors() -> Iterator[None]:
    """Convert an `OSError` to a `LabelerError` that names the feature cache."""
    try:
        yield
    except OSError as error:
        raise LabelerError(f"The feature cache cannot be used: {error}.") from error
