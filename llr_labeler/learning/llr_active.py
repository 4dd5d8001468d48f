"""Active learning based on locally linear reconstruction (Zhang et al., 2011)."""

from collections.abc import Iterable
from functools import partial
from pkgutil import resolve_name
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from llr_labeler.arrays import Floats, Ints
from llr_labeler.errors import LabelerError
from llr_labeler.learning.numerics import iterate_chunks, read_float64_rows
from llr_labeler.learning.solvers.llr_system import LLRSystem
from llr_labeler.learning.solvers.working_pool import PoolSelector
from llr_labeler.learning.validation import (
    validate_features,
    validate_integer,
    validate_positive_number,
    validate_rows,
    validate_selection,
)

# Each solver's import string, so that only the one in use is imported, and its pool size.
SOLVERS = {
    "sequential": ("llr_labeler.learning.solvers.llr_sequential:SequentialSolver", 4000),
    "convex": ("llr_labeler.learning.solvers.llr_convex:ConvexSolver", 1200),
}


class LLRActive:
    """Selects the points from which all the others are best reconstructed.

    `n_neighbors` and `mu` are the paper's p and mu. `reg` times its trace regularises each local
    Gram matrix of equation (12). `solver` is "sequential" (Table 1) or "convex" (Table 2). Above
    4,000 rows (1,200 for "convex"), the solver runs on a random pool drawn with `seed`.
    """

    def __init__(
        self,
        n_neighbors: int = 10,
        mu: float = 0.01,
        reg: float = 1e-2,
        solver: str = "sequential",
        seed: int = 0,
    ) -> None:
        if solver not in SOLVERS:
            raise LabelerError(f"solver must be 'sequential' or 'convex', not {solver!r}.")
        self.n_neighbors = validate_integer("n_neighbors", n_neighbors, 1)
        self.mu = validate_positive_number("mu", mu)
        self.reg = validate_positive_number("reg", reg)
        self.solver = solver
        self.seed = validate_integer("seed", seed, 0)
        self._fit_state: tuple[Floats, PoolSelector] | None = None

    def fit(self, X: ArrayLike) -> Self:
        """Store the points, (n, d). They are not copied, and may be memory-mapped."""
        features = validate_features(X)
        self._fit_state = features, self.create_selector(features, np.arange(len(features)))
        return self

    def create_selector(self, features: Floats, rows: Ints) -> PoolSelector:
        """Return a selector for unvalidated `features`, of which only `rows` need be extracted."""
        import_string, pool_size = SOLVERS[self.solver]
        create_solver = partial(
            resolve_name(import_string), n_neighbors=self.n_neighbors, mu=self.mu, reg=self.reg
        )
        return PoolSelector(features, rows, pool_size, self.seed, create_solver)

    def select(
        self, k: int, selected: Iterable[int] = (), exclude: Iterable[int] = ()
    ) -> list[int]:
        """Return k new row indices in order of selection, or all candidates if there are fewer.

        Selection continues from `selected`. Rows in `exclude` are reconstructed but not selected.
        """
        features, selector = self._get_fit_state()
        return selector.select_rows(*validate_selection(k, selected, exclude, len(features)))

    def reconstruct(self, selected: Iterable[int]) -> Floats:
        """Return Q of equation (16), (n, d). Points not connected to `selected` get the mean."""
        points, point_indices = self._reconstruct_points(selected)
        return points[point_indices]

    def reconstruction_error(self, selected: Iterable[int]) -> float:
        """Return |X - Q|^2, equation (18)."""
        features, _ = self._get_fit_state()
        points, point_indices = self._reconstruct_points(selected)
        residuals = (
            features[chunk] - points[point_indices[chunk]]
            for chunk in iterate_chunks(*features.shape)
        )
        return float(sum(np.square(residual).sum() for residual in residuals))

    def _reconstruct_points(self, selected: Iterable[int]) -> tuple[Floats, Ints]:
        """Return the reconstructed points, and each row's index into them."""
        features, selector = self._get_fit_state()
        selected_rows = validate_rows("selected", selected, len(features))
        if len(features) == 0:
            return read_float64_rows(features, selected_rows), selected_rows
        pool = selector.get_pool(len(selected_rows))
        system: LLRSystem = pool.solver
        points = system.reconstruct_points(pool.compute_selected_mask(selected_rows))
        point_indices = pool.find_nearest_points(np.arange(len(features)))
        # A selected row outside the pool is its own reconstruction.
        outside_rows = np.setdiff1d(selected_rows, pool.rows)
        point_indices[outside_rows] = len(points) + np.arange(len(outside_rows))
        return np.vstack([points, read_float64_rows(features, outside_rows)]), point_indices

    def _get_fit_state(self) -> tuple[Floats, PoolSelector]:
        if self._fit_state is None:
            raise LabelerError("Call fit before using LLRActive.")
        return self._fit_state
