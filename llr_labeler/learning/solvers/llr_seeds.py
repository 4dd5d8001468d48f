"""The components of a neighbour graph in which LLRActive needs a seed point."""

import numpy as np
from scipy.sparse import csgraph

from llr_labeler.arrays import Floats, Ints, Mask
from llr_labeler.learning.graph import build_sparse_matrix
from llr_labeler.learning.numerics import compute_squared_norms, find_first_maximum

NO_BASIN = -1


class ClosedComponents:
    """The strongly connected components with no outgoing edge; M has a null direction for each.

    A component's basin adds the points that reach no other closed component. Selecting one point
    of the basin removes the null direction. Its anchor is the point nearest its mean.
    """

    def __init__(self, points: Floats, neighbours: Ints) -> None:
        self._points = points
        self._basins = _find_basins(neighbours)
        self._basin_count = int(self._basins.max()) + 1
        self._centre_distances = np.zeros(len(points))
        self.anchor_mask = np.zeros(len(points), bool)
        for basin in range(self._basin_count):
            basin_mask = self._basins == basin
            offsets = points[basin_mask] - points[basin_mask].mean(axis=0)
            self._centre_distances[basin_mask] = compute_squared_norms(offsets)
            self.anchor_mask[find_first_maximum(-self._centre_distances, basin_mask)] = True

    def are_all_covered(self, selected_mask: Mask) -> bool:
        return len(self._find_uncovered_basins(selected_mask)) == 0

    def select_seeds(self, k: int, selected_mask: Mask, candidate_mask: Mask) -> list[int]:
        """Return up to k central points, one per uncovered basin, in greedy k-means order."""
        basin_masks = (
            candidate_mask & (self._basins == basin)
            for basin in self._find_uncovered_basins(selected_mask)
        )
        seeds = [
            find_first_maximum(-self._centre_distances, mask) for mask in basin_masks if mask.any()
        ]
        if len(seeds) < 2:
            return seeds[:k]
        norms = compute_squared_norms(self._points)

        def compute_squared_distances(sources: Mask | list[int]) -> Floats:
            return norms[sources, None] - 2 * self._points[sources] @ self._points.T + norms

        seed_distances = compute_squared_distances(seeds)
        nearest_distances = compute_squared_distances(selected_mask).min(axis=0, initial=np.inf)
        remaining_mask = np.ones(len(seeds), bool)
        ordered_seeds = []
        for _ in range(min(k, len(seeds))):
            costs = np.minimum(seed_distances, nearest_distances).sum(axis=1)
            index = find_first_maximum(-costs, remaining_mask)
            nearest_distances = np.minimum(nearest_distances, seed_distances[index])
            remaining_mask[index] = False
            ordered_seeds.append(seeds[index])
        return ordered_seeds

    def add_anchors(self, selected_mask: Mask) -> Mask:
        """Return `selected_mask` plus the anchors of basins left uncovered by exclusions."""
        uncovered_mask = np.isin(self._basins, self._find_uncovered_basins(selected_mask))
        return selected_mask | (self.anchor_mask & uncovered_mask)

    def _find_uncovered_basins(self, selected_mask: Mask) -> Ints:
        return np.setdiff1d(np.arange(self._basin_count), self._basins[selected_mask])


def _find_basins(neighbours: Ints) -> Ints:
    """Return the closed component (from 0) that each point reaches; NO_BASIN if several."""
    point_count = len(neighbours)
    graph = build_sparse_matrix(neighbours, np.ones(neighbours.shape), point_count)
    _, components = csgraph.connected_components(graph, connection="strong")
    has_outgoing_edge = (components[neighbours] != components[:, None]).any(axis=1)
    reversed_graph = graph.T.tocsr()
    basins, reachable_counts = np.zeros(point_count, np.intp), np.zeros(point_count, np.intp)
    for basin, component in enumerate(np.setdiff1d(components, components[has_outgoing_edge])):
        start = np.argmax(components == component)
        ancestors = csgraph.breadth_first_order(reversed_graph, start, return_predecessors=False)
        basins[ancestors] = basin
        reachable_counts[ancestors] += 1
    return np.where(reachable_counts == 1, basins, NO_BASIN)
