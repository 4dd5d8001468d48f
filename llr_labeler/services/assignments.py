"""The items that await an answer. They are stored, so that answers keep their origin."""

import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress

import numpy as np

from llr_labeler.arrays import Ints
from llr_labeler.domain.annotations import Origin, Status
from llr_labeler.domain.assignments import Assignment, AssignmentKind, can_replace
from llr_labeler.errors import SaveError
from llr_labeler.services.store import ProjectStore

# Proposals and answered checks are kept up to this number, because undo makes them pending again.
_MAX_OPTIONAL_ASSIGNMENTS = 1000

AssignmentEdit = tuple[int, Assignment | None]  # a row, and None to withdraw its assignment


class AssignmentService:
    def __init__(self, store: ProjectStore) -> None:
        self._store = store
        self._unsaved_edits: list[AssignmentEdit] = []  # other threads may append at any time
        self._save_lock = threading.Lock()

    def get_assignments(self) -> Mapping[int, Assignment]:
        """Return all assignments by row, oldest first, answered ones included."""
        edits = list(self._unsaved_edits)
        return self._apply_edits(edits)[0] if edits else self._store.assignments

    def get_pending(self) -> dict[int, Assignment]:
        assignments = self.get_assignments()
        statuses = self._store.snapshot.columns.status[list(assignments)].tolist()
        return {
            row: assignment
            for (row, assignment), status in zip(assignments.items(), statuses, strict=True)
            if status == Status.UNANNOTATED
        }

    def get_pending_rows(self, *kinds: AssignmentKind) -> list[int]:
        return [row for row, assignment in self.get_pending().items() if assignment.kind in kinds]

    def get_blind_rows(self) -> Ints:
        """Return the checks that may still be answered: their predictions must not be shown."""
        snapshot = self._store.snapshot
        skipped = np.flatnonzero(snapshot.skipped_mask & snapshot.get_origin_mask(Origin.CHECK))
        pending = self.get_pending_rows(AssignmentKind.CHECK, AssignmentKind.AUDIT)
        return np.concatenate([skipped, np.array(pending, int)])

    def count_bypassed_checks(self) -> int:
        """Return the number of unanswered checks that precede an answered one."""
        assignments = self.get_assignments().items()
        rows = [row for row, assignment in assignments if assignment.kind == AssignmentKind.CHECK]
        is_pending = self._store.snapshot.columns.status[rows] == Status.UNANNOTATED
        return int(is_pending[: np.flatnonzero(~is_pending).max(initial=0)].sum())

    def withdraw_rows(self, rows: Iterable[int]) -> None:
        """Returns at once; the next `add_assignments` stores the change."""
        self._unsaved_edits.extend([(row, None) for row in rows])

    def add_assignments(self, assignments: Mapping[int, Assignment]) -> None:
        # If saving fails, the edits still apply in memory, and the next label reports the failure.
        with self._save_lock, suppress(SaveError):
            self._unsaved_edits.extend(assignments.items())
            edits = list(self._unsaved_edits)
            rows = [row for row, assignment in edits if assignment]
            with self._store.edit(rows=np.unique(np.array(rows, int))) as changes:
                result, changes.assignments = self._apply_edits(edits)
                optional_rows = [
                    row
                    for row, (kind, _) in result.items()
                    if kind == AssignmentKind.PROPOSAL
                    or (kind == AssignmentKind.CHECK and not changes.snapshot.unlabelled_mask[row])
                ]
                excess_rows = optional_rows[: -max(_MAX_OPTIONAL_ASSIGNMENTS, len(assignments))]
                changes.assignments |= dict.fromkeys(excess_rows)
            del self._unsaved_edits[: len(edits)]

    def _apply_edits(
        self, edits: list[AssignmentEdit]
    ) -> tuple[dict[int, Assignment], dict[int, Assignment | None]]:
        """Return the stored assignments after `edits`, and the edits that were permitted."""
        result = dict(self._store.assignments)
        applied: dict[int, Assignment | None] = {}
        for row, assignment in edits:
            if can_replace(result.get(row), assignment):
                result.pop(row, None)
                applied.pop(row, None)
                applied[row] = assignment
                if assignment:
                    result[row] = assignment
        return result, applied
