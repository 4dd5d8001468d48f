"""t-SNE for a few thousand points, in short NumPy steps so that it can be cancelled."""

import numpy as np

from llr_labeler.arrays import Floats, Ints
from llr_labeler.learning.graph import build_sparse_matrix
from llr_labeler.learning.numerics import compute_squared_norms
from llr_labeler.progress import ProgressCallback

_STEP_COUNT = 400
_EARLY_STEP_COUNT = 100
_EARLY_EXAGGERATION = 12.0
_BLOCK_SIZE = 64


def compute_tsne(points: Floats, neighbours: Ints, progress: ProgressCallback) -> Floats:
    """Return positions (n, 2) that keep each of two or more points near its `neighbours`."""
    point_count, neighbour_count = neighbours.shape
    rank_weights = np.tile(1 / (2 + np.arange(neighbour_count)), (point_count, 1))
    affinity = build_sparse_matrix(neighbours, rank_weights, point_count)
    affinity = ((affinity + affinity.T) / (2 * affinity.sum())).astype(np.float32)
    sources, targets = np.repeat(np.arange(point_count), np.diff(affinity.indptr)), affinity.indices
    edge_weights = affinity.copy()

    positions = _initialise_positions(points)
    velocity, gains = np.zeros_like(positions), np.ones_like(positions)
    for step in range(_STEP_COUNT):
        progress("Drawing the map", step, _STEP_COUNT)
        is_early = step < _EARLY_STEP_COUNT
        exaggeration, momentum = (_EARLY_EXAGGERATION, 0.5) if is_early else (1.0, 0.8)
        offsets = positions.take(sources, axis=0) - positions.take(targets, axis=0)
        edge_weights.data = affinity.data / (1 + compute_squared_norms(offsets))
        attraction = edge_weights.sum(axis=1)[:, None] * positions - edge_weights @ positions
        gradient = exaggeration * attraction - _compute_repulsion(positions)
        gains = np.where(gradient * velocity < 0, gains + 0.2, gains * 0.8).clip(0.01)
        velocity = momentum * velocity - point_count / exaggeration * gains * gradient
        positions = positions + velocity.clip(-5, 5)
        positions -= positions.mean(axis=0)
    return positions


def _initialise_positions(points: Floats) -> Floats:
    """Use PCA, which sets the global structure, plus noise, which separates degenerate points."""
    centred = points - points.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, [-1, -min(2, points.shape[1])]]
    coordinates = centred @ axes
    noise = np.random.default_rng(0).normal(0, 0.01, coordinates.shape)
    return (1e-2 * (coordinates / (coordinates.std() or 1) + noise)).astype(np.float32)


def _compute_repulsion(positions: Floats) -> Floats:
    """Sum exactly over all pairs: both 1 + distance^2 and the sums over it are matrix products."""
    norms = compute_squared_norms(positions)
    ones = np.ones_like(norms)
    left_factor = np.column_stack([-2 * positions, 1 + norms, ones])
    right_factor = np.column_stack([positions, ones, norms])
    right_transposed = np.ascontiguousarray(right_factor.T)
    sums = np.empty_like(right_factor)
    for start in range(0, len(positions), _BLOCK_SIZE):
        kernel = left_factor[start : start + _BLOCK_SIZE] @ right_transposed
        np.fill_diagonal(kernel[:, start:], np.inf)
        np.reciprocal(np.square(kernel, out=kernel), out=kernel)
        sums[start : start + _BLOCK_SIZE] = kernel @ right_factor
    normaliser = float((sums * left_factor).sum(dtype=np.float64))
    return (sums[:, 2:3] * positions - sums[:, :2]) / normaliser
