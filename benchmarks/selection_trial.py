"""One dataset and seed of the accuracy benchmark, with a disk cache of baseline selections."""

from functools import cached_property

import numpy as np
from xxhash import xxh64_hexdigest

from benchmarks.baselines import (
    BASELINES,
    BATCH_SIZE,
    MODEL_FREE_BASELINES,
    NormalizedFeatures,
    replay_baseline,
)
from benchmarks.datasets import HARD_DATASETS, OUTPUT_DIRECTORY, load_features
from llr_labeler.learning.classifiers.fitted_model import FittedModel
from llr_labeler.learning.evaluation.replay import SUBSET_FRACTION, replay_strategy
from llr_labeler.learning.feature_space import FeatureSpace

TUNING_DATASETS = ("usps", "cifar10", "magnetic_tile", "caltech101")
HELD_OUT_DATASETS = ("yale32", "coil20", "corel1k", "trashnet")
BUDGETS = (20, 50, 100, 200, 400)
SEEDS = (0, 1, 2)


class SelectionTrial:
    """`seed` draws nine tenths of the dataset, so that deterministic methods vary too.

    `label_counts` maps each budget to the number of labels used for it on this dataset.
    """

    def __init__(self, dataset: str, seed: int) -> None:
        image_limit, max_budget = (1000, 200) if dataset in HARD_DATASETS else (2000, 400)
        features, class_ids = load_features(dataset, limit=image_limit)
        row_count = round(SUBSET_FRACTION * len(class_ids))
        rows = np.random.default_rng(seed).permutation(len(class_ids))[:row_count]
        self.dataset, self.seed = dataset, seed
        self.true_class_ids = class_ids[rows]
        self.features = NormalizedFeatures(features[rows], seed)
        self.space = self.features.space
        factor = 2 if dataset == "caltech101" else 1
        self.label_counts = {
            budget: budget * factor
            for budget in BUDGETS
            if budget <= max_budget and budget * factor <= row_count / 2
        }
        self._selections: dict[str, list[int]] = {}

    def select_rows(self, strategy: str, classifier: str) -> np.ndarray:
        """Return the rows that `strategy` selects, in order. A baseline may query `classifier`."""
        budget = max(self.label_counts.values())
        if strategy not in BASELINES:
            if strategy not in self._selections:
                self._selections[strategy] = replay_strategy(
                    self._get_space(strategy), self.true_class_ids, strategy, budget, BATCH_SIZE
                )
            return np.array(self._selections[strategy])
        classifier = "logistic" if strategy in MODEL_FREE_BASELINES else classifier
        signature = self._laprls_signature if classifier == "laprls" else b""
        digest = xxh64_hexdigest(self.space.features.tobytes() + signature)
        stem = f"{self.dataset}-{self.seed}-{strategy}-{classifier}-{digest}"
        cache_file = OUTPUT_DIRECTORY / "picks" / f"{stem}.npy"
        if not cache_file.exists():
            cache_file.parent.mkdir(parents=True, exist_ok=True)
            rows = replay_baseline(strategy, classifier, self.features, self.true_class_ids, budget)
            np.save(cache_file, rows)
        return np.load(cache_file)

    def predict_probabilities(
        self, classifier: str, training_rows: np.ndarray, test_rows: np.ndarray
    ) -> np.ndarray:
        """Return probabilities (test rows, sorted classes of `training_rows`)."""
        class_ids = self.true_class_ids[training_rows]
        if classifier == "logistic":
            predictor = self.features.fit_logistic(training_rows, class_ids)
            return predictor(self.features.points[test_rows])
        return FittedModel(classifier, self.space, training_rows, class_ids).score_rows(test_rows)

    def _get_space(self, strategy: str) -> FeatureSpace:
        if strategy != "random":
            return self.space
        # The random order depends on the matrix's length. The documented draws use 2n rows.
        return FeatureSpace(np.tile(self.space.features, (2, 1)), self.space.rows, self.seed)

    @cached_property
    def _laprls_signature(self) -> bytes:
        """A digest of LapRLS's output, which invalidates cached selections when LapRLS changes."""
        rows = self.space.rows
        model = FittedModel("laprls", self.space, rows[:50], self.true_class_ids[:50])
        probabilities = model.score_rows(rows)
        mean_confidence = f"{probabilities.max(axis=1).mean():.2f}"
        return probabilities.argmax(axis=1).tobytes() + mean_confidence.encode()
