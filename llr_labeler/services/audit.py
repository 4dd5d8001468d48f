"""Accepting predictions: blind checks of frozen predictions, then the largest set that passes."""

from collections import Counter
from contextlib import suppress

import numpy as np

from llr_labeler.arrays import Ints
from llr_labeler.dataset import RowIndex
from llr_labeler.domain.annotations import Status
from llr_labeler.domain.assignments import Assignment, AssignmentKind
from llr_labeler.domain.audits import (
    Acceptance,
    AuditRecord,
    AuditStatus,
    DrawOutcome,
    FrozenPredictions,
    score_draws,
)
from llr_labeler.domain.change_set import ChangeSet
from llr_labeler.errors import LabelerError
from llr_labeler.learning.evaluation.acceptance import (
    ALPHA,
    compute_minimum_checks,
    create_audit_plan,
    find_largest_cut,
)
from llr_labeler.progress import ProgressCallback, ignore_progress
from llr_labeler.services.extraction import ExtractionService
from llr_labeler.services.settings import SettingsService
from llr_labeler.services.store import ProjectStore

MAX_PRECISION = 0.999


class Audit:
    """Call `begin`, label `paths` without looking at predictions, then call `accept`."""

    def __init__(
        self,
        store: ProjectStore,
        index: RowIndex,
        precision: float,
        frozen: FrozenPredictions,
        linked_checks: Ints,
        record: AuditRecord | None = None,
    ) -> None:
        self._store = store
        self._index = index
        self._frozen = frozen
        self._linked_checks = linked_checks
        self._record = record
        drawn_rows = frozen.rows[frozen.sample_ranks]
        self.precision = precision
        self.rows: Ints = drawn_rows[drawn_rows >= 0]
        self.paths = index.get_paths(self.rows)
        self.most = len(frozen.rows) - len(drawn_rows)  # the most predictions it can accept
        self.outcome = ""  # after `accept`: the result, and what would improve it

    @property
    def status(self) -> AuditStatus:
        """As of this object's last call."""
        return AuditStatus(self._record.status) if self._record else AuditStatus.PLANNED

    @property
    def unanswered_rows(self) -> Ints:
        """As of the current snapshot. This never blocks."""
        return self.rows[self._store.snapshot.columns.status[self.rows] == Status.UNANNOTATED]

    @property
    def unanswered(self) -> list[str]:
        with suppress(LabelerError):  # the snapshot still applies if the file is unreachable
            self._store.refresh()
        return self._index.get_paths(self.unanswered_rows)

    def begin(self, progress: ProgressCallback = ignore_progress) -> "Audit":
        """Store the plan, abandoning any other active audit."""
        if self._record:
            with self._store.read():
                if self._reload_record().status != AuditStatus.ACTIVE:
                    raise LabelerError("This audit has ended; plan a new one.")
            return self
        store, frozen, audits = self._store, self._frozen, self._store.repository.audits
        with store.edit(rows=frozen.rows, needs_backup=True, progress=progress) as changes:
            if not changes.snapshot.unannotated_mask[self.rows].all():
                raise LabelerError(
                    "Some of this audit's checks were labelled before it began; plan a new one."
                )
            if active_id := audits.find_active_id():
                audits.finish_audit(active_id, AuditStatus.ABANDONED)
            record = AuditRecord(
                audits.get_last_id() + 1,
                self.precision,
                ALPHA,
                AuditStatus.ACTIVE.value,
                changes.time,
                store.repository.annotations.get_last_id(),
            )
            predictions = {
                "item_ids": store.item_ids[frozen.rows],
                "class_ids": frozen.class_ids,
                "confidence": frozen.confidence,
                "cuts": frozen.cuts,
            }
            audits.insert_audit(record, predictions, frozen.sample_ranks)
            changes.ends_audit = True
            linked_checks = self._linked_checks.tolist()
            for position, row in enumerate(self.rows.tolist()):
                linked_rows = tuple(linked_checks[position :: len(self.rows)])
                changes.assignments[row] = Assignment(AssignmentKind.AUDIT, linked_rows)
        self._record = record
        return self

    def abandon(self) -> None:
        """End the audit without accepting anything. Its answers remain as labels."""
        if self._record is None:
            return
        with self._store.edit(needs_backup=True) as changes:
            if (record := self._reload_record()).status == AuditStatus.ACTIVE:
                self._store.repository.audits.finish_audit(record.id, AuditStatus.ABANDONED)
                changes.ends_audit = True
                record = record._replace(status=AuditStatus.ABANDONED.value)
        self._record = record

    def accept(self) -> dict[str, str]:
        """Run the test, once, and return {path: class} for the predictions that it accepted.

        Accepting is one undo step. A later call changes nothing, and returns those still accepted.
        """
        store, audits = self._store, self._store.repository.audits
        with store.edit("Accept predictions") as changes:
            if self._reload_record().status == AuditStatus.ABANDONED:
                raise LabelerError("This audit was abandoned, so it cannot accept predictions.")
            if self.status == AuditStatus.ACTIVE:
                self._run_test(changes)
        with store.read():
            record, snapshot = self._reload_record(), store.snapshot
            outcomes = Counter(audits.load_outcomes(record.id))
            is_active = any(
                acceptance.audit_id == record.id and acceptance.active
                for acceptance in audits.load_acceptances()
            )
            rows: Ints = np.empty(0, int)
            if is_active:
                rows = store.find_rows(audits.load_predictions(record.id)["item_ids"])
        rows = rows[(rows >= 0) & (snapshot.accepted_class_ids[rows] >= 0)]
        self.outcome = self._describe_outcome(len(rows), outcomes)
        names = snapshot.get_class_names(snapshot.accepted_class_ids[rows])
        return dict(zip(self._index.get_paths(rows), names, strict=True))

    def _reload_record(self) -> AuditRecord:
        if self._record is None:
            raise LabelerError("This audit is only planned; call begin() before its checks.")
        record = self._store.repository.audits.load_audit(self._record.id)
        # If the project file was overwritten by another copy, the id may be another audit's.
        if record is None or record.time != self._record.time:
            record = self._record._replace(status=AuditStatus.ABANDONED.value)
        self._record = record
        return record

    def _run_test(self, changes: ChangeSet) -> None:
        if unanswered_count := len(self.unanswered_rows):
            raise LabelerError(
                f"{unanswered_count} of the audit's {len(self.rows)} checks are still unanswered; "
                "label or skip them first."
            )
        store, snapshot, frozen = self._store, changes.snapshot, self._frozen
        record = self._reload_record()
        drawn_items = store.item_ids[frozen.rows[frozen.sample_ranks]]
        annotations = store.repository.annotations
        exposed_mask = annotations.find_exposed_mask(drawn_items, record.last_annotation_id)
        outcomes = score_draws(snapshot, frozen, exposed_mask)
        error_mask = np.array([outcome != DrawOutcome.CORRECT for outcome in outcomes], bool)
        pending_mask = (frozen.rows >= 0) & snapshot.unannotated_mask[frozen.rows]
        pending_mask &= snapshot.resolve_class_ids(frozen.class_ids) >= 0
        cut = find_largest_cut(
            frozen.cuts, frozen.sample_ranks, error_mask, pending_mask, self.precision
        )
        accepted_ranks = np.flatnonzero(pending_mask[:cut])
        status = AuditStatus.PASSED if len(accepted_ranks) else AuditStatus.FAILED
        store.repository.audits.finish_audit(record.id, status, outcomes, accepted_ranks)
        changes.ends_audit = True
        if status == AuditStatus.PASSED:
            changes.acceptances.append(Acceptance(record.id, changes.time, active=True))

    def _describe_outcome(self, accepted_count: int, outcomes: Counter[DrawOutcome]) -> str:
        target = f"{self.precision * 100:g}%"
        if accepted_count:
            return (
                f"Accepted {accepted_count:,} predictions. "
                f"With 95% confidence, at least {target} of them are right."
            )
        if self.status == AuditStatus.PASSED:
            return "This audit passed, but its predictions have since been withdrawn or labelled."
        if not self.most:
            return (
                f"Nothing was left to accept: showing {target} takes up to "
                f"{compute_minimum_checks(self.precision)} checks, and these covered every image."
            )
        not_blind_count = outcomes[DrawOutcome.NOT_BLIND]
        not_blind_note = (
            f", and {not_blind_count} counted against it because they were imported or answered "
            "with a prediction in sight"
        )
        return (
            f"No set of predictions could be shown to be {target} right: "
            f"{outcomes[DrawOutcome.INCORRECT]} of {outcomes.total()} checks went against the model"
            f"{not_blind_note if not_blind_count else ''}. Your answers now train it. "
            "Label more proposals and try again, or ask for a lower precision."
        )


