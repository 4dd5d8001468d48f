"""Selecting the next items to label: proposals from a strategy, and random checks."""

import numpy as np

from llr_labeler.arrays import Ints
from llr_labeler.domain.annotations import Origin
from llr_labeler.domain.assignments import Assignment, AssignmentKind
from llr_labeler.services.assignments import AssignmentService
from llr_labeler.services.extraction import ExtractionService
from llr_labeler.services.sampling import RowSampler
from llr_labeler.services.settings import SettingsService
from llr_labeler.services.store import ProjectStore

_MAX_JUNK_EXAMPLES = 200
_PROPOSAL = Assignment(AssignmentKind.PROPOSAL)
_CHECK = Assignment(AssignmentKind.CHECK)


class SelectionService:
    """The `select_` methods store nothing; the `assign_` methods store what they select."""

    def __init__(
        self,
        store: ProjectStore,
        settings: SettingsService,
        extraction: ExtractionService,
        assignments: AssignmentService,
        sampler: RowSampler,
    ) -> None:
        self._store = store
        self._settings = settings
        self._extraction = extraction
        self._assignments = assignments
        self._sampler = sampler
        self._last_proposals: set[int] = set()
        # Those of them that no other process or queue had assigned, and so may be withdrawn.
        self._exclusive_proposals: set[int] = set()

    @property
    def can_select(self) -> bool:
        return self._extraction.models.can_select

    def assign_proposals(self, count: int, strategy: str | None) -> list[int]:
        """Select proposals, which replace those of this method's previous call."""
        pending = self._assignments.get_pending()
        # A proposal that was then drawn as a check is returned again, and remains a check.
        check_rows = [
            row
            for row, (kind, _) in pending.items()
            if kind == AssignmentKind.AUDIT
            or (kind == AssignmentKind.CHECK and row not in self._last_proposals)
        ]
        proposals = self._run_strategy(count, self._settings.resolve_strategy(strategy), check_rows)
        if proposals:
            exclusive = self._exclusive_proposals
            self._assignments.withdraw_rows(
                row
                for row in exclusive - proposals.keys()
                if row in pending and pending[row].kind == AssignmentKind.PROPOSAL
            )
            self._exclusive_proposals = {
                row for row in proposals if row in exclusive or row not in pending
            }
            self._last_proposals = set(proposals)
            self._assignments.add_assignments(proposals)
        return list(proposals)

    def assign_checks(self, count: int) -> list[int]:
        checks = self.select_checks(count, [])
        self._assignments.add_assignments(checks)
        return list(checks)

    def select_proposals(self, count: int, pending_rows: list[int]) -> dict[int, Assignment]:
        """Select the proposals that follow `pending_rows`. A pending check is never among them."""
        check_rows = self._assignments.get_pending_rows(AssignmentKind.CHECK, AssignmentKind.AUDIT)
        pending_rows = list(dict.fromkeys(pending_rows + check_rows))
        return self._run_strategy(count, self._settings.current.strategy, pending_rows)

    def select_checks(self, count: int, excluded_rows: list[int]) -> dict[int, Assignment]:
        snapshot = self._store.snapshot
        mask = snapshot.unannotated_mask & self._extraction.models.get_readable_mask()
        mask[excluded_rows + self._assignments.get_pending_rows(AssignmentKind.AUDIT)] = False
        rows = self._sampler.sample_rows(snapshot, mask, count, "checks")
        return dict.fromkeys(rows.tolist(), _CHECK)

    def preview_rows(self, count: int, strategy: str) -> list[int]:
        """Return the rows that `strategy` would select if nothing were labelled."""
        snapshot, settings = self._store.snapshot, self._settings
        select_rows = self._extraction.models.create_selector(
            settings.resolve_strategy(strategy),
            settings.current.strategy_options,
            snapshot,
            np.empty(0, int),
            ~snapshot.junk_mask,
        )
        return select_rows(count, [])

    def get_proposed_rows(self) -> Ints:
        """Return the labelled proposals in order, followed by the pending ones."""
        snapshot = self._store.snapshot
        rows = snapshot.labelled_rows
        pending_rows = np.array(self._assignments.get_pending_rows(AssignmentKind.PROPOSAL), int)
        return np.concatenate([rows[snapshot.get_origin_mask(Origin.PROPOSAL)[rows]], pending_rows])

    def _run_strategy(
        self, count: int, strategy: str, pending_rows: list[int]
    ) -> dict[int, Assignment]:
        """The strategy does not see the checks' labels, and may select answered checks too.

        Each of those is linked to the proposal that follows it.
        """
        snapshot, models = self._store.snapshot, self._extraction.models
        check_rows = models.get_answered_checks(snapshot)
        check_set = set(check_rows.tolist())
        assignments, is_unannotated = self._assignments.get_assignments(), snapshot.unannotated_mask
        pending = {
            row: assignments.get(row, _PROPOSAL) for row in pending_rows if is_unannotated[row]
        }
        selected_rows = [row for row in pending if pending[row].kind == AssignmentKind.PROPOSAL]
        selected_rows += [
            row for _, linked_rows in pending.values() for row in linked_rows if row in check_set
        ]

        candidate_mask = models.get_candidate_mask(snapshot)
        candidate_mask[list(pending)] = False
        count = min(count, int(np.count_nonzero(candidate_mask)))
        candidate_mask[check_rows] = True
        # Junk is a class here only; otherwise every image that resembles it would be proposed.
        junk_rows = self._sampler.sample_rows(
            snapshot, snapshot.junk_mask, _MAX_JUNK_EXAMPLES, "junk"
        )
        training_rows = np.concatenate([snapshot.get_labelled_rows_except(check_rows), junk_rows])
        select_rows = models.create_selector(
            strategy,
            self._settings.current.strategy_options,
            snapshot,
            training_rows,
            candidate_mask,
        )

        proposals: dict[int, Assignment] = {}
        linked_checks: list[int] = []
        while len(proposals) < count and (
            batch := select_rows(count - len(proposals), selected_rows)
        ):
            selected_rows += batch
            for row in batch:
                if row in check_set:
                    linked_checks.append(row)
                else:
                    proposals[row] = Assignment(AssignmentKind.PROPOSAL, tuple(linked_checks))
                    linked_checks = []
        return proposals
