"""Application-wide preferences, stored as JSON values in window.ini."""

import json
import logging
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtCore import QSettings

from llr_labeler.download_consent import DOWNLOAD_KEY, PREFERENCES_FILE_NAME
from llr_labeler.locations import get_data_directory

# These keys are a file format. `download_consent` also reads the file, without Qt.
_DEFAULTS: dict[str, Any] = {
    "appearance": "system",
    DOWNLOAD_KEY: None,
    "hints": True,
    "recent": [],
    "geometry": "",
}
_MAX_RECENT_PROJECTS = 6


class RecentProject(NamedTuple):
    image_directory: Path
    project_file: Path | None = None  # None for the directory's default project file

    @property
    def title(self) -> str:
        suffix = f" ({self.project_file.name})" if self.project_file else ""
        return (self.image_directory.name or str(self.image_directory)) + suffix


def get_preference(name: str) -> Any:
    try:
        return json.loads(str(_open_settings().value(name, json.dumps(_DEFAULTS[name]))))
    except ValueError:
        logging.getLogger(__name__).warning("Ignoring the preference %r: invalid JSON.", name)
        return _DEFAULTS[name]


def set_preference(name: str, value: object) -> None:
    _open_settings().setValue(name, json.dumps(value))


def load_recent_projects() -> list[RecentProject]:
    """Most recently opened first."""
    return [RecentProject(*map(Path, paths)) for paths in get_preference("recent")]


def add_recent_project(project: RecentProject) -> None:
    projects = list(dict.fromkeys([project, *load_recent_projects()]))[:_MAX_RECENT_PROJECTS]
    set_preference("recent", [[str(path) for path in paths if path] for paths in projects])


def _open_settings() -> QSettings:
    return QSettings(str(get_data_directory() / PREFERENCES_FILE_NAME), QSettings.Format.IniFormat)
