"""Table 2 of Zhang et al.: the convex relaxation (28), without a semidefinite solver.

With the selected points fixed at lambda = 1, and D the diagonal of the other lambdas,
H h(lambda) H = I + D H + H D + H D H =: S, and mu^2 times the trace in (28) is tr(R^T S^-1 R).
S differs from I in only two directions for each positive lambda, so the problem is solved on a
small working set of points, which grows until no other point would lower the objective.
"""

import numpy as np
from scipy.optimize import minimize

from llr_labeler.arrays import Floats, Ints, Mask
from llr_labeler.learning.numerics import compute_squared_norms, find_first_maximum
from llr_labeler.learning.solvers.llr_system import LLRSystem

# Alpha is halved until as many lambdas are positive as points remain to select, up to this many.
_MAX_SUPPORT_SIZE = 32
_MAX_HALVINGS = 30
# The largest lambdas are often near ties in one region, so only one in this many is fixed at once.
_ROUNDING_DIVISOR = 8
_WORKING_SET_INCREMENT = 16
_MAX_PASSES = 30


class ConvexSolver(LLRSystem):
    def select_points(self, k: int, selected_mask: Mask, candidate_mask: Mask) -> list[int]:
        selected_mask, candidate_mask = selected_mask.copy(), candidate_mask.copy()
        selection = self.components.select_seeds(k, selected_mask, candidate_mask)
        selected_mask[selection], candidate_mask[selection] = True, False
        selected_mask = self.components.add_anchors(selected_mask)
        lambdas: Floats = np.zeros(len(selected_mask))
        alpha = np.inf
        while len(selection) < k:
            support_size = min(k - len(selection), _MAX_SUPPORT_SIZE)
            inverse = self.compute_inverse(selected_mask)
            residual = self.compute_residual(inverse, selected_mask)
            problem = Relaxation(inverse, residual, candidate_mask)
            alpha = min(alpha, np.abs(problem.negative_gradient[candidate_mask]).max() / 2)
            for _ in range(_MAX_HALVINGS if alpha > 0 else 0):
                lambdas = problem.solve_lambdas(alpha, lambdas)
                if np.count_nonzero(lambdas) >= support_size:
                    break
                alpha /= 2
            for _ in range(max(1, support_size // _ROUNDING_DIVISOR)):
                scores = lambdas if lambdas.any() else problem.negative_gradient
                point = find_first_maximum(scores, candidate_mask)
                selection.append(point)
                selected_mask[point], candidate_mask[point], lambdas[point] = True, False, 0
        return selection


class Relaxation:
    """Minimises tr(R^T S^-1 R) + alpha sum(lambda) over the lambdas of the candidates.

    `negative_gradient` is that of the trace at lambda = 0.
    """

    def __init__(self, inverse: Floats, residual: Floats, candidate_mask: Mask) -> None:
        self._inverse, self._residual, self._candidate_mask = inverse, residual, candidate_mask
        self._h_residual = inverse @ residual
        self.negative_gradient = _compute_negative_gradient(residual, self._h_residual)

    def solve_lambdas(
        self, alpha: float, initial_lambdas: Floats, tolerance: float = 1e-2
    ) -> Floats:
        """Iterate until no zero lambda has a negative gradient above alpha (1 + tolerance)."""
        lambdas, negative_gradient = initial_lambdas.copy(), self.negative_gradient
        if lambdas.any():
            working_set = np.flatnonzero(lambdas)
            negative_gradient = self._optimise_working_set(lambdas, working_set, alpha, tolerance)
        for _ in range(_MAX_PASSES):
            zero_mask = self._candidate_mask & (lambdas == 0)
            violators = np.flatnonzero(zero_mask & (negative_gradient > alpha * (1 + tolerance)))
            if len(violators) == 0:
                break
            violators = violators[np.argsort(-negative_gradient[violators], kind="stable")]
            working_set = np.union1d(np.flatnonzero(lambdas), violators[:_WORKING_SET_INCREMENT])
            negative_gradient = self._optimise_working_set(lambdas, working_set, alpha, tolerance)
        return lambdas

    def _optimise_working_set(
        self, lambdas: Floats, working_set: Ints, alpha: float, tolerance: float
    ) -> Floats:
        """Update `lambdas[working_set]` in place, and return every point's negative gradient."""
        columns = self._inverse[working_set].T
        unit_vectors = np.zeros_like(columns)
        unit_vectors[working_set, np.arange(len(working_set))] = 1
        basis, coordinates = np.linalg.qr(np.hstack([unit_vectors, columns]))
        # The working set's columns of I and of H, in the basis.
        e, h = np.hsplit(coordinates, 2)
        residual = basis.T @ self._residual
        gram = residual @ residual.T
        identity = np.eye(len(gram))
        # Lambdas span many orders of magnitude; log(1 + lambda |H_i|^2) is of order one.
        norms = compute_squared_norms(columns.T)
        objective_scale = alpha / norms.mean()

        def invert_s(values: Floats) -> Floats:
            asymmetric_term = ((e + h / 2) * values) @ h.T
            return np.linalg.inv(identity + asymmetric_term + asymmetric_term.T)

        def evaluate_objective(log_values: Floats) -> tuple[float, Floats]:
            values = np.expm1(log_values) / norms
            s_inverse = invert_s(values)
            weighted_gram = s_inverse @ gram
            negative_gradient = ((2 * e + h) * (weighted_gram @ (s_inverse @ h))).sum(axis=0)
            objective = weighted_gram.trace() - gram.trace() + alpha * values.sum()
            gradient = (alpha - negative_gradient) * (values + 1 / norms)
            return objective / objective_scale, gradient / objective_scale

        result = minimize(
            evaluate_objective,
            np.log1p(lambdas[working_set] * norms),
            jac=True,
            method="L-BFGS-B",
            bounds=np.stack([np.zeros_like(norms), np.log1p(norms)], axis=1),
            options={"gtol": tolerance, "ftol": tolerance**3, "maxiter": 200},
        )
        lambdas[working_set] = np.expm1(result.x) / norms
        delta = (invert_s(lambdas[working_set]) - identity) @ residual
        return _compute_negative_gradient(
            self._residual + basis @ delta, self._h_residual + (self._inverse @ basis) @ delta
        )


def _compute_negative_gradient(solution: Floats, h_solution: Floats) -> Floats:
    """Return minus the gradient of the trace, from S^-1 R and H S^-1 R."""
    return np.einsum("ij,ij->i", 2 * solution + h_solution, h_solution)
