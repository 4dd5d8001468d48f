"""LLRActive, with each image's reconstruction error weighted by the classifier's uncertainty."""

from dataclasses import dataclass

import numpy as np

from llr_labeler.arrays import Floats, Ints, Mask
from llr_labeler.learning.classifiers.calibration import compute_softmax
from llr_labeler.learning.classifiers.laprls import Regressor, fit_regressor
from llr_labeler.learning.classifiers.sampling import subsample_labels
from llr_labeler.learning.classifiers.self_training import SOFTMAX_SHARPNESS
from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.manifold import Manifold, PoolInterpolation, get_unlabelled_pool
from llr_labeler.learning.numerics import compute_gaussian_kernel
from llr_labeler.learning.solvers.weighted_reconstruction import WeightedReconstruction
from llr_labeler.learning.strategies import SelectionContext, StrategyOptions

MAX_SELECTIONS_PER_SET = 200  # rows selected from one working set
MAX_OUTSIDE_ROWS = 400  # rows from outside the pool in a working set
OVERSAMPLING_FACTOR = 12  # rows sampled for each of those
MAX_OMITTED_WEIGHT = 0.005  # the fraction of the total weight that a working set may omit
MAX_ANCHOR_ROWS = 300  # selected rows that the reconstruction is conditioned on
MAX_REFERENCE_ROWS = 1500  # labelled rows that distances are measured to, and as many pending
MAX_TRAINING_LABELS = 50_000  # for the uncertainty model
COORDINATE_COUNT = 32  # leading coordinates to reconstruct
GAUSSIAN_KERNEL_WEIGHT = 0.3  # added to the manifold's prior
# A row is deferred while it is closer than these to a labelled row, or to a pending one.
MIN_LABELLED_DISTANCE, MIN_PENDING_DISTANCE = 0.005, 0.05
_EPSILON = 1e-5


@dataclass(frozen=True)
class _WorkingSet:
    rows: Ints
    points: Floats
    distances: Floats
    weights: Floats
    has_only_duplicates: bool


