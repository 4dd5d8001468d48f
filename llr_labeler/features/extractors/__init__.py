"""Extractors map decoded images to feature vectors. `features.names.EXTRACTORS` lists them."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from llr_labeler.errors import LabelerError
from llr_labeler.features.names import EXTRACTORS, FEATURES

if TYPE_CHECKING:
    from llr_labeler.dataset import ImageReader
    from llr_labeler.features.extractors.base import Extractor


def create_extractor(reader: ImageReader, name: str) -> Extractor:
    """Return the extractor registered as `name`, configured for the images of `reader`."""
    if name not in EXTRACTORS:
        raise LabelerError(
            f"There are no features called {name!r}. Choose {', '.join(FEATURES)} or an .npz file."
        )
    return resolve_name(f"{__name__}.{EXTRACTORS[name]}").create(name, reader)
