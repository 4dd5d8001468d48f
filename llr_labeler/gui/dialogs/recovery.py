"""The dialogs for a project that could not be opened, with the ways to recover it."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from PySide6.QtWidgets import QWidget

from llr_labeler.errors import CorruptProjectError, LabelerError, ProjectFileUnavailableError
from llr_labeler.gui.controllers.project_loader import RecoveryAction
from llr_labeler.gui.dialogs.basic import show_dialog


def show_open_error_dialog(
    parent: QWidget, error: LabelerError, reopen: Callable[[RecoveryAction | None], None]
) -> None:
    """`reopen` repeats the request that raised `error`, after the given recovery action."""
    restore_button = ("Restore the backup", lambda: reopen("restore_backup"))
    if isinstance(error, CorruptProjectError) and error.backup_file:
        text = (
            f"{error.file} cannot be read, and was left as it is. Its latest backup is from "
            f"{format_backup_time(error.backup_file)}. Restoring that keeps the damaged file under "
            "another name."
        )
        title = "The project file is damaged"
        show_dialog(parent, title, text, restore_button, reject_text="Cancel")
    elif isinstance(cause := error.__cause__ or error, ProjectFileUnavailableError):
        may_have_backup = cause is error  # otherwise `recover_project` has just found none
        backup_text = (
            "If it is lost, restore its backup." if may_have_backup else "It has no backup."
        )
        text = (
            f"The labels of this folder are saved in\n{cause.file}\n\n"
            "If that file is on a drive or a network share, reconnect it and try again. "
            f"{backup_text}\n\n"
            "The earlier project file is the one this folder used before the project was saved "
            "elsewhere. It lacks the labels given since then."
        )
        show_dialog(
            parent,
            "The project file cannot be reached",
            text,
            ("Try again", lambda: reopen(None)),
            *([restore_button] if may_have_backup else []),
            ("Use the earlier file", lambda: reopen("use_earlier_file")),
            reject_text="Cancel",
        )
    else:
        show_dialog(parent, "The folder could not be opened", str(error))


def format_backup_time(backup_file: Path) -> str:
    return f"{datetime.fromtimestamp(backup_file.stat().st_mtime):%d %B %Y, %H:%M}"
