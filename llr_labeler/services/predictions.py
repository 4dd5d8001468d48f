"""Predictions for views, which never include a pending or skipped check, and for the API."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from llr_labeler.arrays import Ints
from llr_labeler.dataset import RowIndex
from llr_labeler.domain.predictions import PredictionArrays
from llr_labeler.domain.snapshot import LabelSnapshot
from llr_labeler.progress import ProgressCallback, ignore_progress
from llr_labeler.services.assignments import AssignmentService
from llr_labeler.services.extraction import ExtractionService
from llr_labeler.services.settings import SettingsService
from llr_labeler.services.store import ProjectStore


class Prediction(NamedTuple):
    label: str
    confidence: float
    accepted: bool = False


class PredictionMapping(Mapping[str, Prediction]):
    """Predictions by path. It reads arrays, so a million predictions need no million objects."""

    def __init__(self, index: RowIndex, snapshot: LabelSnapshot, arrays: PredictionArrays) -> None:
        self._index = index
        self._snapshot = snapshot
        self._arrays = arrays

    def __getitem__(self, path: str) -> Prediction:
        row = self._index.find_row(path) if isinstance(path, str) else -1
        if row < 0 or (class_id := self._arrays.class_ids.item(row)) < 0:
            raise KeyError(path)
        return Prediction(
            self._snapshot.classes[class_id].name,
            self._arrays.confidence.item(row),
            self._snapshot.accepted_class_ids.item(row) >= 0,
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self._index.get_paths(np.flatnonzero(self._arrays.class_ids >= 0)))

    def __len__(self) -> int:
        return int(np.count_nonzero(self._arrays.class_ids >= 0))


class PredictionService:
    """Checks are masked after predicting, since more may be drawn meanwhile."""

    def __init__(
        self,
        store: ProjectStore,
        settings: SettingsService,
        extraction: ExtractionService,
        assignments: AssignmentService,
    ) -> None:
        self._store = store
        self._settings = settings
        self._extraction = extraction
        self._assignments = assignments

    def predict_visible(self, progress: ProgressCallback = ignore_progress) -> PredictionArrays:
        """Return predictions by listing row."""
        classifier, snapshot = self._settings.current.classifier, self._store.snapshot
        predictions = self._extraction.models.predict_unlabelled(classifier, snapshot, progress)
        return self.hide_blind_rows(predictions)

    def predict_visible_rows(self, rows: Sequence[int] | Ints) -> PredictionArrays:
        """Return predictions in the order of `rows`, without scoring the other rows."""
        models, rows = self._extraction.models, np.asarray(rows, int)
        model = models.fit_model(self._settings.current.classifier, self._store.snapshot)
        predictions = models.predict_rows(model, rows)
        return predictions.clear_rows(np.isin(rows, self._assignments.get_blind_rows()))

    def hide_blind_rows(self, predictions: PredictionArrays) -> PredictionArrays:
        """Return a copy of `predictions`, which are by listing row, without the checks."""
        return predictions.clear_rows(self._assignments.get_blind_rows())

    def exclude_blind_rows(self, rows: Ints) -> Ints:
        """For a set of rows whose membership reveals a prediction."""
        return rows[~np.isin(rows, self._assignments.get_blind_rows())]
