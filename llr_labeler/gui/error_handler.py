"""Uncaught exceptions: show a dialog, log the unexpected ones, and keep running."""

import logging
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from types import TracebackType

from PySide6.QtWidgets import QApplication

from llr_labeler.errors import LabelerError
from llr_labeler.gui.dialogs.basic import show_unique_dialog
from llr_labeler.locations import get_data_directory

_MAX_LOG_BYTES = 1_000_000


def get_log_file() -> Path:
    return get_data_directory() / "errors.log"


@contextmanager
def install_error_handler() -> Iterator[None]:
    previous_hook, sys.excepthook = sys.excepthook, handle_exception
    try:
        yield
    finally:
        sys.excepthook = previous_hook


def handle_exception(
    _type: type[BaseException], error: BaseException, _traceback: TracebackType | None
) -> None:
    if isinstance(error, KeyboardInterrupt):
        QApplication.closeAllWindows()
    elif isinstance(error, LabelerError):
        _show_error_dialog("That did not work", str(error))
    else:
        details = "".join(traceback.format_exception(error))
        logging.getLogger(__name__).error("%s", details)
        _append_to_log(details)
        text = f"Labels shown as saved are safe, and you can go on. The log is {get_log_file()}."
        _show_error_dialog("Something unexpected went wrong", text, details)


def _append_to_log(details: str) -> None:
    with suppress(OSError):
        log_file = get_log_file()
        is_full = log_file.exists() and log_file.stat().st_size > _MAX_LOG_BYTES
        with log_file.open("w" if is_full else "a", encoding="utf-8", errors="replace") as stream:
            stream.write(f"{datetime.now():%Y-%m-%d %H:%M:%S}\n{details}\n")


def _show_error_dialog(title: str, text: str, details: str = "") -> None:
    main_windows = (
        window
        for window in QApplication.topLevelWidgets()
        if window.isVisible() and window.inherits("QMainWindow")
    )
    parent = QApplication.activeModalWidget() or next(main_windows, None)
    show_unique_dialog(parent, title, text, details=details)
