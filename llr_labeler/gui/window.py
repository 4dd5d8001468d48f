"""The main window: the start page, opening and closing projects, and the menus."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QByteArray, QMimeData, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QStackedWidget

from llr_labeler.errors import LabelerError
from llr_labeler.gui import preferences
from llr_labeler.gui.actions import Action, ActionRegistry
from llr_labeler.gui.controllers import project_loader
from llr_labeler.gui.controllers.jobs import JobRunner, report_error
from llr_labeler.gui.controllers.project_loader import OpenRequest, OpenResult, RecoveryAction
from llr_labeler.gui.dialogs.help import show_about_dialog, show_shortcuts_dialog
from llr_labeler.gui.dialogs.paths import choose_path
from llr_labeler.gui.dialogs.project_file import show_project_file_dialog
from llr_labeler.gui.dialogs.recovery import show_open_error_dialog
from llr_labeler.gui.dialogs.settings import SettingsDialog
from llr_labeler.gui.empty_state import EmptyState
from llr_labeler.gui.preferences import RecentProject
from llr_labeler.gui.start_page import StartPage
from llr_labeler.progress import ProgressCallback

if TYPE_CHECKING:
    from llr_labeler.gui.workspace import Workspace

_OPEN_JOB = "open"
_DEFAULT_SIZE = QSize(1280, 820)
_PROGRESS_INTERVAL_MS = 100


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.jobs = JobRunner(self)
        self.workspace: Workspace | None = None
        self.start_page = StartPage(self._show_open_dialog, self.open_project, self.open_project)
        self.progress_page = EmptyState()
        self.action_registry = ActionRegistry(self)
        self._close_executor = ThreadPoolExecutor(thread_name_prefix="llr-closing")
        # Held until their workers are joined, so that no worker drops a widget's last reference.
        self._closing_workspaces: dict[Future[None], Workspace] = {}
        self._previous_file_closed = threading.Event()
        self._previous_file_closed.set()
        self._has_explicit_file = False
        self._stack = QStackedWidget()
        self._stack.addWidget(self.start_page)
        self._stack.addWidget(self.progress_page)
        self._progress_timer = QTimer(self, interval=_PROGRESS_INTERVAL_MS)
        self._progress_timer.timeout.connect(self._update_progress)
        self.setCentralWidget(self._stack)
        self.setAcceptDrops(True)
        self.action_registry.set_actions("window", self._create_actions())
        self.resize(_DEFAULT_SIZE.boundedTo(self.screen().availableSize() * 0.9))
        if self.height() < _DEFAULT_SIZE.height():
            self.setWindowState(Qt.WindowState.WindowMaximized)
        self.restoreGeometry(QByteArray.fromHex(preferences.get_preference("geometry").encode()))
        self._show_start_page()

    def preload_modules(self) -> None:
        """Import the modules that a project needs, while the start page is shown."""
        self.jobs.submit("preload", project_loader.preload_modules)

    def open_project(
        self,
        image_directory: Path | None = None,
        project_file: Path | None = None,
        settings: dict[str, Any] | None = None,
    ) -> None:
        """Close the current project, then open this one. No `image_directory` opens the demo."""
        request = OpenRequest(image_directory, project_file, settings)
        self._close_project(partial(self._submit_open_request, request))

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.workspace and self.workspace.session.edits.unsaved_count:
            event.ignore()
            self._close_project(self.close)
            return
        preferences.set_preference("geometry", bytes(self.saveGeometry().toHex().data()).decode())
        self.hide()
        self._destroy_workspace()
        self.jobs.close()
        self._close_executor.shutdown()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _get_dropped_path(event.mimeData()):
            event.setDropAction(Qt.DropAction.CopyAction)  # a move would delete the source
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        if path := _get_dropped_path(event.mimeData()):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()
            project_file = path if path.is_file() and path.suffix == ".llr" else None
            self.open_project(path if path.is_dir() else path.parent, project_file)

    def _create_actions(self) -> list[Action]:
        close_project = partial(self._close_project, self._show_start_page)
        open_with_file = partial(show_project_file_dialog, self, self.open_project)
        return [
            Action("Open a folder…", self._show_open_dialog, ("Ctrl+O",), "open"),
            Action("Open with a project file…", open_with_file, ("Ctrl+Shift+O",), "open"),
            Action("Open the demo", self.open_project, (), "open"),
            Action("Close the folder", close_project, ("Ctrl+W",), "open", lambda: self.workspace),
            Action("Settings…", self._show_settings_dialog, ("Ctrl+,",), "settings"),
            Action("Quit", self.close, ("Ctrl+Q",), "quit"),
            Action("Full screen", self._toggle_full_screen, ("F11",), "window"),
            Action("Keyboard shortcuts", self._show_shortcuts_dialog, ("F1",), "help"),
            Action("About LLR Labeler", lambda: show_about_dialog(self), (), "help"),
        ]

    # Opening

    def _submit_open_request(self, request: OpenRequest) -> None:
        previous_file_closed = self._previous_file_closed

        def load_project(progress: ProgressCallback) -> OpenResult:
            # An import that is still being committed must be in the undo history that is loaded.
            previous_file_closed.wait()
            return project_loader.load_project(request, progress)

        self.jobs.submit(
            _OPEN_JOB,
            load_project,
            partial(self._on_opened, request),
            on_error=partial(self._on_open_error, request),
            priority="long",
        )
        directory = request.image_directory
        title = f"Opening {directory.resolve().name if directory else 'the demo'}"
        self.progress_page.show_message(title, " ", ("Cancel", self._show_start_page))
        self.progress_page.show_progress()
        self._stack.setCurrentWidget(self.progress_page)
        self._progress_timer.start()

    def _update_progress(self) -> None:
        if job := self.jobs.get_job(_OPEN_JOB):
            stage, completed, total = job.progress
            self.progress_page.text_label.setText(f"{stage}: {completed:,}" if completed else stage)
            self.progress_page.show_progress(completed, total)

    def _on_opened(self, request: OpenRequest, result: OpenResult) -> None:
        from llr_labeler.gui.workspace import Workspace

        self._progress_timer.stop()
        self._has_explicit_file = request.project_file is not None
        self.workspace = workspace = Workspace(
            result.project,
            self.action_registry,
            on_rescan=self._reopen_project,
            on_restore=partial(self._reopen_project, "restore_backup"),
        )
        self._stack.addWidget(workspace)
        self._stack.setCurrentWidget(workspace)
        workspace.focus_page()
        location = self._get_location(workspace)
        self.setWindowTitle(f"{location.title.replace('[*]', '[*][*]')} – LLR Labeler")
        preferences.add_recent_project(location)
        if request.recovery_action == "restore_backup":
            message = "The backup was restored."
            if result.displaced_file:
                message += f" The file that it replaced is now {result.displaced_file.name}."
            workspace.session.show_status_message(message)

    def _on_open_error(self, request: OpenRequest, error: Exception) -> None:
        def reopen_project(recovery_action: RecoveryAction | None) -> None:
            self._submit_open_request(request._replace(recovery_action=recovery_action))

        self._show_start_page()
        if isinstance(error, LabelerError):
            show_open_error_dialog(self, error, reopen_project)
        else:
            report_error(error)

    def _reopen_project(self, recovery_action: RecoveryAction | None = None) -> None:
        if self.workspace:
            request = OpenRequest(*self._get_location(self.workspace), None, recovery_action)
            self._close_project(partial(self._submit_open_request, request))

    def _get_location(self, workspace: Workspace) -> RecentProject:
        project = workspace.session.project
        return RecentProject(project.folder, project.file if self._has_explicit_file else None)

    # Closing

    def _close_project(self, on_closed: Callable[[], object]) -> None:
        """`on_closed` is not called if there are blocked edits and the user keeps them."""

        def on_allowed() -> None:
            self._destroy_workspace()
            on_closed()

        if self.workspace:
            self.workspace.storage_monitor.request_close(on_allowed)
        else:
            on_closed()

    def _destroy_workspace(self) -> None:
        if workspace := self.workspace:
            # `save_as` may have changed the project file since it was opened.
            preferences.add_recent_project(self._get_location(workspace))
            self.workspace, self._previous_file_closed = None, workspace.session.file_closed
            self._stack.removeWidget(workspace)
            future = self._close_executor.submit(workspace.begin_shutdown())
            self._closing_workspaces[future] = workspace
            workspace.deleteLater()
            future.add_done_callback(
                lambda finished: self.jobs.post_callback(partial(self._on_shut_down, finished))
            )

    def _on_shut_down(self, future: Future[None]) -> None:
        self._closing_workspaces.pop(future).session.jobs.deleteLater()
        future.result()

    # Pages and dialogs

    def _show_start_page(self) -> None:
        self.jobs.cancel(_OPEN_JOB)
        self._progress_timer.stop()
        self._stack.setCurrentWidget(self.start_page)
        self.setWindowTitle("LLR Labeler")

    def _show_open_dialog(self) -> None:
        projects = preferences.load_recent_projects()
        initial_path = projects[0].image_directory.parent if projects else Path.home()
        choose_path(self, "Open a folder of images", "directory", initial_path, self.open_project)

    def _show_settings_dialog(self) -> None:
        controller = self.workspace.extraction_controller if self.workspace else None
        SettingsDialog(self.workspace or self, self.jobs, controller).open()

    def _show_shortcuts_dialog(self) -> None:
        show_shortcuts_dialog(self, self.action_registry.get_shortcuts())

    def _toggle_full_screen(self) -> None:
        self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)


def _get_dropped_path(mime_data: QMimeData) -> Path | None:
    return next((Path(url.toLocalFile()) for url in mime_data.urls() if url.isLocalFile()), None)
