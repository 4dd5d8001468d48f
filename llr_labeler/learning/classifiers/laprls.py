"""Laplacian regularised least squares, without hyperparameters."""

import numpy as np

from llr_labeler.arrays import Floats, Ints, find_sorted_indices
from llr_labeler.learning.classifiers.base import Classifier
from llr_labeler.learning.classifiers.graph_ridge import GraphRidge
from llr_labeler.learning.classifiers.local_ridge import LocalRidge
from llr_labeler.learning.classifiers.sampling import subsample_labels
from llr_labeler.learning.manifold import UnlabelledPool
from llr_labeler.learning.numerics import iterate_chunks
from llr_labeler.learning.projection import AXIS_COUNT, PointSource

# With more labels than this, the pool's graph adds little.
MAX_GRAPH_LABELS = 800
# A refit would take too long with more labels than this, so the others are only scored.
MAX_TRAINING_LABELS = 200_000
FOLD_COUNT = 16

Regressor = GraphRidge | LocalRidge


def fit_regressor(
    points: Floats, class_indices: Ints, pool: UnlabelledPool | None, rows: Ints, fast: bool
) -> Regressor:
    """Return a model of uncalibrated scores. Without a `pool`, the graph is built on `points`.

    Selection uses `fast`, which also omits self-training, since that hides real uncertainty.
    """
    if len(points) > MAX_GRAPH_LABELS:
        return LocalRidge(points, class_indices, fast)
    if pool is None:
        pool, rows = UnlabelledPool(points), np.arange(len(points))
    return GraphRidge(pool.get_manifold(), points, rows, class_indices, self_train=not fast)


class LapRLS(Classifier):
    def _fit(
        self, points: PointSource, class_indices: Ints, pool: UnlabelledPool | None, rows: Ints
    ) -> None:
        self._points, self._rows, self._class_count = points, rows, class_indices.max() + 1
        self._has_pool = pool is not None
        self._sample = sample = subsample_labels(MAX_TRAINING_LABELS, class_indices)
        self._regressor = fit_regressor(
            points[sample], class_indices[sample], pool, rows[sample], fast=False
        )
        self._calibration = self._regressor.fit_calibration()

    def _predict_scores(self, points: Floats, rows: Ints) -> Floats:
        pool_rows = rows if self._has_pool else np.full(len(points), -1)
        scores = self._regressor.compute_scores(points, pool_rows)
        return self._calibration.compute_probabilities(scores)

    def _predict_held_out(self, indices: Ints) -> Floats:
        sample_indices = find_sorted_indices(self._sample, indices)
        sampled_mask = sample_indices >= 0
        probabilities = np.empty((len(indices), self._class_count))
        probabilities[sampled_mask] = self._calibration.compute_probabilities(
            self._regressor.score_held_out(sample_indices[sampled_mask], FOLD_COUNT)
        )
        unsampled = np.flatnonzero(~sampled_mask)
        for chunk in iterate_chunks(len(unsampled), AXIS_COUNT):
            chunk_indices = indices[unsampled[chunk]]
            probabilities[unsampled[chunk]] = self._predict_scores(
                self._points[chunk_indices], self._rows[chunk_indices]
            )
        return probabilities
