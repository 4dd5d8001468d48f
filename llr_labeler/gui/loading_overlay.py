"""An overlay that covers a widget while a background job loads its content."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QGridLayout, QSizePolicy, QWidget

from llr_labeler.gui.controllers.jobs import JobPriority, JobRunner, report_unexpected_error
from llr_labeler.gui.empty_state import EmptyState
from llr_labeler.gui.widgets import ButtonSpec, ScopedCallback
from llr_labeler.progress import ProgressCallback

T = TypeVar("T")
_PROGRESS_DELAY_MS = 200


class LoadingOverlay(QWidget):
    """`content` is covered rather than hidden, so it keeps its size and the keyboard focus."""

    def __init__(self, jobs: JobRunner, job_name: str, content: QWidget) -> None:
        super().__init__()
        self._jobs, self._job_name = jobs, job_name
        self._title = ""
        self._retry = ScopedCallback(self)
        self._progress_timer = QTimer(self, interval=_PROGRESS_DELAY_MS)
        self._progress_timer.timeout.connect(self._show_progress)
        self.empty_state = EmptyState()
        self.empty_state.setAutoFillBackground(True)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self._layers = QGridLayout(self)
        self._layers.setContentsMargins(0, 0, 0, 0)
        self.add_layer(content)
        self.add_layer(self.empty_state)

    def add_layer(self, widget: QWidget) -> None:
        self._layers.addWidget(widget, 0, 0)

    @property
    def is_loading(self) -> bool:
        return self._jobs.get_job(self._job_name) is not None

    def load_content(
        self,
        title: str,
        function: Callable[[ProgressCallback], T],
        on_success: Callable[[T], object],
        priority: JobPriority = "normal",
    ) -> None:
        """Run `function` as a job, show the content, then call `on_success(result)`.

        With an empty `title`, no progress is shown.
        """

        def on_loaded(result: T) -> None:
            self.show_content()
            on_success(result)

        self._title = title
        self._retry.set_callback(partial(self.load_content, title, function, on_success, priority))
        self._jobs.submit(
            self._job_name, function, on_loaded, on_error=self._on_error, priority=priority
        )
        if title:
            self._progress_timer.start()
        else:
            self._progress_timer.stop()

    def cancel(self) -> bool:
        """Cancel the job, and return whether one was running."""
        was_loading = self.is_loading
        self._progress_timer.stop()
        self._jobs.cancel(self._job_name)
        return was_loading

    def show_content(self) -> None:
        self._progress_timer.stop()
        self.empty_state.hide()

    def show_message(
        self, title: str, text: str = "", *buttons: ButtonSpec, icon: str = ""
    ) -> None:
        self._progress_timer.stop()
        self.empty_state.show_message(title, text, *buttons, icon=icon)
        self.empty_state.show()

    def _show_progress(self) -> None:
        job = self._jobs.get_job(self._job_name)
        if job is None:
            self._progress_timer.stop()
            return
        stage, completed, total = job.progress
        self.empty_state.show_message(
            f"{self._title}…", "" if stage == self._title else stage, ("Stop", self._on_stop)
        )
        self.empty_state.show_progress(completed, total)
        self.empty_state.show()

    def _on_stop(self) -> None:
        self.cancel()
        self.show_message("Stopped", "Nothing was changed.", ("Start again", self._retry.trigger))

    def _on_error(self, error: Exception) -> None:
        retry_button = ("Try again", self._retry.trigger)
        self.show_message("This could not be shown", str(error), retry_button, icon="warning")
        report_unexpected_error(error)
