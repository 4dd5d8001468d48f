"""Background jobs: plain functions on worker threads, with callbacks on the GUI thread."""

import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypeVar

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from llr_labeler.errors import Cancelled, LabelerError
from llr_labeler.progress import ProgressCallback

T = TypeVar("T")
# urgent: the next batch. normal: content that a page is waiting for. long: extraction, exports and
# simulations. idle: results that nothing is waiting for; these jobs yield to urgent ones.
JobPriority = Literal["urgent", "normal", "long", "idle"]
_THREAD_COUNTS: dict[JobPriority, int] = {"urgent": 2, "normal": 3, "long": 6, "idle": 1}
# Bounded, because the job that yields may hold a lock that the urgent job needs.
_YIELD_TIMEOUT_SECONDS = 0.3


@dataclass(eq=False)
class BackgroundJob:
    name: str
    title: str
    priority: JobPriority
    progress: tuple[str, int, int] = ("", 0, 0)  # the latest (stage, completed, total)
    is_cancelled: bool = False
    future: Future[None] = field(default_factory=Future)


class JobRunner(QObject):
    """Create and call it on the GUI thread; only `post_callback` is thread-safe."""

    changed = Signal()  # a job started, finished or was cancelled
    _callback_posted = Signal(object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._executors = {
            priority: ThreadPoolExecutor(thread_count, f"llr-{priority}")
            for priority, thread_count in _THREAD_COUNTS.items()
        }
        self._jobs: dict[str, BackgroundJob] = {}
        self._no_urgent_jobs = threading.Event()
        self._no_urgent_jobs.set()
        self._event_loop_idle = threading.Event()
        self._event_loop_idle.set()
        self._is_closed = False
        self._callback_posted.connect(self._run_callback, Qt.ConnectionType.QueuedConnection)

    def submit(
        self,
        name: str,
        function: Callable[[ProgressCallback], T],
        on_success: Callable[[T], object] | None = None,
        *,
        on_error: Callable[[Exception], object] | None = None,
        priority: JobPriority = "normal",
        title: str = "",
    ) -> None:
        """Call `function(progress)` on a worker, then `on_success(result)` or `on_error(error)`.

        It cancels a job with the same `name`. After cancellation `progress` raises `Cancelled`,
        and neither callback is called. `on_error` defaults to the application's error dialog.
        A job with a `title` is shown in the status bar, with its progress and a cancel button.
        `function` must not access, or hold the last reference to, a QObject.
        """
        if self._is_closed:
            return
        self._discard_job(name)
        job = self._jobs[name] = BackgroundJob(name, title, priority)
        self._update_urgency()
        job.future = self._executors[priority].submit(
            self._run_job, job, function, on_success, on_error or report_error
        )
        self.changed.emit()

    def pause_until_idle(self) -> None:
        """Block the workers at their next progress report, while a page is built and painted."""
        self._event_loop_idle.clear()
        QTimer.singleShot(0, self._event_loop_idle.set)

    def cancel(self, name: str) -> None:
        if self._discard_job(name):
            self._update_urgency()
            self.changed.emit()

    def get_job(self, name: str) -> BackgroundJob | None:
        """The job with this `name`, until it is cancelled or its callback is called."""
        return self._jobs.get(name)

    @property
    def active_jobs(self) -> list[BackgroundJob]:
        """In order of submission."""
        return list(self._jobs.values())

    def post_callback(self, callback: Callable[[], object]) -> None:
        """Schedule `callback` on the GUI thread. Any thread may call this."""
        if not self._is_closed:
            self._callback_posted.emit(callback)

    def close(self, wait: bool = True) -> None:
        """Cancel all jobs and reject new ones. With `wait`, also join the workers."""
        self._is_closed = True
        for name in list(self._jobs):
            self._discard_job(name)
        self._update_urgency()
        for executor in self._executors.values():
            executor.shutdown(wait)

    def _discard_job(self, name: str) -> bool:
        if job := self._jobs.pop(name, None):
            job.is_cancelled = True
            job.future.cancel()
        return job is not None

    def _update_urgency(self) -> None:
        if any(job.priority == "urgent" for job in self._jobs.values()):
            self._no_urgent_jobs.clear()
        else:
            self._no_urgent_jobs.set()

    def _run_job(
        self,
        job: BackgroundJob,
        function: Callable[[ProgressCallback], Any],
        on_success: Callable[[Any], object] | None,
        on_error: Callable[[Exception], object],
    ) -> None:
        def report_progress(stage: str, completed: int, total: int) -> None:
            self._event_loop_idle.wait(_YIELD_TIMEOUT_SECONDS)
            if job.priority == "idle":
                self._no_urgent_jobs.wait(_YIELD_TIMEOUT_SECONDS)
            if job.is_cancelled:
                raise Cancelled
            job.progress = (stage, completed, total)

        try:
            report_progress("", 0, 0)
            result = function(report_progress)
            self.post_callback(partial(self._finish_job, job, on_success, result))
        except Cancelled:
            self.post_callback(partial(self._finish_job, job, None, None))
        except Exception as error:
            self.post_callback(partial(self._finish_job, job, on_error, error))

    def _finish_job(
        self, job: BackgroundJob, callback: Callable[[Any], object] | None, value: object
    ) -> None:
        if job.is_cancelled:
            return
        del self._jobs[job.name]
        self._update_urgency()
        try:
            if callback:
                callback(value)
        finally:
            self.changed.emit()

    def _run_callback(self, callback: Callable[[], object]) -> None:
        if not self._is_closed:
            callback()


def report_error(error: Exception) -> None:
    """Pass `error` to `sys.excepthook`, which displays it, and logs it if it is unexpected."""
    sys.excepthook(type(error), error, error.__traceback__)


def report_unexpected_error(error: Exception) -> None:
    """`report_error`, for a caller that displays a `LabelerError` itself."""
    if not isinstance(error, LabelerError):
        report_error(error)
