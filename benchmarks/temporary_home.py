"""Isolation from the user's caches, backups and preferences."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def use_temporary_home() -> Iterator[Path]:
    """Point `LLR_LABELER_HOME` at a new directory, which is deleted on exit."""
    previous_home = os.environ.get("LLR_LABELER_HOME", "")
    with tempfile.TemporaryDirectory() as home:
        os.environ["LLR_LABELER_HOME"] = home
        try:
            yield Path(home)
        finally:
            os.environ["LLR_LABELER_HOME"] = previous_home
