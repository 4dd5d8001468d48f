"""Confirming predictions a page at a time."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from llr_labeler.arrays import Floats, Ints, Mask
from llr_labeler.domain import annotation_rules
from llr_labeler.domain.snapshot import LabelSnapshot
from llr_labeler.errors import LabelerError
from llr_labeler.services.annotations import format_step_title
from llr_labeler.services.assignments import AssignmentService
from llr_labeler.services.extraction import ExtractionService
from llr_labeler.services.sampling import RowSampler
from llr_labeler.services.settings import SettingsService
from llr_labeler.services.store import ProjectStore

_POOL_SIZE = 20_000  # rows ranked for one page
# A row below this fraction of its page's highest confidence waits for a better model.
_MIN_RELATIVE_CONFIDENCE = 0.1


@dataclass(frozen=True, eq=False)
class ConfirmationPage:
    """Rows predicted as one class, most confident first."""

    class_id: int
    rows: Ints
    confidence: Floats
    check_rows: Ints  # the answered checks that rank among `rows`
    check_confidence: Floats


class ConfirmationService:
    """An instance remembers which classes the person has rejected for each row."""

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
        self._rejected_classes: dict[int, set[int]] = defaultdict(set)
        self._corrected_count = self._rejected_count = 0
        self._rng = np.random.default_rng(settings.current.seed)

    def get_next_page(
        self, size: int, class_id: int | None = None, excluded_rows: Collection[int] = ()
    ) -> ConfirmationPage | None:
        """Return the page with the most confident rows, or the next page of `class_id`.

        `excluded_rows` are those still on screen. A page never holds a pending check.
        """
        snapshot, models = self._store.snapshot, self._extraction.models
        classifier = self._settings.current.classifier
        check_rows = models.get_answered_checks(snapshot)
        # A model trained on the checks would remove the images that resemble them first.
        training_rows = snapshot.get_labelled_rows_except(check_rows)
        model = models.fit_model(classifier, snapshot, training_rows)
        model = model or models.fit_model(classifier, snapshot)
        candidate_mask = models.get_candidate_mask(snapshot)
        candidate_mask[list(excluded_rows)] = False
        candidate_mask[self._assignments.get_blind_rows()] = False
        if model is None or not candidate_mask.any():
            return None

        rows = self._sampler.sample_rows(snapshot, candidate_mask, _POOL_SIZE, "pages")
        # If only a fraction of the candidates is ranked, so is that fraction of the checks.
        pool_fraction = len(rows) / np.count_nonzero(candidate_mask)
        rows = np.concatenate(
            [rows, check_rows[self._rng.random(len(check_rows)) <= pool_fraction]]
        )
        probabilities = model.predict_probabilities(rows)
        self._suppress_rejected_classes(rows, model.classes, probabilities)
        predicted_ids = model.classes[probabilities.argmax(axis=1)]
        confidence = probabilities.max(axis=1)
        order = np.argsort(-confidence, kind="stable")
        order = order[confidence[order] > 0]
        is_check = snapshot.class_ids[rows] >= 0

        pages = []
        for id in model.classes.tolist() if class_id is None else [class_id]:
            indices = order[predicted_ids[order] == id]
            if page := _create_page(
                id, rows[indices], confidence[indices], is_check[indices], size
            ):
                pages.append(page)
        return max(pages, key=lambda page: float(np.sum(page.confidence**4)), default=None)

    def is_page_current(self, page: ConfirmationPage) -> bool:
        """Return False once one of the rows of `page` has been drawn as a check."""
        return not np.isin(page.rows, self._assignments.get_blind_rows()).any()

    def confirm_page(
        self,
        page: ConfirmationPage,
        visible_rows: Sequence[int],
        rejected_rows: Collection[int] = (),
    ) -> int:
        """Give the page's class to `visible_rows`, and return how many received it.

        A row that was corrected meanwhile keeps its label. Each of `rejected_rows` stays
        unlabelled, and reappears on the page of its next most probable class.
        """
        visible_mask = np.isin(page.rows, list(visible_rows))
        if not visible_mask.any():
            return 0
        rows, is_unannotated = page.rows[visible_mask], self._store.snapshot.unannotated_mask
        is_rejected = np.isin(rows, list(rejected_rows)) & is_unannotated[rows]
        confirmed_rows = rows[~is_rejected]
        title = format_step_title("Confirm", int(is_unannotated[confirmed_rows].sum()))
        with self._store.edit(title, confirmed_rows, for_annotation=True) as changes:
            class_id = changes.snapshot.resolve_class_ids(np.array([page.class_id])).item()
            if class_id < 0:
                raise LabelerError("This page's class has been deleted.")
            confirmed_count = annotation_rules.confirm_rows(changes, confirmed_rows, class_id)
            self._corrected_count += len(confirmed_rows) - confirmed_count
            self._rejected_count += int(is_rejected.sum())
            changes.retired_checks += self._simulate_checks(
                changes.snapshot, page, visible_mask, class_id
            )
        for row in rows[is_rejected].tolist():
            self._rejected_classes[row].add(class_id)
        return confirmed_count

    def _suppress_rejected_classes(
        self, rows: Ints, class_ids: Ints, probabilities: Floats
    ) -> None:
        """Move each rejected class's probability to the other classes, in place."""
        for index in np.flatnonzero(np.isin(rows, list(self._rejected_classes))):
            row_probabilities = probabilities[index]
            total = row_probabilities.sum()
            row_probabilities[np.isin(class_ids, list(self._rejected_classes[rows[index]]))] = 0
            row_probabilities *= total / max(row_probabilities.sum(), 1e-30)

    def _simulate_checks(
        self, snapshot: LabelSnapshot, page: ConfirmationPage, visible_mask: Mask, class_id: int
    ) -> list[int]:
        """Return the checks that the person would have labelled, had they been on screen too.

        A mispredicted one is corrected or rejected at the rates that the person has shown so far.
        """
        next_indices = np.searchsorted(-page.confidence, -page.check_confidence)
        is_visible = visible_mask[next_indices.clip(max=len(page.rows) - 1)]
        error_count = self._corrected_count + self._rejected_count
        labelled_rows = []
        for row in page.check_rows[is_visible].tolist():
            is_correct = snapshot.class_ids[row] == class_id
            if is_correct or self._rng.random() * error_count < self._corrected_count:
                labelled_rows.append(row)
            else:
                self._rejected_classes[row].add(class_id)
        return labelled_rows


def _create_page(
    class_id: int, rows: Ints, confidence: Floats, check_mask: Mask, size: int
) -> ConfirmationPage | None:
    """`rows` are those predicted as `class_id`, answered checks included, most confident first."""
    candidates, checks = np.flatnonzero(~check_mask), np.flatnonzero(check_mask)
    if not len(shown := candidates[:size]):
        return None
    shown = shown[confidence[shown] >= _MIN_RELATIVE_CONFIDENCE * confidence[shown[0]]]
    if len(shown) < len(candidates):
        checks = checks[confidence[checks] >= confidence[shown[-1]]]
    return ConfirmationPage(
        class_id, rows[shown], confidence[shown], rows[checks], confidence[checks]
    )
