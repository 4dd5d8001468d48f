"""LapRLS for few labels: kernel ridge regression on one-hot classes, with the manifold's kernel."""

import numpy as np

from llr_labeler.arrays import Floats, Ints
from llr_labeler.learning.classifiers import self_training
from llr_labeler.learning.classifiers.calibration import Calibration
from llr_labeler.learning.classifiers.cross_validation import cross_validate
from llr_labeler.learning.manifold import Manifold, PoolInterpolation
from llr_labeler.learning.numerics import (
    compute_gaussian_kernel,
    invert_positive_definite,
    iterate_chunks,
)

RIDGE = 0.05
# The plain Gaussian kernel resolves detail that the graph kernel smooths out. Its weight grows
# with the number of labels, and equals the graph kernel's at this number.
EQUAL_WEIGHT_LABEL_COUNT = 400
# A class that is predicted for fewer pool points than this may be absent from the pool.
MIN_POOL_PREDICTIONS = 10


class GraphRidge:
    """Scores near 1 for an item's class and 0 for the others. `class_indices` start at 0."""

    def __init__(
        self, manifold: Manifold, points: Floats, rows: Ints, class_indices: Ints, self_train: bool
    ) -> None:
        self._manifold, self._class_indices, self._self_train = manifold, class_indices, self_train
        self._interpolation = PoolInterpolation(manifold, points, rows)
        gaussian_weight = len(points) / (len(points) + EQUAL_WEIGHT_LABEL_COUNT)
        # Both are (pool, labelled items).
        self._graph_kernel = (1 - gaussian_weight) * self._interpolation.compute_cross_prior().T
        self._gaussian_kernel = gaussian_weight * compute_gaussian_kernel(manifold.points, points)
        gram = (1 - gaussian_weight) * self._interpolation.compute_prior()
        gram += gaussian_weight * compute_gaussian_kernel(points, points)
        self._gram_inverse = invert_positive_definite(gram + RIDGE * np.eye(len(points)))
        self._targets = np.eye(class_indices.max() + 1)[class_indices]
        self._weights = self._gram_inverse @ self._targets

        weights = self._weights.astype(np.float32)
        graph_scores = self._graph_kernel @ weights
        self._pool_scores = graph_scores + self._gaussian_kernel @ weights
        training_indices = np.arange(len(points))
        correction = self._compute_correction(self._pool_scores, training_indices)
        self._pool_scores += correction
        class_scales = self._compute_class_scales(self._pool_scores, training_indices)
        self._centres = np.vstack([manifold.points, points])
        self._coefficients = np.vstack(
            [
                manifold.kernel_inverse @ (class_scales * graph_scores + correction),
                gaussian_weight * class_scales * weights,
            ]
        )

    def compute_scores(self, points: Floats, rows: Ints) -> Floats:
        """Return exact scores for the `rows` in the pool, and interpolated ones for the others."""
        pool_indices = self._manifold.find_point_indices(rows)
        scores = np.empty((len(points), self._pool_scores.shape[1]), np.float32)
        scores[pool_indices >= 0] = self._pool_scores[pool_indices[pool_indices >= 0]]
        outside_indices = np.flatnonzero(pool_indices < 0)
        for chunk in iterate_chunks(len(outside_indices), len(self._centres)):
            kernel = compute_gaussian_kernel(points[outside_indices[chunk]], self._centres)
            scores[outside_indices[chunk]] = kernel @ self._coefficients
        return scores

    def score_held_out(self, indices: Ints, fold_count: int) -> Floats:
        return cross_validate(self._score_fold, indices, fold_count, self._targets.shape[1])

    def fit_calibration(self) -> Calibration:
        indices = np.arange(len(self._class_indices))
        return Calibration(self.score_held_out, indices, self._class_indices, prior_sharpness=3.5)

    def _score_fold(self, fold: Ints) -> Floats:
        """Score `fold` by the model without it, which follows from the stored inverse."""
        residuals = np.linalg.solve(self._gram_inverse[np.ix_(fold, fold)], self._weights[fold])
        weights = (self._weights - self._gram_inverse[:, fold] @ residuals).astype(np.float32)
        pool_scores = self._graph_kernel @ weights + self._gaussian_kernel @ weights
        training_indices = np.setdiff1d(np.arange(len(weights)), fold)
        correction = self._compute_correction(pool_scores, training_indices)
        class_scales = self._compute_class_scales(pool_scores + correction, training_indices)
        scales = np.where(self._interpolation.pool_indices[fold, None] < 0, class_scales, 1)
        fold_correction = self._interpolation.interpolate_values(correction)[fold]
        return scales * (self._targets[fold] - residuals) + fold_correction

    def _compute_class_scales(self, pool_scores: Floats, training_indices: Ints) -> Floats:
        """Return a factor per class: one that is absent from the pool gets no correction there."""
        prediction_counts = np.bincount(pool_scores.argmax(axis=1), minlength=pool_scores.shape[1])
        absent_mask = (prediction_counts < MIN_POOL_PREDICTIONS) & self._self_train
        in_pool_mask = self._interpolation.pool_indices[training_indices] >= 0
        absent_mask[self._class_indices[training_indices][in_pool_mask]] = False
        return np.where(absent_mask, 1 + 2 * self_training.CORRECTION_WEIGHT, 1).astype(np.float32)

    def _compute_correction(self, pool_scores: Floats, training_indices: Ints) -> Floats:
        if not self._self_train:
            return np.zeros_like(pool_scores)
        return self_training.compute_score_correction(
            self._manifold,
            pool_scores,
            self._interpolation.pool_indices[training_indices],
            self._class_indices[training_indices],
        )
