"""The pool of unlabelled points, and the kernel that follows its neighbour graph."""

import threading

import numpy as np
from scipy import sparse

from llr_labeler.arrays import Floats, Ints, find_sorted_indices
from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.graph import (
    build_sparse_matrix,
    compute_llr_weights,
    deduplicate_points,
    find_nearest_neighbours,
)
from llr_labeler.learning.numerics import compute_gaussian_kernel, invert_positive_definite
from llr_labeler.learning.projection import PointSource
from llr_labeler.learning.strategies import StrategyOptions

POOL_SIZE = 2000
NEIGHBOUR_COUNT = 15
LAPLACIAN_WEIGHT = 30.0  # gamma, the weight of the squared Laplacian
LLR_WEIGHT = 300.0  # times mu, the weight of M
LLR_REG = 0.1  # the regularisation of W
NUGGET = 0.01  # added to the diagonal of K to make it invertible
_INTERPOLATION_CACHE_SIZE = 1500  # more rows than one refit and one batch request
_MAX_LLR_WEIGHT = 1e5  # a larger weight on M would only add rounding error


class Manifold:
    """A prior over functions on a pool of distinct points: H = (K^-1 + gamma L^2 + mu M)^-1.

    K is the Gaussian kernel, L the normalised Laplacian, and M = (I - W)'(I - W) is LLR's.
    `prior` is H with a mean diagonal of one, `kernel_inverse` is K^-1, `transition_matrix`
    averages over each point's neighbours, and `second_moment` is that of `points`.
    """

    def __init__(self, points: Floats, rows: Ints, options: StrategyOptions) -> None:
        """`rows` (ascending) identify the `points`, which may include duplicates."""
        self.rows = rows
        representatives, self._point_indices = deduplicate_points(points)
        self.points = points = points[representatives]
        self.second_moment = points.T @ points
        identity = sparse.eye_array(len(points))
        precision = invert_positive_definite(
            compute_gaussian_kernel(points, points) + NUGGET * identity
        )
        self.kernel_inverse = precision.astype(np.float32)
        self.transition_matrix = identity.astype(np.float32)
        if len(points) > 2:
            degree = min(NEIGHBOUR_COUNT, len(points) // 10 + 1)
            neighbours, distances = find_nearest_neighbours(
                points, max(degree, options.n_neighbors)
            )
            adjacency = _build_adjacency(neighbours[:, :degree], distances[:, :degree])
            normaliser = sparse.diags_array(adjacency.sum(axis=1) ** -0.5)
            self.transition_matrix = (normaliser @ normaliser @ adjacency).astype(np.float32)
            laplacian = identity - normaliser @ adjacency @ normaliser
            residual_operator = identity - compute_llr_weights(
                points, neighbours[:, : options.n_neighbors], LLR_REG
            )
            llr_weight = min(LLR_WEIGHT * options.mu, _MAX_LLR_WEIGHT)
            precision += LAPLACIAN_WEIGHT * laplacian @ laplacian
            precision += llr_weight * residual_operator.T @ residual_operator
        prior = invert_positive_definite(precision)
        self.prior = (prior * (len(prior) / (prior.trace() or 1))).astype(np.float32)
        self._interpolation_cache: dict[int, Floats] = {}  # by row, least recently used first
        self._cache_lock = threading.Lock()

    def find_point_indices(self, rows: Ints) -> Ints:
        """Return the index in `points` of each row or its duplicate; -1 outside the pool."""
        return np.append(self._point_indices, -1)[find_sorted_indices(self.rows, rows)]

    def interpolate_points(self, points: Floats, rows: Ints) -> Floats:
        """Return (2, len(points), pool): each point's interpolation weights, and their prior.

        Results are cached by row, since each refit requests the previous rows and a few more.
        A row of -1 is not cached.
        """
        result = np.empty((2, len(rows), len(self.points)), np.float32)
        with self._cache_lock:
            cache, missing_indices = self._interpolation_cache, []
            for index, row in enumerate(rows.tolist()):
                if row in cache:
                    result[:, index] = cache[row] = cache.pop(row)
                else:
                    missing_indices.append(index)
            kernel = compute_gaussian_kernel(points[missing_indices], self.points)
            result[0, missing_indices] = weights = kernel @ self.kernel_inverse
            result[1, missing_indices] = weights @ self.prior
            for index in missing_indices:
                if rows[index] >= 0:
                    cache[int(rows[index])] = result[:, index].copy()
            for row in list(cache)[:-_INTERPOLATION_CACHE_SIZE]:
                del cache[row]
        return result


def _build_adjacency(neighbours: Ints, distances: Floats) -> sparse.csr_array:
    """Return symmetric edge weights, each scaled by the neighbourhood radii of its two ends."""
    radii = distances[:, -1] + 1e-6
    weights = np.exp(-4 * distances**2 / (radii[:, None] * radii[neighbours]), dtype=np.float64)
    adjacency = build_sparse_matrix(neighbours, weights + 1e-6, len(neighbours))
    return adjacency + adjacency.T


class UnlabelledPool:
    """The points on which a transductive method builds its graph. Reuse it to reuse the graph.

    `rows` (ascending; default: 0, 1, ...) identify the points in calls to a classifier. Time is
    cubic in their number, so pass a sample of about POOL_SIZE.
    """

    def __init__(self, points: PointSource, rows: Ints | None = None) -> None:
        self._points = points
        self._rows = np.arange(len(points)) if rows is None else rows
        self._manifolds: dict[StrategyOptions, Manifold] = {}
        self._locks: dict[StrategyOptions, threading.Lock] = {}

    def get_manifold(self, options: StrategyOptions | None = None) -> Manifold:
        """Return the manifold, which is built on first use, once per `options`."""
        options = options or StrategyOptions()
        with self._locks.setdefault(options, threading.Lock()):
            if options not in self._manifolds:
                points = self._points[np.arange(len(self._rows))]
                self._manifolds[options] = Manifold(points, self._rows, options)
            return self._manifolds[options]


def get_unlabelled_pool(space: FeatureSpace) -> UnlabelledPool:
    """Return the pool that all models and strategies of `space` share."""
    return space.get_cached(_create_unlabelled_pool)


def _create_unlabelled_pool(space: FeatureSpace) -> UnlabelledPool:
    rows = space.sample_rows(POOL_SIZE)
    return UnlabelledPool(space.project_rows_lazily(rows), rows)


class PoolInterpolation:
    """Items expressed in terms of the pool: each is a pool point, or is interpolated from all."""

    def __init__(self, manifold: Manifold, points: Floats, rows: Ints) -> None:
        self.pool_indices = manifold.find_point_indices(rows)
        self._pool_prior, self._outside_mask = manifold.prior, self.pool_indices < 0
        self._outside_weights, self._outside_prior = manifold.interpolate_points(
            points[self._outside_mask], rows[self._outside_mask]
        )

    def interpolate_values(self, pool_values: Floats) -> Floats:
        """Map `pool_values`, (pool, c), to (items, c)."""
        return self._merge_values(pool_values, self._outside_weights @ pool_values)

    def compute_cross_prior(self) -> Floats:
        """Return the prior covariance (items, pool)."""
        return self._merge_values(self._pool_prior, self._outside_prior)

    def compute_prior(self) -> Floats:
        """Return the prior covariance (items, items)."""
        # An index of -1 reads the last pool point's values, which are overwritten below.
        prior = self._pool_prior.take(self.pool_indices, axis=0).take(self.pool_indices, axis=1)
        outside_prior = self._outside_prior.take(self.pool_indices, axis=1)
        outside_prior[:, self._outside_mask] = self._outside_prior @ self._outside_weights.T
        prior[:, self._outside_mask], prior[self._outside_mask] = outside_prior.T, outside_prior
        return prior

    def _merge_values(self, pool_values: Floats, outside_values: Floats) -> Floats:
        values = np.empty((len(self.pool_indices), pool_values.shape[1]), np.float32)
        values[~self._outside_mask] = pool_values[self.pool_indices[~self._outside_mask]]
        values[self._outside_mask] = outside_values
        return values
