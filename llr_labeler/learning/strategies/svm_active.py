"""SVMActive with the paper's multi-class rule: the images nearest any one-versus-all boundary."""

import numpy as np
from sklearn.svm import SVC

from llr_labeler.arrays import Floats, Ints
from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.graph import DUPLICATE_TOLERANCE, query_nearest_neighbours
from llr_labeler.learning.numerics import iterate_chunks, read_float64_rows
from llr_labeler.learning.strategies import SelectionContext, StrategyOptions
from llr_labeler.learning.strategies.random import Random

# Each batch draws new samples of these sizes.
MAX_CANDIDATES = 20_000
MAX_LABELS = 1000
PENALTY = 100


def fit_one_versus_all(points: Floats, class_ids: Ints) -> tuple[Floats, Floats]:
    """Fit LIBSVM's linear SVM to each of c >= 2 classes: weights (d, c) and intercepts (c,)."""
    kernel = points @ points.T
    svms = [
        SVC(C=PENALTY, kernel="precomputed").fit(kernel, class_ids == class_id)
        for class_id in np.unique(class_ids)
    ]
    weights = np.vstack([svm.dual_coef_ @ points[svm.support_] for svm in svms])
    return weights.T, np.concatenate([svm.intercept_ for svm in svms])


class SVMActive:
    """Selects at random until two classes are labelled, as the paper does."""

    def __init__(self, space: FeatureSpace, options: StrategyOptions) -> None:
        self._space = space
        self._random_strategy = Random(space, options)

    def select_rows(self, k: int, context: SelectionContext) -> list[int]:
        rng = np.random.default_rng([self._space.seed, len(context.labelled_rows)])
        sample = rng.permutation(np.argsort(context.labelled_rows))[:MAX_LABELS]
        labelled_rows, class_ids = context.labelled_rows[sample], context.class_ids[sample]
        rows = rng.permutation(np.flatnonzero(context.candidate_mask))
        rows = np.sort(rows[: max(MAX_CANDIDATES, k)])
        if len(np.unique(class_ids)) < 2 or len(rows) == 0:
            return self._random_strategy.select_rows(k, context)
        distances = self._compute_boundary_distances(rows, labelled_rows, class_ids)
        rows = rows[np.argsort(distances, kind="stable")]

        # Rows are ordered by their number of selected duplicates first, and then by distance.
        points = self._space.project_rows(rows)
        selected_rows = np.concatenate([labelled_rows, context.pending_rows])
        _, distances = query_nearest_neighbours(points, self._space.project_rows(selected_rows), 1)
        duplicate_counts = 1.0 * (distances[:, 0] < DUPLICATE_TOLERANCE)
        indices = []
        for _ in range(min(k, len(rows))):
            index = duplicate_counts.argmin()
            duplicate_counts += points @ points[index] > 1 - DUPLICATE_TOLERANCE**2 / 2
            duplicate_counts[index] = np.inf
            indices.append(index)
        return rows[indices].tolist()

    def _compute_boundary_distances(
        self, rows: Ints, labelled_rows: Ints, class_ids: Ints
    ) -> Floats:
        """Return each row's distance to its nearest boundary, with labels at unit variance."""
        features = self._space.features
        points = read_float64_rows(features, labelled_rows)
        centre, scale = points.mean(axis=0), np.sqrt(points.var(axis=0).sum()) or 1
        weights, intercepts = fit_one_versus_all((points - centre) / scale, class_ids)
        weight_norms = np.linalg.norm(weights, axis=0).clip(1e-12)
        distances = np.empty(len(rows))
        for chunk in iterate_chunks(len(rows), len(centre)):
            block = read_float64_rows(features, rows[chunk]) - centre
            scores = block @ weights / scale + intercepts
            distances[chunk] = np.abs(scores / weight_norms).min(axis=1)
        return distances
