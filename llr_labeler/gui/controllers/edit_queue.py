"""The FIFO queue of edits that are waiting to be committed to the project file."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from PySide6.QtCore import QObject, Signal

from llr_labeler.errors import SaveError
from llr_labeler.gui.controllers.jobs import JobRunner


class Edit(NamedTuple):
    function: Callable[[], Any]
    on_success: Callable[[Any], object]
    on_error: Callable[[Exception], object]


class EditQueue(QObject):
    """One writer thread commits the edits. A `SaveError` blocks the queue until `retry_edits`."""

    changed = Signal()  # `unsaved_count` or `save_error` changed

    def __init__(self, jobs: JobRunner, parent: QObject) -> None:
        super().__init__(parent)
        self.unsaved_count = 0
        self.save_error = ""  # the message of the `SaveError` that blocks the queue
        self._post_callback = jobs.post_callback
        self._pending_edits: deque[Edit] = deque()
        self._writer = ThreadPoolExecutor(1, "llr-edits")
        self._is_blocked = False  # the writer thread's counterpart of `save_error`
        self._is_closed = False

    def add_edit(self, edit: Edit) -> None:
        self.unsaved_count += 1
        self._pending_edits.append(edit)
        self._writer.submit(self._commit_pending_edits)
        self.changed.emit()

    def retry_edits(self, recovery: Edit | None = None) -> None:
        """Unblock the queue. `recovery` runs first; if it fails, the queue stays blocked."""
        self._writer.submit(self._resume_writing, recovery)

    def close(self, wait: bool = True) -> None:
        """With `wait`, return once every edit is committed or blocked, and discard the latter."""
        self._is_closed = True
        self._writer.shutdown(wait)
        if wait:
            self._pending_edits.clear()

    def _resume_writing(self, recovery: Edit | None) -> None:
        if recovery:
            try:
                self._post_callback(partial(recovery.on_success, recovery.function()))
            except Exception as error:
                self._post_callback(partial(recovery.on_error, error))
                return
        self._is_blocked = False
        self._commit_pending_edits()

    def _commit_pending_edits(self) -> None:
        # No local variable may outlive its `except` block while referring to the exception: the
        # traceback refers to this frame, and that cycle would keep the project in memory.
        while self._pending_edits and not self._is_blocked:
            edit = self._pending_edits[0]
            try:
                self._dequeue_edit(edit.on_success, edit.function())
            except SaveError as error:
                self._is_blocked = True
                self._post_callback(partial(self._on_blocked, str(error)))
            except Exception as error:
                self._dequeue_edit(edit.on_error, error)

    def _dequeue_edit(self, callback: Callable[[Any], object], value: object) -> None:
        self._pending_edits.popleft()
        self._post_callback(partial(self._on_edit_finished, callback, value))

    def _on_blocked(self, message: str) -> None:
        if not self._is_closed:
            self.save_error = message
            self.changed.emit()

    def _on_edit_finished(self, callback: Callable[[Any], object], value: object) -> None:
        if self._is_closed:
            return
        self.unsaved_count -= 1
        self.save_error = ""
        try:
            callback(value)
        finally:
            self.changed.emit()