class AuditService:
    def __init__(
        self,
        store: ProjectStore,
        index: RowIndex,
        settings: SettingsService,
        extraction: ExtractionService,
    ) -> None:
        self._store = store
        self._index = index
        self._settings = settings
        self._extraction = extraction

    def plan_audit(self, precision: float, progress: ProgressCallback) -> Audit:
        """Freeze the predictions and draw the sample. Nothing is stored until `Audit.begin`."""
        if not 0.5 <= precision <= MAX_PRECISION:
            raise LabelerError(
                f"The precision must be from 0.5 to {MAX_PRECISION}, such as 0.98, not {precision}."
            )
        store, settings, models = self._store, self._settings.current, self._extraction.models
        snapshot = store.snapshot
        predictions = models.predict_unlabelled(settings.classifier, snapshot, progress)
        rows = np.flatnonzero(models.get_candidate_mask(snapshot) & (predictions.class_ids >= 0))
        if not len(rows):
            raise LabelerError(
                "There are no predictions left to accept."
                if len(snapshot.labelled_rows)
                else "Label some images first: there are no predictions yet."
            )
        with store.read() as repository:
            entropy = [store.settings.get("sequence_number", 0), repository.audits.get_last_id()]
        rng = np.random.default_rng([settings.seed, *entropy])
        rows = rng.permutation(rows)  # ties in confidence must not be ranked by path
        rows = rows[np.argsort(-predictions.confidence[rows], kind="stable")]
        plan = create_audit_plan(predictions.confidence[rows], precision)
        rows = rows[: plan.cuts[-1]]
        sample_ranks = rng.choice(len(rows), plan.check_count, replace=False)
        frozen = FrozenPredictions(
            rows, predictions.class_ids[rows], predictions.confidence[rows], plan.cuts, sample_ranks
        )

        # An answered check in the largest cut is drawn with the same probability as any other row.
        check_rows = models.get_answered_checks(snapshot)
        model = models.fit_model(settings.classifier, snapshot)
        is_in_cut = models.predict_rows(model, check_rows).confidence >= frozen.confidence[-1]
        is_drawn = rng.random(len(check_rows)) < plan.check_count / len(rows)
        return Audit(store, self._index, precision, frozen, check_rows[is_drawn & is_in_cut])

    def load_active_audit(self) -> Audit | None:
        with self._store.read() as repository:
            record = repository.audits.load_audit(repository.audits.find_active_id() or 0)
            if record is None:
                return None
            arrays = repository.audits.load_predictions(record.id)
            frozen = FrozenPredictions(
                self._store.find_rows(arrays.pop("item_ids")),
                sample_ranks=repository.audits.load_sample_ranks(record.id),
                **arrays,
            )
        return Audit(self._store, self._index, record.precision, frozen, np.empty(0, int), record)

    def withdraw_acceptances(self) -> None:
        with self._store.edit("Withdraw accepted predictions") as changes:
            acceptances = self._store.repository.audits.load_acceptances()
            changes.acceptances += [
                acceptance._replace(active=False) for acceptance in acceptances if acceptance.active
            ]
