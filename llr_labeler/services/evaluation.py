"""The quality of the predictions: accuracy, confusion, class totals and the learning curve."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from llr_labeler.arrays import Ints, Mask
from llr_labeler.domain.annotations import Origin
from llr_labeler.domain.checks import get_evaluation_sample
from llr_labeler.domain.snapshot import LabelSnapshot
from llr_labeler.learning.evaluation.accuracy import (
    Accuracy,
    compute_exact_accuracy,
    estimate_accuracy,
)
from llr_labeler.progress import ProgressCallback, ignore_progress
from llr_labeler.services.assignments import AssignmentService
from llr_labeler.services.extraction import ExtractionService
from llr_labeler.services.predictions import PredictionService
from llr_labeler.services.reference import ReferenceService
from llr_labeler.services.sampling import RowSampler
from llr_labeler.services.settings import SettingsService
from llr_labeler.services.store import ProjectStore

_SAMPLE_SIZE = 5000  # images per curve point, trend or estimated count
_CURVE_POINT_COUNT = 10
_MIN_TREND_LABELS = 20
_MIN_IMPROVING_FRACTION = 0.02


@dataclass(frozen=True, eq=False)
class EvaluationResult:
    """Rows whose true class is known, each scored by a model that was not trained on it."""

    rows: Ints
    true_class_ids: Ints
    predicted_class_ids: Ints
    class_names: dict[int, str]  # of every class id above
    source: str  # "reference" or "checks"; the fields below apply to checks
    population_size: int = 0
    unanswered_count: int = 0
    drift: float = 0.0

    @property
    def accuracy(self) -> Accuracy:
        return self.compute_accuracy(self.true_class_ids == self.predicted_class_ids)

    def compute_accuracy(self, correct_mask: Mask) -> Accuracy:
        counts = int(correct_mask.sum()), len(correct_mask)
        if self.source == "reference":
            return compute_exact_accuracy(*counts)
        return estimate_accuracy(*counts, self.population_size, self.unanswered_count, self.drift)

    def compute_recall(self, class_id: int) -> Accuracy | None:
        predicted = self.predicted_class_ids[self.true_class_ids == class_id]
        return self.compute_accuracy(predicted == class_id) if len(predicted) else None

    def compute_confusion_matrix(self) -> Ints:
        """Return counts by true class and predicted class, in the order of `class_names`."""
        class_count = len(self.class_names)
        indices = np.zeros(max(self.class_names) + 1, int)
        indices[list(self.class_names)] = np.arange(class_count)
        cells = indices[self.true_class_ids] * class_count + indices[self.predicted_class_ids]
        return np.bincount(cells, minlength=class_count**2).reshape(class_count, class_count)


class CurvePoint(NamedTuple):
    labels: int
    accuracy: Accuracy


class Trend(NamedTuple):
    """The effect of the latest quarter of the labels, excluding confirmed ones."""

    label_count: int
    changed_fraction: float  # of the predictions
    is_improving: bool


class EvaluationService:
    def __init__(
        self,
        store: ProjectStore,
        settings: SettingsService,
        extraction: ExtractionService,
        assignments: AssignmentService,
        predictions: PredictionService,
        reference: ReferenceService,
        sampler: RowSampler,
    ) -> None:
        self._store = store
        self._settings = settings
        self._extraction = extraction
        self._assignments = assignments
        self._predictions = predictions
        self._reference = reference
        self._sampler = sampler

    @property
    def is_measurable(self) -> bool:
        """Whether there are reference labels or checks."""
        return self._reference.is_configured or len(self._store.snapshot.check_rows) > 0

    def evaluate_model(
        self, classifier: str | None = None, progress: ProgressCallback = ignore_progress
    ) -> EvaluationResult | None:
        """Evaluate on the rows that are unlabelled now, by reference labels or else by checks."""
        classifier = self._settings.resolve_classifier(classifier)
        snapshot, models = self._store.snapshot, self._extraction.models
        model = models.fit_model(classifier, snapshot)
        if model is None or not (snapshot.unlabelled_mask & models.get_readable_mask()).any():
            return None
        names = {id: record.name for id, record in snapshot.classes.items()}
        rows: Ints
        if reference := self._reference.get_labels():
            true_ids, unmatched_names = reference.map_to_classes(snapshot)
            predicted_ids = models.predict_unlabelled(classifier, snapshot, progress).class_ids
            if len(rows := np.flatnonzero((true_ids >= 0) & (predicted_ids >= 0))):
                return EvaluationResult(
                    rows, true_ids[rows], predicted_ids[rows], names | unmatched_names, "reference"
                )

        sample = get_evaluation_sample(snapshot)
        is_ready = models.table.ready_mask[sample.labelled_rows]
        rows = sample.labelled_rows[is_ready]
        if not len(rows) or len(model.rows) < 2:
            return None
        population_size = int(np.count_nonzero(snapshot.unlabelled_mask))
        # No check is drawn from the items that were skipped as proposals.
        skipped_check_count = np.count_nonzero(snapshot.skipped_mask[sample.skipped_rows])
        unsampled_count = snapshot.skipped_count - skipped_check_count
        return EvaluationResult(
            rows,
            sample.class_ids[is_ready],
            models.predict_rows(model, rows).class_ids,
            names,
            "checks",
            population_size,
            unanswered_count=len(sample.skipped_rows) + self._assignments.count_bypassed_checks(),
            drift=sample.drift + float(unsampled_count / population_size),
        )

    def get_confusion_rows(self, result: EvaluationResult, true_id: int, predicted_id: int) -> Ints:
        in_cell = (result.true_class_ids == true_id) & (result.predicted_class_ids == predicted_id)
        return self._predictions.exclude_blind_rows(result.rows[in_cell])

    def compute_learning_curve(
        self, classifier: str | None = None, progress: ProgressCallback = ignore_progress
    ) -> list[CurvePoint]:
        """Evaluate models trained on prefixes of the labels, on the rows unlabelled now."""
        classifier = self._settings.resolve_classifier(classifier)
        snapshot, models = self._store.snapshot, self._extraction.models
        result = self.evaluate_model(classifier, progress)
        if result is None:
            return []
        labelled_rows = models.filter_ready(snapshot.labelled_rows)
        rng = np.random.default_rng(self._settings.current.seed)
        indices = rng.permutation(len(result.rows))[:_SAMPLE_SIZE]
        fractions = np.linspace(0, 1, _CURVE_POINT_COUNT + 1) ** 1.5
        label_counts = np.unique((fractions * len(labelled_rows)).astype(int))
        points: list[CurvePoint] = []
        for label_count in label_counts[label_counts > 1][:-1].tolist():
            progress("Drawing the learning curve", len(points), _CURVE_POINT_COUNT)
            model = models.fit_model(classifier, snapshot, labelled_rows[:label_count])
            predicted_ids = models.predict_rows(model, result.rows[indices]).class_ids
            accuracy = result.compute_accuracy(predicted_ids == result.true_class_ids[indices])
            points.append(CurvePoint(label_count, accuracy))
        return [*points, CurvePoint(len(labelled_rows), result.accuracy)]

    def compute_trend(self) -> Trend | None:
        """Needs no ground truth: labels that change few predictions cannot add much accuracy."""
        snapshot, models = self._store.snapshot, self._extraction.models
        labelled_rows = models.filter_ready(snapshot.labelled_rows)
        # Confirmed labels repeat the predictions, so they do not show what others would change.
        labelled_rows = labelled_rows[~snapshot.get_origin_mask(Origin.CONFIRMED)[labelled_rows]]
        rows = self._sample_unlabelled(snapshot)
        if len(labelled_rows) < _MIN_TREND_LABELS or not len(rows):
            return None
        classifier, recent_count = self._settings.current.classifier, len(labelled_rows) // 4
        before, after = (
            models.predict_rows(
                models.fit_model(classifier, snapshot, training_rows), rows
            ).class_ids
            for training_rows in (
                snapshot.get_labelled_rows_except(labelled_rows[-recent_count:]),
                None,
            )
        )
        changed_fraction = float(np.mean(before != after))
        return Trend(recent_count, changed_fraction, changed_fraction >= _MIN_IMPROVING_FRACTION)

    def estimate_class_counts(self) -> dict[str, int]:
        """Return each class's labels plus its expected share of the unlabelled images."""
        snapshot, models = self._store.snapshot, self._extraction.models
        counts, rows = dict(snapshot.class_counts), self._sample_unlabelled(snapshot)
        model = models.fit_model(self._settings.current.classifier, snapshot)
        if model and len(rows):
            totals = model.predict_probabilities(rows).sum(axis=0)
            unlabelled_count = np.count_nonzero(
                snapshot.unlabelled_mask & models.get_readable_mask()
            )
            totals *= unlabelled_count / totals.sum()
            for id, total in zip(model.classes.tolist(), totals.tolist(), strict=True):
                counts[id] += round(total)
        return {snapshot.classes[id].name: count for id, count in counts.items()}

    def _sample_unlabelled(self, snapshot: LabelSnapshot) -> Ints:
        mask = snapshot.unlabelled_mask & self._extraction.models.table.ready_mask
        return self._sampler.sample_rows(snapshot, mask, _SAMPLE_SIZE, "results")
