"""The views' handle on an open project: its snapshot, its signals and its edit queue."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from PySide6.QtCore import QObject, Signal

from llr_labeler.arrays import Ints
from llr_labeler.domain.annotations import AnnotationValue, Status
from llr_labeler.errors import FileModifiedError
from llr_labeler.gui.controllers.edit_queue import Edit, EditQueue
from llr_labeler.gui.controllers.jobs import JobRunner, report_error
from llr_labeler.gui.pixmap_cache import PixmapCache

if TYPE_CHECKING:
    from llr_labeler.domain.classes import LabelClass
    from llr_labeler.project import Project
    from llr_labeler.services.audit import Audit
    from llr_labeler.services.container import Services
    from llr_labeler.services.review import Query
    from llr_labeler.services.store import UndoResult

T = TypeVar("T")
Rows = Sequence[int] | Ints
# Rows of an edit that are displayed before it is committed. Tracking more would stall the GUI.
_MAX_UNSAVED_ROWS = 5000
_AUDIT_JOB = "audit"


def precompute_counts(services: Services) -> None:
    """Cache the snapshot's class counts. Workers call it after an edit, to spare the GUI thread."""
    _ = services.snapshot.class_counts


class ProjectSession(QObject):
    """For the GUI thread, which may read `snapshot`, the listing and the settings directly.

    Other calls to `services` go through `jobs.submit`, or `submit_edit` if they change labels.
    """

    snapshot_changed = Signal()  # labels or classes were committed, by this or another process
    classes_changed = Signal()  # precedes `snapshot_changed` if the classes differ
    annotations_changed = Signal(object)  # rows whose `get_annotation` or `is_saved` changed
    assignments_changed = Signal()  # checks were drawn: cached predictions must be masked again
    model_changed = Signal()  # features, settings or reference labels changed: results are stale
    history_step_applied = Signal(object)  # the `UndoResult` of an undo or a redo
    step_undone = Signal(object)  # follows `history_step_applied`, for an undo only
    audit_changed = Signal()
    audit_answered = Signal()  # the last check of `audit` was committed
    directory_reconnected = Signal()  # the image directory is accessible again
    file_modified = Signal(object)  # the `FileModifiedError` that rejected an edit
    status_message_posted = Signal(str)
    review_requested = Signal(object)  # a `Query`
    label_page_requested = Signal()

    def __init__(self, project: Project, jobs: JobRunner, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.project = project
        self.services = services = project.services
        self.image_directory = services.images.listing.directory
        self.jobs = jobs
        self.queue = services.create_queue()
        self.snapshot = services.snapshot  # committed changes only
        self.edits = EditQueue(jobs, self)
        self.thumbnails = PixmapCache(services.images.get_thumbnail, jobs, self)
        self.audit: Audit | None = None
        self.pending_history_count = 0  # undos and redos that are not committed yet
        self.file_closed = threading.Event()
        self._unanswered_count = -1  # of `audit`; -1 until it is first counted
        # {row: (value, token)}; the token identifies the latest edit of the row.
        self._unsaved_annotations: dict[int, tuple[AnnotationValue, object]] = {}
        self.directory_reconnected.connect(self.thumbnails.clear_errors)
        jobs.changed.connect(self.sync_snapshot)
        jobs.submit(_AUDIT_JOB, lambda _: services.audits.load_active_audit(), self._set_audit)

    def get_display_path(self, row: int) -> str:
        """The relative path of `row`, with replacement characters if it is not valid UTF-8."""
        return self.services.images.listing.paths[row].encode("utf-8", "replace").decode()

    def get_annotation(self, row: int) -> AnnotationValue:
        """The latest annotation of `row`, whether or not it is committed yet."""
        if row in self._unsaved_annotations:
            return self._unsaved_annotations[row][0]
        return self.snapshot.get_value(row)

    def find_class(self, name: AnnotationValue) -> LabelClass | None:
        classes = self.snapshot.classes.values()
        return next((label_class for label_class in classes if label_class.name == name), None)

    def is_saved(self, row: int) -> bool:
        return row not in self._unsaved_annotations

    # Edits return immediately and are committed in order. Each is one undo step.

    def submit_edit(
        self,
        function: Callable[[], T],
        on_success: Callable[[T], object] | None = None,
        on_error: Callable[[Exception], object] | None = None,
    ) -> None:
        """Call `function()` after all earlier edits. `on_success` follows `snapshot_changed`.

        After a `SaveError` the edit is retried, so `function` must be safe to repeat. `on_error`
        receives any other exception, and defaults to `report_edit_error`.
        """

        def commit_edit() -> T:
            result = function()
            precompute_counts(self.services)
            return result

        def on_finished(callback: Callable[[Any], object] | None, value: object) -> None:
            self.sync_snapshot()
            if callback:
                callback(value)

        error_callback = partial(on_finished, on_error or self.report_edit_error)
        self.edits.add_edit(Edit(commit_edit, partial(on_finished, on_success), error_callback))

    def report_edit_error(self, error: Exception) -> None:
        if isinstance(error, FileModifiedError):
            self.file_modified.emit(error)
        else:
            report_error(error)

    def label_rows(self, rows: Rows, class_name: str, *, prediction_shown: bool = False) -> None:
        """Creates the class if it is new. `prediction_shown`: a prediction was on screen."""
        self._annotate_rows(rows, class_name, prediction_shown)

    def skip_rows(self, rows: Rows) -> None:
        """Labelled rows keep their labels."""
        if len(rows) <= _MAX_UNSAVED_ROWS:
            rows = [row for row in rows if not isinstance(self.get_annotation(row), str)]
        self._annotate_rows(rows, Status.SKIPPED)

    def junk_rows(self, rows: Rows) -> None:
        self._annotate_rows(rows, Status.JUNK)

    def unlabel_rows(self, rows: Rows) -> None:
        self._annotate_rows(rows, Status.UNANNOTATED)

    def undo_step(self) -> None:
        self._apply_history_step(is_undo=True)

    def redo_step(self) -> None:
        self._apply_history_step(is_undo=False)

    def call_after_edits(self, callback: Callable[[], object]) -> None:
        """Call `callback` once the edits submitted so far are committed."""
        self.submit_edit(lambda: None, lambda _: callback())

    def sync_snapshot(self) -> None:
        """Emit the signals for a new snapshot. It is called after every edit and every job."""
        previous_snapshot, self.snapshot = self.snapshot, self.services.snapshot
        if self.snapshot is not previous_snapshot:
            if self.snapshot.classes != previous_snapshot.classes:
                self.classes_changed.emit()
            self.snapshot_changed.emit()
            self._update_audit_progress()

    # Navigation

    def show_status_message(self, message: str) -> None:
        self.status_message_posted.emit(message)

    def open_review(self, query: Query) -> None:
        """Show the Review page, and call its `show_query(query)`."""
        self.review_requested.emit(query)

    def open_label_page(self, row: int | None = None) -> None:
        """Show the Label page, at the image of `row` if it is given."""
        if row is not None:
            self.queue.move_to_row(row)
        self.label_page_requested.emit()

    def run_audit(self, audit: Audit) -> None:
        """Queue the unanswered checks of an active `audit`, and show the Label page."""
        self.queue.insert_entries(self.queue.get_audit_entries())
        self.open_label_page()
        self._set_audit(audit)

    def end_audit(self) -> None:
        """Call this after `audit.accept` or `audit.abandon` has returned."""
        self.queue.drop_upcoming("audit")
        self._set_audit(None)

    # Shutdown

    def cancel_jobs(self) -> None:
        """Cancel the jobs and reject new ones, without joining any thread."""
        for worker_pool in (self.jobs, self.edits, self.thumbnails):
            worker_pool.close(wait=False)

    def close(self) -> None:
        """Wait for the edits, then close the project. After `cancel_jobs`, any thread may call it.

        Edits that `edits.save_error` blocks are discarded.
        """
        self.cancel_jobs()
        try:
            self.edits.close()
            self.project.close()
        finally:
            self.file_closed.set()
        self.thumbnails.close()
        self.jobs.close()

    def _annotate_rows(
        self, rows: Rows, value: AnnotationValue, prediction_shown: bool = False
    ) -> None:
        if not len(rows):
            return
        tracked_rows, entry = [int(row) for row in rows[:_MAX_UNSAVED_ROWS]], (value, object())

        def on_finished(_result: object) -> None:
            for row in tracked_rows:
                if self._unsaved_annotations.get(row) is entry:
                    del self._unsaved_annotations[row]
            self.annotations_changed.emit(tracked_rows)

        def on_error(error: Exception) -> None:
            on_finished(None)
            self.report_edit_error(error)

        self._unsaved_annotations.update(dict.fromkeys(tracked_rows, entry))
        annotate_rows = self.services.annotations.annotate_rows
        self.submit_edit(
            partial(annotate_rows, np.array(rows), value, prediction_shown), on_finished, on_error
        )
        self.annotations_changed.emit(tracked_rows)

    def _apply_history_step(self, is_undo: bool) -> None:
        def on_success(step: UndoResult | None) -> None:
            self.pending_history_count -= 1
            if step is None:
                self.show_status_message(f"There is nothing to {'undo' if is_undo else 'redo'}.")
                return
            self.show_status_message(f"{'Undone' if is_undo else 'Redone'}: {step.title}")
            self.history_step_applied.emit(step)
            if is_undo:
                self.step_undone.emit(step)

        def on_error(error: Exception) -> None:
            self.pending_history_count -= 1
            self.report_edit_error(error)

        if self.edits.save_error:
            self.show_status_message("Undo and redo have to wait until your changes can be saved.")
        else:
            self.pending_history_count += 1
            service = self.services.annotations
            apply_step = service.undo_step if is_undo else service.redo_step
            self.submit_edit(apply_step, on_success, on_error)

    def _set_audit(self, audit: Audit | None) -> None:
        self.jobs.cancel(_AUDIT_JOB)
        self.audit, self._unanswered_count = audit, -1
        self.audit_changed.emit()
        self._update_audit_progress()

    def _update_audit_progress(self) -> None:
        if self.audit:
            previous_count = self._unanswered_count
            self._unanswered_count = len(self.audit.unanswered_rows)
            if previous_count and not self._unanswered_count:
                self.audit_answered.emit()
