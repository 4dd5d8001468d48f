"""The order in which the Label page shows images."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from llr_labeler.domain.annotations import Origin, Status
from llr_labeler.domain.assignments import Assignment, AssignmentKind
from llr_labeler.services.assignments import AssignmentService
from llr_labeler.services.reference import ReferenceService
from llr_labeler.services.selection import SelectionService
from llr_labeler.services.settings import SettingsService
from llr_labeler.services.store import ProjectStore

PROPOSALS_PER_CHECK = 4
REVISIT = "revisit"
# The next batch is requested this late so that it learns from most of the current one.
_PREFETCH_DISTANCE = 4


class QueueEntry(NamedTuple):
    row: int
    kind: str  # an AssignmentKind, or REVISIT
    batch_number: int = 0


class LabelQueue:
    """Navigation is instant and single-threaded. The `fetch_` methods are slow: call them on
    another thread, and pass their result to `append_entries` or `insert_entries`.
    """

    def __init__(
        self,
        store: ProjectStore,
        settings: SettingsService,
        assignments: AssignmentService,
        selection: SelectionService,
        reference: ReferenceService,
    ) -> None:
        self._store = store
        self._settings = settings
        self._assignments = assignments
        self._selection = selection
        self._reference = reference
        self._batch_count = 0
        self.cursor = 0
        self.entries: list[QueueEntry] = []
        self.append_entries(_create_entries(assignments.get_pending()))
        self.insert_entries(self.get_audit_entries())

    @property
    def current_entry(self) -> QueueEntry | None:
        return self.entries[self.cursor] if self.cursor < len(self.entries) else None

    @property
    def current_batch(self) -> list[QueueEntry]:
        """The entries of the current entry's batch, answered ones included."""
        current = self.current_entry
        number = current.batch_number if current else None
        return [entry for entry in self.entries if entry.batch_number == number]

    @property
    def upcoming_entries(self) -> list[QueueEntry]:
        return self.entries[self.cursor :]

    @property
    def needs_batch(self) -> bool:
        return len(self.entries) - self.cursor <= _PREFETCH_DISTANCE

    def move_forward(self) -> None:
        """Move to the next entry that needs an answer."""
        self.cursor = min(self.cursor + 1, len(self.entries))
        self.skip_answered()

    def skip_answered(self) -> None:
        snapshot = self._store.snapshot
        while entry := self.current_entry:
            status = snapshot.get_status(entry.row)
            if status == Status.UNANNOTATED or (status == Status.SKIPPED and entry.kind == REVISIT):
                break
            self.cursor += 1

    def move_back(self) -> None:
        self.cursor = max(self.cursor - 1, 0)

    def move_to_row(self, row: int) -> None:
        indices = [index for index, entry in enumerate(self.entries) if entry.row == row]
        if indices:
            self.cursor = indices[-1]
        else:
            assignment = self._assignments.get_assignments().get(row)
            self.insert_entries([QueueEntry(row, assignment.kind if assignment else REVISIT)])

    def append_entries(self, entries: list[QueueEntry]) -> None:
        self.entries = self.entries + self._number_batch(entries)

    def insert_entries(self, entries: list[QueueEntry]) -> None:
        """Show `entries` next."""
        rows = {entry.row for entry in entries}
        later_entries = [entry for entry in self.upcoming_entries if entry.row not in rows]
        self.entries = self.entries[: self.cursor] + self._number_batch(entries) + later_entries

    def drop_upcoming(self, kind: str) -> None:
        """For proposals after a change of strategy, or the draws of an audit that has ended."""
        assignments, upcoming = self._assignments.get_assignments(), self.upcoming_entries
        self._assignments.withdraw_rows(
            row
            for row, entry_kind, _ in upcoming
            if row in assignments and entry_kind == kind == assignments[row].kind
        )
        later_entries = [entry for entry in upcoming if entry.kind != kind]
        self.entries = self.entries[: self.cursor] + later_entries

    def fetch_batch(self) -> list[QueueEntry]:
        """Assign a batch of proposals, with a check after every PROPOSALS_PER_CHECK of them."""
        if not self._selection.can_select:
            return []
        settings, snapshot = self._settings.current, self._store.snapshot
        pending = self._get_unanswered_entries()
        pending_rows = [entry.row for entry in pending]
        proposals = self._selection.select_proposals(settings.batch_size, pending_rows)
        earlier_count = int(np.count_nonzero(snapshot.get_origin_mask(Origin.PROPOSAL)))
        earlier_count += sum(entry.kind == AssignmentKind.PROPOSAL for entry in pending)
        is_check_due = [
            (earlier_count + index + 1) % PROPOSALS_PER_CHECK == 0
            for index in range(len(proposals))
        ]
        uses_checks = settings.checks and not self._reference.is_configured
        checks = self._selection.select_checks(
            sum(is_check_due) if uses_checks else 0, pending_rows + list(proposals)
        )
        remaining_checks = list(checks.items())[::-1]
        assignments: dict[int, Assignment] = {}
        for (row, proposal), is_due in zip(proposals.items(), is_check_due, strict=True):
            assignments[row] = proposal
            if is_due and remaining_checks:
                assignments.update([remaining_checks.pop()])
        self._assignments.add_assignments(assignments)
        return _create_entries(assignments)

    def fetch_checks(self, count: int) -> list[QueueEntry]:
        """Assign `count` checks. Pending checks come first, since none may be bypassed."""
        pending = [entry for entry in self.upcoming_entries if entry.kind == AssignmentKind.CHECK]
        excluded_rows = [entry.row for entry in self._get_unanswered_entries()]
        checks = self._selection.select_checks(count, excluded_rows)
        self._assignments.add_assignments(checks)
        return pending + _create_entries(checks)

    def get_audit_entries(self) -> list[QueueEntry]:
        rows = self._assignments.get_pending_rows(AssignmentKind.AUDIT)
        return [QueueEntry(row, AssignmentKind.AUDIT) for row in rows]

    def get_skipped_entries(self) -> list[QueueEntry]:
        rows = np.flatnonzero(self._store.snapshot.skipped_mask)
        return [QueueEntry(row, REVISIT) for row in rows.tolist()]

    def is_blind(self, entry: QueueEntry) -> bool:
        """Return whether `entry` is a check, even a revisited one or another process's."""
        assignment = self._assignments.get_assignments().get(entry.row)
        kinds = {entry.kind, assignment.kind if assignment else None}
        if kinds & {AssignmentKind.CHECK, AssignmentKind.AUDIT}:
            return True
        return self._store.snapshot.columns.origins.item(entry.row) == Origin.CHECK

    def _get_unanswered_entries(self) -> list[QueueEntry]:
        """An entry whose answer is not committed yet is among these."""
        is_unannotated = self._store.snapshot.unannotated_mask
        return [entry for entry in self.entries if is_unannotated[entry.row]]

    def _number_batch(self, entries: list[QueueEntry]) -> list[QueueEntry]:
        self._batch_count += 1
        return [entry._replace(batch_number=self._batch_count) for entry in entries]


def _create_entries(assignments: Mapping[int, Assignment]) -> list[QueueEntry]:
    return [QueueEntry(row, assignment.kind) for row, assignment in assignments.items()]
