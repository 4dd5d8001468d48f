"""The directories in which the application stores its own files."""

import os
from pathlib import Path

import platformdirs

APP_NAME = "llr-labeler"
# A directory that contains this file is an export, and is excluded from scans.
EXPORT_MARKER = ".llr-export"


def get_cache_directory() -> Path:
    """Return the directory for data that can be recomputed."""
    return _create_directory("cache", platformdirs.user_cache_path(APP_NAME, appauthor=False))


def get_data_directory() -> Path:
    """Return the directory for backups, logs, preferences and read-only directories' projects."""
    return _create_directory("data", platformdirs.user_data_path(APP_NAME, appauthor=False))


def _create_directory(name: str, default_directory: Path) -> Path:
    home = os.environ.get("LLR_LABELER_HOME")
    directory = Path(home, name) if home else default_directory
    directory.mkdir(parents=True, exist_ok=True)
    return directory
