"""k-medoids on a graph of any size, by contracting it onto a bounded set of landmarks."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from llr_labeler.arrays import Ints, Mask
from llr_labeler.learning.solvers.medoids import MedoidSolver


class LandmarkSelector:
    """Selects on the graph in which every vertex is merged into its nearest landmark."""

    def __init__(self, graph: sparse.csr_array, landmark_count: int, seed: int) -> None:
        self._graph, self._landmark_count, self._seed = graph, landmark_count, seed
        self._components = csgraph.connected_components(graph, directed=False)[1]
        self._random_order = order = np.random.default_rng(seed).permutation(graph.shape[0])
        component_sizes = np.bincount(self._components)[self._components]
        self._component_size_order = order[np.argsort(-component_sizes[order])]
        self._cached_contraction: tuple[Ints, Ints, MedoidSolver] | None = None

    def select_rows(self, k: int, selected_rows: Ints, candidate_mask: Mask) -> list[int]:
        candidate_mask = candidate_mask.copy()
        k = min(k, int(candidate_mask.sum()))
        selection: list[int] = []
        while len(selection) < k:
            selected_vertices = np.concatenate([selected_rows, np.array(selection, np.intp)])
            landmarks = self._choose_landmarks(
                selected_vertices, candidate_mask, k - len(selection)
            )
            if self._cached_contraction is None or not np.array_equal(
                self._cached_contraction[0], landmarks
            ):
                self._cached_contraction = landmarks, *self._contract_graph(landmarks)
            _, cells, solver = self._cached_contraction
            selected_mask = np.isin(np.arange(len(landmarks)), cells[selected_vertices])
            eligible_mask = candidate_mask[landmarks] & ~selected_mask
            if not eligible_mask.any():
                selected_mask[:], eligible_mask = False, candidate_mask[landmarks]
            batch_size = min(k - len(selection), int(eligible_mask.sum()))
            batch = landmarks[solver.select_points(batch_size, selected_mask, eligible_mask)]
            candidate_mask[batch] = False
            selection += batch.tolist()
        return selection

    def _choose_landmarks(self, selected_vertices: Ints, candidate_mask: Mask, k: int) -> Ints:
        """Return one vertex per uncovered component, then selected ones, then random candidates."""
        limit = self._landmark_count
        if len(candidate_mask) <= limit:
            return np.arange(len(candidate_mask))
        covered_mask = np.isin(self._components, self._components[selected_vertices])
        order = self._component_size_order
        uncovered = order[(candidate_mask & ~covered_mask)[order]]
        first_indices = np.sort(np.unique(self._components[uncovered], return_index=True)[1])
        representatives = uncovered[first_indices[: min(k, limit)]]
        candidates = self._random_order[candidate_mask[self._random_order]]
        candidates = candidates[~np.isin(candidates, representatives)]
        selected_sample = np.random.default_rng(self._seed).permutation(selected_vertices)
        selected_sample = selected_sample[: (limit - len(representatives)) // 2]
        return np.sort(np.concatenate([representatives, selected_sample, candidates])[:limit])

    def _contract_graph(self, landmarks: Ints) -> tuple[Ints, MedoidSolver]:
        """Return each vertex's landmark index (-1 if unreachable), and the contraction's solver."""
        landmark_count, edges = len(landmarks), self._graph.tocoo()
        if landmark_count == self._graph.shape[0]:
            return landmarks, MedoidSolver(self._graph, seed=self._seed)
        distances, _, sources = csgraph.dijkstra(
            self._graph, directed=False, indices=landmarks, min_only=True, return_predecessors=True
        )
        cells = np.where(sources < 0, -1, np.searchsorted(landmarks, sources))
        edge_lengths = np.full((landmark_count, landmark_count), np.inf)
        path_lengths = distances[edges.row] + edges.data + distances[edges.col]
        np.minimum.at(edge_lengths, (cells[edges.row], cells[edges.col]), path_lengths)
        contracted_graph = csgraph.csgraph_from_dense(edge_lengths, null_value=np.inf)
        weights = np.bincount(cells[cells >= 0], minlength=landmark_count).clip(1).astype(float)
        return cells, MedoidSolver(contracted_graph, weights, self._seed)
