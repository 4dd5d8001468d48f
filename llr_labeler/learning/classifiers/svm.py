"""The paper's classifier: one-versus-all linear support vector machines."""

import numpy as np
from sklearn.svm import LinearSVC

from llr_labeler.arrays import Floats, Ints
from llr_labeler.learning.classifiers.base import Classifier
from llr_labeler.learning.classifiers.calibration import FOLD_COUNT, Calibration
from llr_labeler.learning.classifiers.cross_validation import cross_validate
from llr_labeler.learning.classifiers.sampling import subsample_labels
from llr_labeler.learning.manifold import UnlabelledPool
from llr_labeler.learning.projection import PointSource

PENALTY = 2.0
# Training time is linear in labels times classes. Above this product, the labels are subsampled.
MAX_PROBLEM_SIZE = 60_000


class SVM(Classifier):
    def _fit(
        self, points: PointSource, class_indices: Ints, pool: UnlabelledPool | None, rows: Ints
    ) -> None:
        self._points, self._class_indices = points, class_indices
        self._class_count = int(class_indices.max()) + 1
        self._sample = subsample_labels(MAX_PROBLEM_SIZE // self._class_count, class_indices)
        self._sample_points = points[self._sample]
        self._hyperplanes = self._fit_hyperplanes(np.arange(len(self._sample)))
        self._calibration = Calibration(
            self._score_held_out, self._sample, class_indices, prior_sharpness=8
        )

    def _predict_scores(self, points: Floats, rows: Ints) -> Floats:
        return self._calibration.compute_probabilities(_compute_scores(points, self._hyperplanes))

    def _predict_held_out(self, indices: Ints) -> Floats:
        scores = self._score_held_out(indices, 2 * FOLD_COUNT)
        return self._calibration.compute_probabilities(scores)

    def _score_held_out(self, indices: Ints, fold_count: int) -> Floats:
        return cross_validate(self._score_fold, indices, fold_count, self._class_count)

    def _score_fold(self, fold: Ints) -> Floats:
        hyperplanes = self._fit_hyperplanes(np.flatnonzero(~np.isin(self._sample, fold)))
        return _compute_scores(self._points[fold], hyperplanes)

    def _fit_hyperplanes(self, sample_indices: Ints) -> Floats:
        """Return one row per class: the weights, then the intercept."""
        points = self._sample_points[sample_indices]
        class_indices = self._class_indices[self._sample[sample_indices]]
        hyperplanes = np.zeros((self._class_count, points.shape[1] + 1), np.float32)
        hyperplanes[:, -1] = -1
        present_classes = np.unique(class_indices)
        if len(present_classes) == 1:
            # With nothing to separate, the score is the mean similarity to the examples.
            hyperplanes[present_classes, :-1] = 2 * points.mean(axis=0)
            return hyperplanes
        for class_index in present_classes:
            svm = LinearSVC(C=PENALTY, dual=False, tol=1e-3)
            svm.fit(points, class_indices == class_index)
            hyperplanes[class_index] = np.append(svm.coef_, svm.intercept_)
        return hyperplanes


def _compute_scores(points: Floats, hyperplanes: Floats) -> Floats:
    """Return decision values, rescaled from -1 and 1 to 0 and 1."""
    return (points @ hyperplanes[:, :-1].T + hyperplanes[:, -1] + 1) / 2
