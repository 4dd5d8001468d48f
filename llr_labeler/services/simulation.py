"""Replaying labelling against reference labels, to compare strategies."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from llr_labeler.domain.validation import validate_integer
from llr_labeler.errors import LabelerError
from llr_labeler.progress import ProgressCallback
from llr_labeler.services.extraction import ExtractionService
from llr_labeler.services.reference import ReferenceService, ReferenceSource
from llr_labeler.services.settings import SettingsService

if TYPE_CHECKING:
    from llr_labeler.learning.evaluation.replay import Curve

MAX_BUDGET = 2000
_MAX_REPEATS = 100
_POINT_COUNT = 10


@dataclass(frozen=True)
class SimulationResult:
    curve: Curve
    # The fraction of random selection's labels that is not needed to reach its final accuracy;
    # None if that accuracy is not reached.
    saved: float | None


class SimulationService:
    def __init__(
        self,
        image_directory: Path,
        settings: SettingsService,
        extraction: ExtractionService,
        reference: ReferenceService,
    ) -> None:
        self._image_directory = image_directory
        self._settings = settings
        self._extraction = extraction
        self._reference = reference

    def compare_strategies(
        self,
        strategies: Sequence[str],
        classifiers: Sequence[str],
        budget: int,
        repeats: int,
        source: ReferenceSource | None,
        seed: int | None,
        progress: ProgressCallback,
    ) -> list[SimulationResult]:
        """Use the labels of `source`, else the stored reference, else the subdirectory names."""
        from llr_labeler.learning.evaluation import replay

        settings, models = self._settings, self._extraction.models
        stored = None if source else self._reference.get_labels()
        true_ids = (
            stored or self._reference.read_labels(source or self._image_directory)
        ).name_indices
        rows = models.filter_ready(np.flatnonzero(true_ids >= 0))
        if len(np.unique(true_ids[rows])) < 2 or len(rows) < 4:
            raise LabelerError("A simulation needs at least four reference labels in two classes.")
        budget = min(validate_integer("The budget", budget, 1, MAX_BUDGET), len(rows) // 2)
        curves = replay.compute_learning_curves(
            models.table.matrix,
            rows,
            true_ids,
            list(dict.fromkeys(map(settings.resolve_strategy, [*(strategies or [""]), "random"]))),
            list(dict.fromkeys(map(settings.resolve_classifier, classifiers or [""]))),
            np.unique(np.ceil(np.linspace(0, budget, _POINT_COUNT + 1)[1:])).astype(int).tolist(),
            validate_integer("The number of repeats", repeats, 1, _MAX_REPEATS),
            settings.current.seed if seed is None else seed,
            batch_size=settings.current.batch_size,
            options=settings.current.strategy_options,
            progress=progress,
        )
        baselines = {curve.classifier: curve for curve in curves if curve.strategy == "random"}
        return [
            SimulationResult(curve, replay.compute_labels_saved(curve, baselines[curve.classifier]))
            for curve in curves
        ]
