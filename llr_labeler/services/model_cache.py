"""Fitted models and strategies over the features that are ready, built once and reused."""

import threading
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from llr_labeler.arrays import Floats, Ints, Mask, iterate_batches
from llr_labeler.domain.checks import get_evaluation_sample
from llr_labeler.domain.predictions import PredictionArrays
from llr_labeler.domain.snapshot import LabelSnapshot
from llr_labeler.features import FeatureTable
from llr_labeler.learning.classifiers.fitted_model import FittedModel
from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.strategies import SelectionContext, StrategyOptions, create_strategy
from llr_labeler.progress import ProgressCallback, ignore_progress

MIN_ROWS_FOR_SELECTION = 100
_FULL_POOL_SIZE = 4000  # a feature space of this many rows fills every working pool
_PREDICTION_BATCH_SIZE = 10_000

# Called with (k, rows selected so far); returns up to k more rows.
Selector = Callable[[int, list[int]], list[int]]


class ModelCache:
    """Its predictions include those of pending checks, so views use `PredictionService`."""

    def __init__(self, table: FeatureTable, seed: int) -> None:
        self.table = table
        self._features = table.get_row_reader()
        self._seed = seed
        self._space_lock = threading.Lock()
        self._selection_lock = threading.Lock()
        self._space: FeatureSpace | None = None
        self._get_strategy = lru_cache(maxsize=2)(create_strategy)
        self._get_model = lru_cache(maxsize=3)(_fit_model)
        # (model, number of rows with features, its predictions by row)
        self._cached_predictions: tuple[FittedModel, int, PredictionArrays] | None = None

    @property
    def can_select(self) -> bool:
        return self.table.is_complete or self._count_ready_rows() >= MIN_ROWS_FOR_SELECTION

    def get_space(self) -> FeatureSpace:
        """During extraction, the space is rebuilt each time the ready rows double."""
        with self._space_lock:
            ready_count, is_complete = self._count_ready_rows(), self.table.is_complete
            row_count = len(self._space.rows) if self._space else 0
            has_doubled = row_count < _FULL_POOL_SIZE and ready_count >= 2 * row_count
            if self._space is None or (ready_count != row_count and (is_complete or has_doubled)):
                rows = np.flatnonzero(self.table.ready_mask)
                self._space = FeatureSpace(self._features, rows, self._seed)
                self._clear_models()
            return self._space

    def close(self) -> None:
        """Release memory. What is released is built again if it is requested."""
        self.table.close()
        self._clear_models()
        self._cached_predictions = None
        with self._space_lock:
            self._space = None

    def filter_ready(self, rows: Ints) -> Ints:
        return rows[self.table.ready_mask[rows]]

    def get_readable_mask(self) -> Mask:
        """Return the rows that are not known to be unreadable."""
        mask = np.ones(len(self.table.ready_mask), bool)
        mask[list(self.table.unreadable)] = False
        return mask

    def get_candidate_mask(self, snapshot: LabelSnapshot) -> Mask:
        """Return the rows with features that are neither annotated nor accepted."""
        mask = snapshot.unannotated_mask & self.table.ready_mask
        return mask & (snapshot.accepted_class_ids < 0) if snapshot.acceptances else mask

    def get_answered_checks(self, snapshot: LabelSnapshot) -> Ints:
        """Return the labelled rows of the evaluation sample that have features."""
        return self.filter_ready(get_evaluation_sample(snapshot).labelled_rows)

    def fit_model(
        self, classifier: str, snapshot: LabelSnapshot, rows: Ints | None = None
    ) -> FittedModel | None:
        """Fit to the labelled `rows`, by default all; return None if none has features."""
        rows = self.filter_ready(snapshot.labelled_rows if rows is None else rows)
        if not len(rows):
            return None
        examples = np.stack([rows, snapshot.class_ids[rows]]).astype(np.int64)
        return self._get_model(classifier, self.get_space(), examples.tobytes())

    def predict_rows(
        self, model: FittedModel | None, rows: Ints, progress: ProgressCallback = ignore_progress
    ) -> PredictionArrays:
        """Return predictions in the order of `rows`."""
        predictions = PredictionArrays.create_empty(len(rows))
        if model is None:
            return predictions
        indices = np.flatnonzero(self.table.ready_mask[rows])
        for number, batch in enumerate(iterate_batches(indices, _PREDICTION_BATCH_SIZE)):
            progress("Predicting", number * _PREDICTION_BATCH_SIZE, len(indices))
            probabilities: Floats = model.predict_probabilities(rows[batch])
            class_ids = model.classes[probabilities.argmax(axis=1)]
            predictions.assign_rows(batch, class_ids, probabilities.max(axis=1))
        return predictions

    def predict_unlabelled(
        self, classifier: str, snapshot: LabelSnapshot, progress: ProgressCallback = ignore_progress
    ) -> PredictionArrays:
        """Return predictions by listing row. An accepted row has the class that was accepted."""
        model, ready_count = self.fit_model(classifier, snapshot), self._count_ready_rows()
        result = PredictionArrays.create_empty(len(snapshot))
        if model:
            cached = self._cached_predictions
            if cached is None or cached[:2] != (model, ready_count):
                rows = np.flatnonzero(~snapshot.labelled_mask)
                predictions = self.predict_rows(model, rows, progress)
                by_row = PredictionArrays.create_empty(len(snapshot))
                by_row.assign_rows(rows, predictions.class_ids, predictions.confidence)
                cached = self._cached_predictions = (model, ready_count, by_row)
            np.copyto(result.class_ids, cached[2].class_ids, where=snapshot.unlabelled_mask)
            np.copyto(result.confidence, cached[2].confidence, where=snapshot.unlabelled_mask)
        if snapshot.acceptances:
            is_accepted = snapshot.accepted_class_ids >= 0
            np.copyto(result.class_ids, snapshot.accepted_class_ids, where=is_accepted)
            np.copyto(result.confidence, snapshot.acceptances.confidence, where=is_accepted)
        return result

    def create_selector(
        self,
        strategy: str,
        options: StrategyOptions,
        snapshot: LabelSnapshot,
        training_rows: Ints,
        candidate_mask: Mask,
    ) -> Selector:
        """`training_rows` may include junk, which the strategy sees as the unused class id 0."""
        space, training_rows = self.get_space(), self.filter_ready(training_rows)
        class_ids = snapshot.class_ids[training_rows].clip(0)

        def select_rows(k: int, selected_rows: list[int]) -> list[int]:
            pending_rows = self.filter_ready(np.array(selected_rows, int))
            free_mask = candidate_mask & self.table.ready_mask
            free_mask[pending_rows] = False
            if not free_mask.any():
                return []
            context = SelectionContext(training_rows, class_ids, pending_rows, free_mask)
            with self._selection_lock:
                rows = self._get_strategy(strategy, space, options).select_rows(k, context)
            return [int(row) for row in rows]

        return select_rows

    def _count_ready_rows(self) -> int:
        return int(np.count_nonzero(self.table.ready_mask))

    def _clear_models(self) -> None:
        self._get_strategy.cache_clear()
        self._get_model.cache_clear()


def _fit_model(classifier: str, space: FeatureSpace, examples: bytes) -> FittedModel:
    """`examples` holds the rows, then their class ids, as bytes so that it can be a cache key."""
    rows, class_ids = np.frombuffer(examples, np.int64).reshape(2, -1).copy()
    return FittedModel(classifier, space, rows, class_ids)
