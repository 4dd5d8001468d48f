"""Navigation in the label queue, and its refilling in the background."""

from PySide6.QtCore import QObject, QTimer, Signal

from llr_labeler.domain.annotations import Status
from llr_labeler.domain.snapshot import LabelSnapshot
from llr_labeler.gui.controllers.jobs import report_error
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.services.label_queue import QueueEntry

_FETCH_JOB = "batch"
_RETRY_INTERVAL_MS = 100
_MAX_BACKWARD_SEARCH = 100  # entries before the cursor that `move_to_unannotated` inspects
_MAX_REVISIT_COUNT = 2000


class QueueController(QObject):
    changed = Signal()  # the current entry, the upcoming ones or `is_exhausted` may have changed

    def __init__(self, session: ProjectSession, parent: QObject) -> None:
        super().__init__(parent)
        self.is_exhausted = False  # the last fetch had nothing to propose
        self.fetch_error = ""
        self._session = session
        self._queue = session.queue
        self._pending_entry: QueueEntry | None = None  # the current entry, if it was unannotated
        self._requested_check_count = 0
        self._retry_timer = QTimer(self, singleShot=True, interval=_RETRY_INTERVAL_MS)
        self._retry_timer.timeout.connect(self._refill_queue)
        session.snapshot_changed.connect(self._on_snapshot_changed)
        session.model_changed.connect(self.retry_fetch)
        session.label_page_requested.connect(self._on_queue_changed)
        session.audit_changed.connect(self._on_queue_changed)
        self._on_queue_changed()

    def move_to_unannotated(self) -> None:
        """Move to the first entry that needs an annotation, even one before the cursor."""
        queue = self._queue
        earlier_entries = queue.entries[max(queue.cursor - _MAX_BACKWARD_SEARCH, 0) : queue.cursor]
        if entry := next(filter(self._is_unannotated, earlier_entries), None):
            queue.move_to_row(entry.row)
        else:
            queue.move_forward()
            while queue.current_entry and not self._session.is_saved(queue.current_entry.row):
                queue.move_forward()
        self._on_queue_changed()

    def move_to_previous(self) -> None:
        self._queue.move_back()
        self._on_queue_changed()

    def move_to_next(self) -> None:
        """Move by one entry, whether or not it is annotated."""
        if len(upcoming_entries := self._queue.upcoming_entries) > 1:
            self.move_to_entry(upcoming_entries[1])
        else:
            self.move_to_unannotated()

    def move_to_entry(self, entry: QueueEntry) -> None:
        self._queue.cursor = self._queue.entries.index(entry)
        self._on_queue_changed()

    def move_to_row(self, row: int) -> None:
        self._queue.move_to_row(row)
        self._on_queue_changed()

    def request_checks(self, check_count: int) -> None:
        self._requested_check_count = check_count
        self._refill_queue()

    def revisit_skipped(self) -> None:
        queue = self._queue
        self._session.jobs.submit(
            "skipped",
            lambda _: queue.get_skipped_entries()[:_MAX_REVISIT_COUNT],
            lambda entries: self._insert_entries(entries, "No image is waiting to be revisited."),
        )

    def retry_fetch(self) -> None:
        self.is_exhausted, self.fetch_error = False, ""
        self._on_queue_changed()

    def _is_unannotated(self, entry: QueueEntry) -> bool:
        return self._session.get_annotation(entry.row) == Status.UNANNOTATED

    def _on_queue_changed(self) -> None:
        entry = self._queue.current_entry
        self._pending_entry = entry if entry and self._is_unannotated(entry) else None
        self._refill_queue()
        self.changed.emit()

    def _on_snapshot_changed(self) -> None:
        entry = self._pending_entry
        if entry and entry == self._queue.current_entry and not self._is_unannotated(entry):
            self.move_to_unannotated()  # another page or process annotated it
        if self.is_exhausted:
            self.is_exhausted = False
            self._refill_queue()

    def _refill_queue(self) -> None:
        queue, jobs, services = self._queue, self._session.jobs, self._session.services
        # Concurrent fetches could select the same image.
        if jobs.get_job(_FETCH_JOB):
            return
        if check_count := self._requested_check_count:
            self._requested_check_count = 0
            jobs.submit(
                _FETCH_JOB,
                lambda _: queue.fetch_checks(check_count),
                lambda entries: self._insert_entries(
                    entries, "No unlabelled image is left to check."
                ),
                priority="urgent",
            )
        elif queue.needs_batch and not self.is_exhausted and not self.fetch_error:
            jobs.submit(
                _FETCH_JOB,
                lambda _: (services.snapshot, services.extraction.is_complete, queue.fetch_batch()),
                lambda result: self._on_batch_fetched(*result),
                on_error=self._on_fetch_failed,
                priority="urgent",
            )

    def _on_batch_fetched(
        self, snapshot: LabelSnapshot, was_extraction_complete: bool, entries: list[QueueEntry]
    ) -> None:
        """`snapshot` and `was_extraction_complete` describe the project when the fetch began."""
        queue = self._queue
        is_result_final = was_extraction_complete and snapshot is self._session.services.snapshot
        if not entries and not is_result_final:
            self._retry_timer.start()
            self.changed.emit()
            return
        was_at_end = queue.current_entry is None
        self.is_exhausted = not entries
        queue.append_entries(entries)
        if was_at_end and entries:
            queue.skip_answered()
        elif was_at_end and (entry := next(filter(self._is_unannotated, queue.entries), None)):
            queue.move_to_row(entry.row)
        self._session.assignments_changed.emit()
        self._on_queue_changed()

    def _insert_entries(self, entries: list[QueueEntry], empty_message: str) -> None:
        if entries:
            self._queue.insert_entries(entries)
            self._session.open_label_page()
        else:
            self._session.show_status_message(empty_message)
            self._on_queue_changed()

    def _on_fetch_failed(self, error: Exception) -> None:
        self.fetch_error = str(error) or type(error).__name__
        self.changed.emit()
        report_error(error)
