"""k-medoids on the shortest paths of a graph: greedy initialisation, then swaps."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from llr_labeler.arrays import Floats, Ints, Mask, iterate_batches
from llr_labeler.learning.numerics import find_first_maximum, iterate_chunks

_DIJKSTRA_BATCH_SIZE = 32
_SWAP_BATCH_SIZE = 64
_MAX_SWEEPS = 10
# Swaps stop at a local optimum, so a small graph is also solved from random initialisations.
_RESTART_ELEMENT_BUDGET = 200_000
_MAX_RESTARTS = 16


class MedoidSolver:
    """Minimises the sum over vertices of `weights` times the distance to the nearest medoid."""

    def __init__(self, graph: sparse.csr_array, weights: Floats | None = None, seed: int = 0):
        vertex_count = graph.shape[0]
        self._seed = seed
        self._costs = np.empty((vertex_count, vertex_count))
        for sources in iterate_batches(np.arange(vertex_count), _DIJKSTRA_BATCH_SIZE):
            self._costs[sources] = csgraph.dijkstra(graph, directed=False, indices=sources)
        weights = np.ones(vertex_count) if weights is None else weights
        reachable_mask = np.isfinite(self._costs)
        # One unreachable vertex costs more than all reachable ones together.
        diameter = self._costs.max(where=reachable_mask, initial=0) or 1
        unreachable_distance = (weights.sum() + 1) * diameter
        self._costs[~reachable_mask] = unreachable_distance
        self._costs *= weights
        self._unreachable_costs = unreachable_distance * weights
        self._tolerance = 1e-13 * unreachable_distance

    def select_points(self, k: int, selected_mask: Mask, candidate_mask: Mask) -> list[int]:
        base_costs = np.minimum(
            self._unreachable_costs, self._costs[selected_mask].min(axis=0, initial=np.inf)
        )
        candidates = np.flatnonzero(candidate_mask)
        costs = np.minimum(self._costs[candidates], base_costs)
        rng = np.random.default_rng(self._seed)
        restart_count = min(_MAX_RESTARTS, _RESTART_ELEMENT_BUDGET // costs.size)
        initial_sets = [_select_greedy_medoids(costs, base_costs, k)]
        initial_sets += [rng.permutation(len(candidates))[:k] for _ in range(restart_count)]
        solutions = [self._swap_medoids(costs, base_costs, medoids) for medoids in initial_sets]
        medoids = np.sort(min(solutions, key=lambda solution: costs[solution].min(axis=0).sum()))
        return candidates[medoids[_select_greedy_medoids(costs[medoids], base_costs, k)]].tolist()

    def _swap_medoids(self, costs: Floats, base_costs: Floats, medoids: Ints) -> Ints:
        """Replace one medoid by another vertex for as long as that lowers the cost."""
        membership, nearest_costs, second_costs = _assign_vertices(costs[medoids], base_costs)
        for _ in range(_MAX_SWEEPS):
            previous_medoids = medoids.copy()
            for start in range(0, len(costs), _SWAP_BATCH_SIZE):
                block = costs[start : start + _SWAP_BATCH_SIZE]
                insertion_costs = np.minimum(block, nearest_costs)
                deltas = membership @ (np.minimum(block, second_costs) - insertion_costs).T
                deltas += (insertion_costs - nearest_costs).sum(axis=1)
                medoid_index, offset = np.unravel_index(deltas.argmin(), deltas.shape)
                if deltas[medoid_index, offset] < -self._tolerance:
                    medoids[medoid_index] = start + offset
                    membership, nearest_costs, second_costs = _assign_vertices(
                        costs[medoids], base_costs
                    )
            if np.array_equal(previous_medoids, medoids):
                break
        return medoids


def _assign_vertices(costs: Floats, base_costs: Floats) -> tuple[sparse.csr_array, Floats, Floats]:
    """Return each vertex's medoid (as a 0/1 matrix), its cost, and the cost without that medoid."""
    vertices = np.arange(len(base_costs))
    nearest = costs.argmin(axis=0)
    nearest_costs = costs[nearest, vertices]
    costs[nearest, vertices] = base_costs
    membership = sparse.csr_array((np.ones(len(vertices)), (nearest, vertices)), shape=costs.shape)
    return membership, nearest_costs, costs.min(axis=0)


def _select_greedy_medoids(costs: Floats, base_costs: Floats, k: int) -> Ints:
    current_costs, candidate_mask = base_costs, np.ones(len(costs), bool)
    total_costs = costs.sum(axis=1)
    medoids = np.empty(k, np.intp)
    for step in range(k):
        medoid = medoids[step] = find_first_maximum(-total_costs, candidate_mask)
        candidate_mask[medoid] = False
        improved_vertices = np.flatnonzero(costs[medoid] < current_costs)
        for chunk in iterate_chunks(len(costs), len(improved_vertices)):
            block = costs[chunk, improved_vertices]
            reductions = np.minimum(block, current_costs[improved_vertices])
            reductions -= np.minimum(block, costs[medoid, improved_vertices])
            total_costs[chunk] -= reductions.sum(axis=1)
        current_costs = np.minimum(current_costs, costs[medoid])
    return medoids
