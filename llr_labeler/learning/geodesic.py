"""Active learning on manifolds (Li, Liu and Cai, 2014)."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from llr_labeler.arrays import Floats, Ints
from llr_labeler.errors import LabelerError
from llr_labeler.learning.graph import build_sparse_matrix, find_nearest_neighbours
from llr_labeler.learning.solvers.landmarks import LandmarkSelector
from llr_labeler.learning.solvers.medoids import MedoidSolver
from llr_labeler.learning.solvers.working_pool import PoolSelector
from llr_labeler.learning.validation import validate_features, validate_integer, validate_selection

POOL_SIZE = 2000


class GeodesicActive:
    """Selects the points with the least mean shortest-path distance to all the others.

    Above 2,000 points, the solver runs on a random pool drawn with `seed`.
    """

    def __init__(self, n_neighbors: int = 10, seed: int = 0) -> None:
        self.n_neighbors = validate_integer("n_neighbors", n_neighbors, 1)
        self.seed = validate_integer("seed", seed, 0)
        self._fit_state: tuple[int, PoolSelector | LandmarkSelector] | None = None

    def fit(self, X: ArrayLike | sparse.sparray | sparse.spmatrix) -> Self:
        """Store dense features (n, d), or a sparse (n, n) graph.

        Each stored entry of a graph is the length of an undirected edge.
        """
        if sparse.issparse(X):
            graph = _validate_graph(X)
            self._fit_state = graph.shape[0], LandmarkSelector(graph, POOL_SIZE, self.seed)
        else:
            features = validate_features(X)
            selector = self.create_selector(features, np.arange(len(features)))
            self._fit_state = len(features), selector
        return self

    def create_selector(self, features: Floats, rows: Ints) -> PoolSelector:
        """Return a selector for unvalidated `features`, of which only `rows` need be extracted."""

        def create_solver(points: Floats) -> MedoidSolver:
            neighbours, distances = find_nearest_neighbours(points, self.n_neighbors)
            graph = build_sparse_matrix(neighbours, distances, len(points))
            return MedoidSolver(graph, seed=self.seed)

        return PoolSelector(features, rows, POOL_SIZE, self.seed, create_solver)

    def select(
        self, k: int, selected: Iterable[int] = (), exclude: Iterable[int] = ()
    ) -> list[int]:
        """Return k new indices by descending gain, or all candidates if there are fewer.

        Selection continues from `selected`. Points in `exclude` are covered but not selected.
        """
        if self._fit_state is None:
            raise LabelerError("Call fit before using GeodesicActive.")
        row_count, selector = self._fit_state
        return selector.select_rows(*validate_selection(k, selected, exclude, row_count))


def _validate_graph(matrix: sparse.sparray | sparse.spmatrix) -> sparse.csr_array:
    graph = sparse.csr_array(matrix, dtype=np.float64)
    if graph.ndim != 2 or graph.shape[0] != graph.shape[1]:
        raise LabelerError(f"A sparse X is read as a graph and must be square, not {graph.shape}.")
    if not (np.isfinite(graph.data) & (graph.data >= 0)).all():
        raise LabelerError("The edge lengths of a graph must be finite and non-negative.")
    return graph
