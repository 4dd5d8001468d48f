"""The user's answer to the window's question about the model download, read without Qt."""

import configparser

from llr_labeler.locations import get_data_directory

PREFERENCES_FILE_NAME = "window.ini"
DOWNLOAD_KEY = "download"
# QSettings stores keys that have no group in this section.
_SECTION = "General"


def is_download_declined() -> bool:
    """Return whether the preference `download` is JSON `false`; False if it is unset."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        file = get_data_directory() / PREFERENCES_FILE_NAME
        parser.read_string(file.read_text(encoding="utf-8-sig", errors="replace"))
    except (OSError, configparser.MissingSectionHeaderError):
        return False
    except configparser.ParsingError:
        pass  # It is raised after all valid lines have been parsed.
    return parser.get(_SECTION, DOWNLOAD_KEY, fallback="").strip('"') == "false"
