"""Nearest-neighbour graphs, locally linear reconstruction weights and deduplication."""

import numpy as np
from scipy import sparse

from llr_labeler.arrays import Floats, Ints
from llr_labeler.learning.numerics import compute_squared_norms, iterate_chunks

# Two images closer than this fraction of a pool's spread are duplicates, or frames of one burst.
DUPLICATE_TOLERANCE = 0.02


def find_nearest_neighbours(points: Floats, neighbour_count: int) -> tuple[Ints, Floats]:
    """Return indices and distances, both (n, min(neighbour_count, n - 1)), nearest first.

    A point is excluded from its own neighbours by index, so an identical point still counts.
    """
    neighbour_count = max(0, min(neighbour_count, len(points) - 1))
    return _search_neighbours(points, points, neighbour_count, exclude_self=True)


def query_nearest_neighbours(
    queries: Floats, points: Floats, neighbour_count: int
) -> tuple[Ints, Floats]:
    """Return the same as `find_nearest_neighbours`, for `queries` that are not among `points`."""
    neighbour_count = min(neighbour_count, len(points))
    return _search_neighbours(queries, points, neighbour_count, exclude_self=False)


def _search_neighbours(
    queries: Floats, points: Floats, neighbour_count: int, exclude_self: bool
) -> tuple[Ints, Floats]:
    dtype = np.result_type(points.dtype, np.float32)
    indices = np.empty((len(queries), neighbour_count), np.intp)
    distances = np.empty((len(queries), neighbour_count), dtype)
    if neighbour_count == 0:
        return indices, distances
    # Centring avoids cancellation in the expansion |a|^2 - 2 a.b + |b|^2.
    centre = points.mean(axis=0, dtype=dtype)
    points = points - centre
    half_squared_norms = compute_squared_norms(points) / 2
    for chunk in iterate_chunks(len(queries), len(points)):
        block = (queries[chunk] - centre).astype(dtype, copy=False)
        sort_keys = block @ points.T
        np.subtract(half_squared_norms, sort_keys, out=sort_keys)
        if exclude_self:
            np.fill_diagonal(sort_keys[:, chunk], np.inf)
        if neighbour_count == 1:
            nearest = sort_keys.argmin(axis=1)[:, None]
        else:
            nearest = np.argpartition(sort_keys, neighbour_count - 1, axis=1)[:, :neighbour_count]
        squared_distances = (
            2 * np.take_along_axis(sort_keys, nearest, 1) + compute_squared_norms(block)[:, None]
        )
        order = np.lexsort((nearest, squared_distances))
        indices[chunk] = np.take_along_axis(nearest, order, 1)
        distances[chunk] = np.sqrt(np.take_along_axis(squared_distances, order, 1).clip(0))
    return indices, distances


def build_sparse_matrix(
    column_indices: Ints, values: Floats, column_count: int
) -> sparse.csr_array:
    """Return the (n, column_count) matrix with `values` at `column_indices`, both (n, p)."""
    row_count, entries_per_row = column_indices.shape
    row_offsets = np.arange(row_count + 1) * entries_per_row
    return sparse.csr_array(
        (values.flatten(), column_indices.flatten(), row_offsets), shape=(row_count, column_count)
    )


def compute_llr_weights(points: Floats, neighbours: Ints, reg: float) -> sparse.csr_array:
    """Return W of equation (12), (n, n): row i sums to one and reconstructs point i.

    `reg` times its trace is added to the diagonal of each local Gram matrix.
    """
    n, p = neighbours.shape
    weights = np.empty((n, p))
    for chunk in iterate_chunks(n, p * points.shape[1]):
        offsets = points[neighbours[chunk]] - points[chunk, None]
        gram = (offsets @ offsets.transpose(0, 2, 1)).astype(np.float64)
        trace = np.einsum("nii->n", gram)
        gram /= np.where(trace > 0, trace, 1)[:, None, None]
        solution = np.linalg.solve(gram + reg * np.eye(p), np.ones((len(gram), p, 1)))[..., 0]
        weights[chunk] = solution / solution.sum(axis=1, keepdims=True)
    return build_sparse_matrix(neighbours, weights, n)


def deduplicate_points(points: Floats, tolerance: float = DUPLICATE_TOLERANCE) -> tuple[Ints, Ints]:
    """Return one representative per group of duplicates (ascending), and each point's group.

    A duplicate lies within `tolerance` times the points' spread (their median distance from the
    mean) of its representative, so groups never chain. `representatives[groups]` maps back.
    """
    point_count = len(points)
    representatives = np.arange(point_count)
    if point_count == 0:
        return representatives, representatives
    centred = points - points.mean(axis=0, dtype=np.result_type(points.dtype, np.float32))
    norms = compute_squared_norms(centred)
    # The second term is the rounding error of the distances below.
    squared_radii = tolerance**2 * np.median(norms) + 64 * np.finfo(norms.dtype).eps * norms
    representative_mask = np.ones(point_count, bool)
    for chunk in iterate_chunks(point_count, point_count):
        products = centred[chunk] @ centred[: chunk.stop].T
        products -= norms[: chunk.stop] / 2
        duplicate_mask = products >= ((norms - squared_radii)[chunk] / 2)[:, None]
        duplicate_mask[:, chunk] &= np.tri(len(duplicate_mask), k=-1, dtype=bool)
        for offset in np.flatnonzero(duplicate_mask.any(axis=1)):
            match_mask = duplicate_mask[offset] & representative_mask[: chunk.stop]
            if match_mask.any():
                representatives[chunk.start + offset] = match_mask.argmax()
                representative_mask[chunk.start + offset] = False
    groups = (np.cumsum(representative_mask) - 1)[representatives]
    return np.flatnonzero(representative_mask), groups