class LLRAdaptive:
    """A row's distance is the cosine distance to the nearest selected row.

    Favouring large distances finds small classes that the classifier confidently mislabels.
    """

    def __init__(self, space: FeatureSpace, options: StrategyOptions) -> None:
        self._space, self._options = space, options

    @property
    def _manifold(self) -> Manifold:
        return get_unlabelled_pool(self._space).get_manifold(self._options)

    def select_rows(self, k: int, context: SelectionContext) -> list[int]:
        candidate_mask = context.candidate_mask.copy()
        k = min(k, int(np.count_nonzero(candidate_mask)))
        if k <= 0:
            return []
        regressor = self._fit_regressor(context)
        rng = np.random.default_rng(
            [self._space.seed, len(context.class_ids), len(context.pending_rows)]
        )
        labelled_rows = rng.permutation(context.labelled_rows)[:MAX_REFERENCE_ROWS].astype(np.intp)
        selection: list[int] = []
        while len(selection) < k:
            pending_rows = np.array(
                [*context.pending_rows, *selection][-MAX_REFERENCE_ROWS:], np.intp
            )
            working_set = self._build_working_set(
                candidate_mask, labelled_rows, pending_rows, regressor, rng
            )
            anchor_rows = np.concatenate([labelled_rows, pending_rows])[-MAX_ANCHOR_ROWS:]
            count = min(k - len(selection), MAX_SELECTIONS_PER_SET)
            selection += self._select_from_working_set(count, working_set, anchor_rows)
            candidate_mask[selection] = False
        return selection

    def _fit_regressor(self, context: SelectionContext) -> Regressor | None:
        classes, class_indices = np.unique(context.class_ids, return_inverse=True)
        if len(classes) < 2:
            return None
        sample = subsample_labels(MAX_TRAINING_LABELS, class_indices)
        rows, pool = context.labelled_rows[sample], get_unlabelled_pool(self._space)
        points = self._space.project_rows(rows)
        return fit_regressor(points, class_indices[sample], pool, rows, fast=True)

    def _build_working_set(
        self,
        candidate_mask: Mask,
        labelled_rows: Ints,
        pending_rows: Ints,
        regressor: Regressor | None,
        rng: np.random.Generator,
    ) -> _WorkingSet:
        """Take the highest-weight candidates of the pool and of a new sample of the other rows."""
        manifold, project_rows = self._manifold, self._space.project_rows
        pool_rows = manifold.rows[candidate_mask[manifold.rows]]
        # Early selections should be typical images, of which the pool has enough.
        outside_count = max(
            min(2 * (len(labelled_rows) + len(pending_rows)), MAX_OUTSIDE_ROWS),
            MAX_OUTSIDE_ROWS - len(pool_rows),
        )
        outside_mask = candidate_mask.copy()
        outside_mask[pool_rows] = False
        outside_rows = np.flatnonzero(outside_mask)
        sample_size = min(OVERSAMPLING_FACTOR * outside_count, len(outside_rows))
        outside_rows = rng.choice(outside_rows, sample_size, replace=False)
        rows = rng.permutation(np.concatenate([pool_rows, outside_rows]))
        points, pool_indices = project_rows(rows), manifold.find_point_indices(rows)

        labelled_distances = _compute_cosine_distances(points, project_rows(labelled_rows))
        pending_distances = _compute_cosine_distances(points, project_rows(pending_rows))
        # Excluding a row also excludes its duplicates.
        excluded_rows = manifold.rows[~candidate_mask[manifold.rows]]
        excluded_mask = np.isin(pool_indices, manifold.find_point_indices(excluded_rows))
        labelled_distances[excluded_mask] = _EPSILON
        distances = np.minimum(labelled_distances, pending_distances)
        weights = _compute_uncertainty(regressor, points, rows) ** 2 * distances

        novel_mask = labelled_distances > MIN_LABELLED_DISTANCE
        novel_mask &= pending_distances > MIN_PENDING_DISTANCE
        has_only_duplicates = not novel_mask.any()
        order = np.argsort(-weights, kind="stable")
        order = order[novel_mask[order] | has_only_duplicates]
        in_pool_mask = pool_indices[order] >= 0
        order = order[in_pool_mask | (np.cumsum(~in_pool_mask) <= outside_count)]
        cumulative_weights = np.cumsum(weights[order])
        min_weight = (1 - MAX_OMITTED_WEIGHT) * cumulative_weights[-1]
        size = int(np.searchsorted(cumulative_weights, min_weight)) + 1
        order = order[: max(size, 2 * MAX_SELECTIONS_PER_SET)]
        return _WorkingSet(
            rows[order], points[order], distances[order], weights[order], has_only_duplicates
        )

    def _select_from_working_set(
        self, k: int, working_set: _WorkingSet, anchor_rows: Ints
    ) -> list[int]:
        """Return 1 to k rows: fewer than k when every remaining row is close to one of them."""
        points = np.vstack([working_set.points, self._space.project_rows(anchor_rows)])
        rows = np.concatenate([working_set.rows, anchor_rows])
        prior = PoolInterpolation(self._manifold, points, rows).compute_prior()
        prior += GAUSSIAN_KERNEL_WEIGHT * compute_gaussian_kernel(points, points)
        objective = WeightedReconstruction(prior, points[:, :COORDINATE_COUNT], working_set.weights)
        distances, eligible_mask = working_set.distances, np.ones(len(working_set.rows), bool)
        selection: list[int] = []
        while len(selection) < k and eligible_mask.any():
            scores = objective.compute_gains() * distances**2
            index = int(np.where(eligible_mask, scores, -np.inf).argmax())
            selection.append(int(working_set.rows[index]))
            objective.add_point(index)
            new_distances = _compute_cosine_distances(
                working_set.points, working_set.points[[index]]
            )
            distances = np.minimum(distances, new_distances)
            if not working_set.has_only_duplicates:
                eligible_mask &= new_distances > MIN_PENDING_DISTANCE
            eligible_mask[index] = False
        return selection


def _compute_cosine_distances(points: Floats, targets: Floats) -> Floats:
    """Return each point's distance to the nearest of `targets`, from _EPSILON to 1."""
    return np.maximum(1 - (points @ targets.T).max(axis=1, initial=0), _EPSILON)


def _compute_uncertainty(regressor: Regressor | None, points: Floats, rows: Ints) -> Floats:
    """Return one minus the margin between the two most probable classes."""
    if regressor is None:
        return np.ones(len(rows), np.float32)
    probabilities = compute_softmax(SOFTMAX_SHARPNESS * regressor.compute_scores(points, rows))
    probabilities = np.partition(probabilities, -2, axis=1)
    return 1 - (probabilities[:, -1] - probabilities[:, -2]) + _EPSILON
