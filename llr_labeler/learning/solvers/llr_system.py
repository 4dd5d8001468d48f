"""The linear system of locally linear reconstruction, shared by both solvers.

Equation numbers are those of Zhang et al., "Active Learning Based on Locally Linear
Reconstruction" (2011). H is (mu M + Lambda)^-1, and R is the residual X - Q.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from llr_labeler.arrays import Floats, Mask
from llr_labeler.learning.graph import compute_llr_weights, find_nearest_neighbours
from llr_labeler.learning.solvers.llr_seeds import ClosedComponents

# Only keeps the factorisation from failing where a component has no selected point. It shrinks Q
# to the mean of all points, so unlike the paper's ridge it leaves such a component's error high.
_RIDGE = 1e-12
# Updating an H with larger entries than this, times 1 / mu, would cancel too many digits.
_MAX_UPDATABLE_ENTRY = 1e7
_PANEL_WIDTH = 128


class LLRSystem:
    def __init__(self, points: Floats, n_neighbors: int, mu: float, reg: float) -> None:
        self.mu = mu
        self.mean = points.mean(axis=0)
        self.centred_points = points - self.mean
        neighbours, _ = find_nearest_neighbours(self.centred_points, n_neighbors)
        weights = compute_llr_weights(self.centred_points, neighbours, reg)
        residual_operator = sparse.eye_array(len(points)) - weights
        self.mu_m = mu * (residual_operator.T @ residual_operator)
        self.components = ClosedComponents(self.centred_points, neighbours)

    def compute_inverse(self, selected_mask: Mask) -> Floats:
        """Return H as a new array: a low-rank update of the anchors' H if few points differ."""
        changed_indices = np.flatnonzero(selected_mask != self.components.anchor_mask)
        is_low_rank = len(changed_indices) <= len(selected_mask) / 4
        if not is_low_rank or not self.components.are_all_covered(selected_mask):
            return self._invert_system(selected_mask)
        base_inverse = self._anchor_inverse
        if self.mu * base_inverse.diagonal().max() > _MAX_UPDATABLE_ENTRY:
            return self._invert_system(selected_mask)
        rows = base_inverse[changed_indices]
        signs = np.diag(np.where(selected_mask[changed_indices], 1.0, -1.0))
        correction = rows.T @ np.linalg.solve(signs + rows[:, changed_indices], rows)
        return np.subtract(base_inverse, correction, out=correction)

    def compute_residual(self, inverse: Floats, selected_mask: Mask) -> Floats:
        """Return X - Q, with Q from equation (16)."""
        return self.centred_points - inverse[:, selected_mask] @ self.centred_points[selected_mask]

    def reconstruct_points(self, selected_mask: Mask) -> Floats:
        residual = self.compute_residual(self.compute_inverse(selected_mask), selected_mask)
        return self.mean + self.centred_points - residual

    @cached_property
    def _anchor_inverse(self) -> Floats:
        return self._invert_system(self.components.anchor_mask)

    def _invert_system(self, selected_mask: Mask) -> Floats:
        # With NumPy, because SciPy's LAPACK calls hold the GIL for seconds at this size.
        diagonal = sparse.diags_array(selected_mask + _RIDGE * self.mu)
        factor = (self.mu_m + diagonal).toarray(order="C")
        _factorise_cholesky(factor)
        _invert_lower_triangular(factor)
        return factor.T @ factor


def _factorise_cholesky(matrix: Floats) -> None:
    """Compute the lower factor in place: NumPy's routine allocates two more matrices."""
    for start in range(0, len(matrix), _PANEL_WIDTH):
        stop = start + _PANEL_WIDTH
        panel = matrix[start:, start:stop]
        panel -= matrix[start:, :start] @ matrix[start:stop, :start].T
        panel[:_PANEL_WIDTH] = np.linalg.cholesky(panel[:_PANEL_WIDTH])
        panel[_PANEL_WIDTH:] = np.linalg.solve(panel[:_PANEL_WIDTH], panel[_PANEL_WIDTH:].T).T
        matrix[start:stop, stop:] = 0


def _invert_lower_triangular(matrix: Floats) -> None:
    """Invert in place, by recursive block inversion."""
    if len(matrix) // 2 < 64:
        matrix[:] = np.tril(np.linalg.inv(matrix))
        return
    head, tail = slice(len(matrix) // 2), slice(len(matrix) // 2, None)
    _invert_lower_triangular(matrix[head, head])
    _invert_lower_triangular(matrix[tail, tail])
    matrix[tail, head] = -matrix[tail, tail] @ (matrix[tail, head] @ matrix[head, head])
