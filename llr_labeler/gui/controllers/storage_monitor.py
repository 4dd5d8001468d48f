"""Monitoring of the project file: failed saves, external changes and a missing directory."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer

from llr_labeler.errors import LabelerError
from llr_labeler.gui.banners import BannerStack
from llr_labeler.gui.controllers.edit_queue import Edit
from llr_labeler.gui.controllers.jobs import report_error
from llr_labeler.gui.controllers.session import ProjectSession, precompute_counts
from llr_labeler.gui.dialogs.basic import show_dialog
from llr_labeler.gui.dialogs.paths import PROJECT_FILE_FILTER, add_project_suffix, choose_path
from llr_labeler.gui.dialogs.recovery import format_backup_time
from llr_labeler.gui.widgets import format_count
from llr_labeler.progress import ProgressCallback

POLL_INTERVAL_MS = 2000
_POLL_JOB = "poll"


class StorageMonitor(QObject):
    def __init__(
        self, session: ProjectSession, banners: BannerStack, on_restore: Callable[[], None]
    ) -> None:
        """`on_restore` closes the project, restores its backup and reopens it."""
        super().__init__(banners)
        self._session = session
        self._banners = banners
        self._on_close_allowed: Callable[[], object] | None = None
        self._poll_error = ""
        self._poll_timer = QTimer(self, interval=POLL_INTERVAL_MS)
        self._poll_timer.timeout.connect(self._poll_storage)
        self._poll_timer.start()
        session.edits.changed.connect(self._on_edits_changed)
        if backup_file := session.services.project_file.lost_backup:
            self._show_deleted_file_banner(backup_file, on_restore)

    def request_close(self, on_allowed: Callable[[], object]) -> None:
        """Call `on_allowed` once all edits are committed, or the user discards the blocked ones."""
        self._on_close_allowed = on_allowed
        self._on_edits_changed()

    def show_save_as_dialog(self) -> None:
        session, project_file = self._session, self._session.services.project_file

        def on_saved(_: None) -> None:
            session.show_status_message(f"Labels are now saved in {project_file.file}")
            self._poll_storage()

        def on_selected(path: Path) -> None:
            save_as = partial(project_file.save_as, add_project_suffix(path).resolve())
            session.edits.retry_edits(Edit(save_as, on_saved, report_error))

        title = "Save the project as"
        initial_path = Path.home() / f"{session.image_directory.name}.llr"
        choose_path(self._banners, title, "save", initial_path, on_selected, PROJECT_FILE_FILTER)

    def _show_deleted_file_banner(self, backup_file: Path, on_restore: Callable[[], None]) -> None:
        file = self._session.services.project_file.file
        # An alert, so that the notices that a new project gets do not cover it.
        self._banners.show_banner(
            "deleted file",
            f"The project file {file.name} was deleted or moved, so this folder opened without "
            f"its labels. There is a backup from {format_backup_time(backup_file)}.",
            ("Restore the backup", on_restore),
            ("Go on without it", lambda: self._banners.remove_banner("deleted file")),
            is_alert=True,
        )

    def _show_overwrite_notices(self) -> None:
        if notices := self._session.services.project_file.pop_notices():
            self._banners.remove_banner("overwritten")  # a new banner covers the other notices
            self._banners.show_banner("overwritten", " ".join(dict.fromkeys(notices)))

    def _on_edits_changed(self) -> None:
        edits = self._session.edits
        self._show_overwrite_notices()
        reason = self._poll_error or edits.save_error
        message = f"{format_count(edits.unsaved_count, 'change')} not saved. {reason}"
        save_as_button = ("Save elsewhere…", self.show_save_as_dialog)
        if edits.save_error:
            buttons = ("Try again", edits.retry_edits), save_as_button
            self._banners.show_banner("unsaved", message, *buttons, is_alert=True)
        else:
            self._banners.remove_banner("unsaved")
        on_allowed = self._on_close_allowed
        if on_allowed and (edits.save_error or not edits.unsaved_count):
            self._on_close_allowed = None
            if edits.save_error:
                show_dialog(
                    self._banners,
                    "Some changes would be lost",
                    message,
                    save_as_button,
                    ("Discard them", on_allowed),
                    reject_text="Stay",
                )
            else:
                on_allowed()

    def _poll_storage(self) -> None:
        services, directory = self._session.services, self._session.image_directory

        def check_storage(_: ProgressCallback) -> str:
            try:
                if not directory.is_dir():
                    return f"The folder {directory} is gone. Work goes on when it is back."
                if services.refresh():
                    precompute_counts(services)
            except (LabelerError, OSError) as error:
                return str(error)
            return ""

        if not self._session.jobs.get_job(_POLL_JOB):
            self._session.jobs.submit(_POLL_JOB, check_storage, self._on_polled)

    def _on_polled(self, error_message: str) -> None:
        session = self._session
        self._show_overwrite_notices()
        if session.services.snapshot is not session.snapshot:
            session.assignments_changed.emit()  # another process may have drawn checks
        if error_message and not session.edits.save_error:
            save_as_button = ("Save elsewhere…", self.show_save_as_dialog)
            self._banners.show_banner("unreachable", error_message, save_as_button, is_alert=True)
        else:
            self._banners.remove_banner("unreachable")
        if not error_message and self._poll_error:
            session.directory_reconnected.emit()
        if not error_message and session.edits.save_error:
            session.edits.retry_edits()
        self._poll_error = error_message
