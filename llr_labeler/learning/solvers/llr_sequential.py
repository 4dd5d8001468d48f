"""Table 1 of Zhang et al., at a cost of m^2 + m d per selected point instead of m^3."""

import numpy as np

from llr_labeler.arrays import Floats, Mask
from llr_labeler.learning.numerics import compute_squared_norms, find_first_maximum, iterate_chunks
from llr_labeler.learning.solvers.llr_system import LLRSystem

# Rank-one updates of H are buffered, and applied early if diag(H^2) falls to this fraction.
_UPDATE_BUFFER_SIZE = 256
_CANCELLATION_THRESHOLD = 1e-6

# A region gets a late seed when it has this many points, and selecting the seed would remove this
# many times as much variance from Q as selecting the minimiser of equation (20).
_MIN_REGION_SIZE = 50
_MIN_VARIANCE_RATIO = 100


class SequentialSolver(LLRSystem):
    def select_points(self, k: int, selected_mask: Mask, candidate_mask: Mask) -> list[int]:
        selected_mask, candidate_mask = selected_mask.copy(), candidate_mask.copy()
        selection = self.components.select_seeds(k, selected_mask, candidate_mask)
        if len(selection) == k:
            return selection
        selected_mask[selection], candidate_mask[selection] = True, False
        selected_mask = self.components.add_anchors(selected_mask)
        inverse = self.compute_inverse(selected_mask)
        state = _GreedyState(inverse, self.compute_residual(inverse, selected_mask))
        while True:
            point = state.find_next_point(candidate_mask, int(selected_mask.sum()))
            selection.append(point)
            if len(selection) == k:
                return selection
            selected_mask[point], candidate_mask[point] = True, False
            state.add_point(point)


class _GreedyState:
    """H, R, H R and the diagonals of H and H^2, updated as points are selected."""

    def __init__(self, inverse: Floats, residual: Floats) -> None:
        self._inverse, self._residual = inverse, residual
        # H is _inverse - U^T U, where U is the first _update_count rows of this buffer.
        self._updates = np.empty((_UPDATE_BUFFER_SIZE, len(inverse)))
        self._recompute_products()

    def find_next_point(self, candidate_mask: Mask, selected_count: int) -> int:
        """Return the minimiser of equation (20), or a late seed for an uncovered region.

        A weakly connected region can be reconstructed near its own mean by chance. Selecting one
        of its points would then raise the error, so (20) never does, however large the region.
        """
        gains = self._compute_gains()
        best_point = find_first_maximum(gains, candidate_mask)
        variance_reductions = self._h2_diagonal / (1 + self._h_diagonal)
        seed = find_first_maximum(variance_reductions, candidate_mask)
        min_reduction = _MIN_VARIANCE_RATIO * variance_reductions[best_point]
        if gains[seed] >= 0 or variance_reductions[seed] < min_reduction:
            return best_point
        # The region is the points at which the seed explains half of the variance H_jj.
        column = self._compute_column(seed)
        region_mask = candidate_mask & (column**2 >= column[seed] * self._h_diagonal / 2)
        min_size = max(_MIN_REGION_SIZE, len(candidate_mask) / selected_count)
        return seed if np.count_nonzero(region_mask) >= min_size else best_point

    def add_point(self, point: int) -> None:
        """Apply H -= u u^T, where u = H_i / sqrt(1 + H_ii) for the selected point i."""
        updates = self._updates[: self._update_count]
        column = self._compute_column(point)
        scale = np.sqrt(1 + column[point])
        u, error = column / scale, self._residual[point] / scale
        h_u = self._inverse @ u - (updates @ u) @ updates - u * (u @ u)
        self._h_residual -= np.stack([h_u, u], 1) @ np.stack([error, u @ self._residual])
        self._residual -= np.outer(u, error)
        self._h2_diagonal -= u * (2 * h_u + u * (u @ u))
        self._h_diagonal -= u**2
        self._updates[self._update_count] = u
        self._update_count += 1
        has_cancelled = (self._h2_diagonal < self._min_h2_diagonal).any()
        if self._update_count == _UPDATE_BUFFER_SIZE or has_cancelled:
            updates = self._updates[: self._update_count]
            for chunk in iterate_chunks(*self._inverse.shape):
                self._inverse[chunk] -= updates[:, chunk].T @ updates
            self._recompute_products()

    def _compute_gains(self) -> Floats:
        """Return the reduction of the error (18) from selecting each point."""
        scale = 1 + self._h_diagonal
        cross_terms = np.einsum("ij,ij->i", self._h_residual, self._residual)
        squared_errors = compute_squared_norms(self._residual)
        return (2 * cross_terms - self._h2_diagonal * squared_errors / scale) / scale

    def _compute_column(self, point: int) -> Floats:
        updates = self._updates[: self._update_count]
        return self._inverse[point] - updates[:, point] @ updates

    def _recompute_products(self) -> None:
        self._update_count = 0
        self._h_residual = self._inverse @ self._residual
        self._h_diagonal = self._inverse.diagonal().copy()
        self._h2_diagonal = compute_squared_norms(self._inverse)
        self._min_h2_diagonal = _CANCELLATION_THRESHOLD * self._h2_diagonal
