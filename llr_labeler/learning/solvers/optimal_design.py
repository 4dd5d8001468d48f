"""Greedy optimal experimental design for ridge regression: the paper's two linear baselines."""

from functools import partial

import numpy as np

from llr_labeler.arrays import Floats, Mask
from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.numerics import compute_squared_norms, find_first_maximum
from llr_labeler.learning.solvers.working_pool import PoolSelector

POOL_SIZE = 4000
# Gamma of equation (8), as a fraction of the points' mean squared norm.
RIDGE = 1e-3


class DesignSolver:
    """With C = (Z^T Z + gamma I)^-1, minimises tr(X C X^T) if `transductive`, or else tr(C)."""

    def __init__(self, points: Floats, transductive: bool) -> None:
        # On the principal axes, X^T X is diagonal and no wider than the pool.
        if points.shape[1] > len(points):
            eigenvalues, axes = np.linalg.eigh(points @ points.T)
            self._points = axes * np.sqrt(eigenvalues.clip(0))
        else:
            eigenvalues, axes = np.linalg.eigh(points.T @ points)
            self._points = points @ axes
        self._weights = eigenvalues.clip(0) if transductive else np.ones(len(eigenvalues))
        self._gamma = RIDGE * (compute_squared_norms(points).mean() or 1)

    def select_points(self, k: int, selected_mask: Mask, candidate_mask: Mask) -> list[int]:
        points, candidate_mask = self._points, candidate_mask.copy()
        precision = points[selected_mask].T @ points[selected_mask]
        x_c = points @ np.linalg.inv(precision + self._gamma * np.eye(points.shape[1]))
        selection = []
        for _ in range(k):
            scale = 1 + np.einsum("ij,ij->i", x_c, points)
            point = find_first_maximum(x_c**2 @ self._weights / scale, candidate_mask)
            x_c -= np.outer(x_c @ points[point], x_c[point] / scale[point])
            candidate_mask[point] = False
            selection.append(point)
        return selection


def create_design_selector(space: FeatureSpace, transductive: bool) -> PoolSelector:
    create_solver = partial(DesignSolver, transductive=transductive)
    return PoolSelector(space.features, space.rows, POOL_SIZE, space.seed, create_solver)
