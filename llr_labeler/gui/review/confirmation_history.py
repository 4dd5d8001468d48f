"""The confirmed pages, so that undo can redisplay one and redo can advance past it."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

from llr_labeler.arrays import Ints
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.services.confirmation import ConfirmationPage
from llr_labeler.services.store import UndoResult

_MAX_RECORD_COUNT = 500


@dataclass(frozen=True, eq=False)
class ConfirmationRecord:
    page: ConfirmationPage
    confirmed_rows: Ints
    rejected_rows: Ints


class ConfirmationHistory:
    def __init__(self, session: ProjectSession) -> None:
        self._session = session
        self._undo_stack: deque[ConfirmationRecord] = deque(maxlen=_MAX_RECORD_COUNT)
        self._redo_stack: list[ConfirmationRecord] = []

    @property
    def last_undone_record(self) -> ConfirmationRecord | None:
        return self._redo_stack[-1] if self._redo_stack else None

    def add_record(self, record: ConfirmationRecord) -> None:
        self._undo_stack.append(record)
        self._redo_stack.clear()

    def apply_step(self, step: UndoResult) -> bool:
        """Track an undo or redo `step`, and return whether it was the confirmation of a page."""
        records = (*self._undo_stack, *self._redo_stack)
        if all(len(step.paths) > len(record.page.rows) for record in records):
            return False
        paths = set(step.paths)
        if record := self._find_record(reversed(self._undo_stack), paths, is_undone=True):
            self._undo_stack.remove(record)
            self._redo_stack.append(record)
        elif record := self._find_record(self._redo_stack, paths, is_undone=False):
            self._redo_stack.remove(record)
            self._undo_stack.append(record)
        return record is not None

    def _find_record(
        self, records: Iterable[ConfirmationRecord], changed_paths: set[str], is_undone: bool
    ) -> ConfirmationRecord | None:
        index, snapshot = self._session.services.images.index, self._session.snapshot
        for record in records:
            rows = record.confirmed_rows
            is_affected = changed_paths.intersection(index.get_paths(rows[:1]))
            if is_affected and (snapshot.unannotated_mask[rows] == is_undone).all():
                return record
        return None
