"""Running a dense selection method on any number of rows, through a bounded pool of them."""

from collections.abc import Callable
from functools import cached_property
from typing import Generic, Protocol, TypeVar

import numpy as np

from llr_labeler.arrays import Floats, Ints, Mask
from llr_labeler.learning.graph import (
    DUPLICATE_TOLERANCE,
    deduplicate_points,
    query_nearest_neighbours,
)
from llr_labeler.learning.numerics import compute_squared_norms, iterate_chunks, read_float64_rows

# In fewer dimensions than this, different points come very close by chance.
_MIN_DEDUPLICATION_DIMENSIONS = 32
_ROUNDING_TOLERANCE = 1e-6


class Solver(Protocol):
    """A selection method, initialised with the distinct points of one pool."""

    def select_points(self, k: int, selected_mask: Mask, candidate_mask: Mask) -> list[int]:
        """Return k of the candidates, of which there are at least k."""


SolverT = TypeVar("SolverT", bound=Solver)


class WorkingPool(Generic[SolverT]):
    """The ascending `rows`, with each group of duplicates collapsed into one of `points`."""

    def __init__(
        self, features: Floats, rows: Ints, create_solver: Callable[[Floats], SolverT]
    ) -> None:
        self._features, self._create_solver = features, create_solver
        self.rows = rows
        points = read_float64_rows(features, rows)
        is_high_dimensional = points.shape[1] >= _MIN_DEDUPLICATION_DIMENSIONS
        tolerance = DUPLICATE_TOLERANCE if is_high_dimensional else _ROUNDING_TOLERANCE
        representatives, self.point_indices = deduplicate_points(points, tolerance)
        self.representative_rows, self.points = rows[representatives], points[representatives]
        self._nearest_points = np.full(len(features), -1, np.int32)
        self._nearest_points[rows] = self.point_indices

    @cached_property
    def solver(self) -> SolverT:
        return self._create_solver(self.points)

    def find_nearest_points(self, rows: Ints) -> Ints:
        """Return each row's index into `points`: itself, its duplicate, or else the nearest."""
        missing_rows = rows[self._nearest_points[rows] < 0]
        for chunk in iterate_chunks(len(missing_rows), self.points.shape[1] // 4):
            queries = read_float64_rows(self._features, missing_rows[chunk])
            neighbours, _ = query_nearest_neighbours(queries, self.points, 1)
            self._nearest_points[missing_rows[chunk]] = neighbours[:, 0]
        return self._nearest_points[rows]

    def compute_selected_mask(self, selected_rows: Ints) -> Mask:
        """Return the mask of the points that represent `selected_rows`.

        Rows outside the pool set at most half of it, so that candidates always remain.
        """
        in_pool_mask = np.isin(selected_rows, self.rows)
        outside_rows = np.sort(selected_rows[~in_pool_mask])
        stride = max(-(-2 * len(outside_rows) // len(self.rows)), 1)
        rows = np.concatenate([selected_rows[in_pool_mask], outside_rows[::stride]])
        selected_mask = np.zeros(len(self.points), bool)
        selected_mask[self.find_nearest_points(rows)] = True
        return selected_mask

    def compute_eligible_mask(self, candidate_mask: Mask) -> Mask:
        """Return the mask of selectable points. Excluding a row also excludes its duplicates."""
        eligible_mask = np.ones(len(self.points), bool)
        eligible_mask[self.point_indices[~candidate_mask[self.rows]]] = False
        return eligible_mask


class PoolSelector(Generic[SolverT]):
    """Selects among all rows of `features` with a solver that handles `pool_size` points.

    With more rows than that, the pool is a window on a random permutation. It advances as rows are
    selected, so that it covers every row in time. In between, the pool and its solver are reused.
    """

    def __init__(
        self,
        features: Floats,
        rows: Ints,
        pool_size: int,
        seed: int,
        create_solver: Callable[[Floats], SolverT],
    ) -> None:
        self._features, self._pool_size, self._seed = features, pool_size, seed
        self._create_solver = create_solver
        self._row_order = np.random.default_rng(seed).permutation(np.sort(rows))
        self._cached_pool: tuple[int, WorkingPool[SolverT]] | None = None

    def get_pool(self, selected_count: int) -> WorkingPool[SolverT]:
        """Return the pool in use once `selected_count` rows are selected."""
        row_count, pool_size = len(self._row_order), self._pool_size
        window_index = selected_count // max(pool_size // 8, 1) if row_count > pool_size else 0
        if self._cached_pool is None or self._cached_pool[0] != window_index:
            window = window_index * pool_size + np.arange(min(pool_size, row_count))
            rows = np.sort(self._row_order[window % row_count])
            self._cached_pool = window_index, WorkingPool(self._features, rows, self._create_solver)
        return self._cached_pool[1]

    def select_rows(self, k: int, selected_rows: Ints, candidate_mask: Mask) -> list[int]:
        k = min(k, int(candidate_mask.sum()))
        selection: list[int] = []
        if k > 0 and len(self._row_order):
            pool = self.get_pool(len(selected_rows))
            selected_mask = pool.compute_selected_mask(selected_rows)
            eligible_mask = pool.compute_eligible_mask(candidate_mask) & ~selected_mask
            if eligible_mask.any():
                count = min(k, int(eligible_mask.sum()))
                point_indices = pool.solver.select_points(count, selected_mask, eligible_mask)
                selection = pool.representative_rows[point_indices].tolist()
        while len(selection) < k:
            selection += self._select_farthest_rows(
                k - len(selection), selected_rows, selection, candidate_mask
            )
        return selection

    def _select_farthest_rows(
        self, k: int, selected_rows: Ints, batch_rows: list[int], candidate_mask: Mask
    ) -> list[int]:
        """Return up to k more rows by farthest-first traversal, once the pool is exhausted."""
        rng = np.random.default_rng([self._seed, len(selected_rows)])
        rows = rng.permutation(np.setdiff1d(np.flatnonzero(candidate_mask), batch_rows))
        rows = rows[: self._pool_size]
        points = read_float64_rows(self._features, rows)
        norms = compute_squared_norms(points)

        def compute_squared_distances(target_rows: Ints) -> Floats:
            if len(target_rows) == 0:
                return np.full(len(rows), np.inf)
            sample_rows = rng.permutation(np.sort(target_rows))[: self._pool_size]
            sample = read_float64_rows(self._features, sample_rows)
            return query_nearest_neighbours(points, sample, 1)[1][:, 0] ** 2

        batch_distances = compute_squared_distances(np.array(batch_rows, np.intp))
        selected_distances = compute_squared_distances(selected_rows)
        # When only duplicates of selected rows remain, this offset spreads the batch over images.
        selected_distances += _ROUNDING_TOLERANCE * (points.var(axis=0).sum() or 1)
        indices: list[int] = []
        for _ in range(min(k, len(rows))):
            index = int(np.minimum(batch_distances, selected_distances).argmax())
            squared_distances = norms - 2 * (points @ points[index]) + norms[index]
            batch_distances = np.minimum(batch_distances, squared_distances.clip(0))
            batch_distances[index] = -1
            indices.append(index)
        return rows[indices].tolist()
