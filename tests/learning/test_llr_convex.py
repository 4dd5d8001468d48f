import cvxpy as cp
import numpy as np
import pytest

from llr_labeler.learning.solvers.llr_convex import ConvexSolver, Relaxation


def compute_optima(points, selected_mask, alpha_fraction, mu):
    """Return the objective (30) at the lambdas of `Relaxation`, and the optimum from cvxpy."""
    m, d = points.shape
    system = ConvexSolver(points, 5, mu, 1e-2)
    mu_m = system.mu_m.toarray()
    target = mu_m @ points
    inverse = system.compute_inverse(selected_mask)
    problem = Relaxation(inverse, system.compute_residual(inverse, selected_mask), ~selected_mask)
    alpha = alpha_fraction * problem.negative_gradient[~selected_mask].max()
    solution = problem.solve_lambdas(alpha, np.zeros(m))
    assert np.count_nonzero(solution) > 1

    def compute_h(diagonal):
        return mu_m @ mu_m + mu_m @ diagonal + diagonal @ mu_m + diagonal

    value = np.trace(
        target.T @ np.linalg.solve(compute_h(np.diag(solution + selected_mask)), target)
    )

    # Only the scale is changed for the SDP solver: the block h is multiplied by H on both sides.
    scales = 1 / np.sum(inverse**2, axis=1)
    scaled_lambdas, bound = cp.Variable(m, nonneg=True), cp.Variable((d, d), symmetric=True)
    lambdas = cp.multiply(scales * ~selected_mask, scaled_lambdas)
    off_diagonal = inverse @ target
    block = cp.bmat(
        [
            [inverse @ compute_h(cp.diag(lambdas + selected_mask)) @ inverse, off_diagonal],
            [off_diagonal.T, bound],
        ]
    )
    objective = cp.trace(bound) + alpha * cp.sum(lambdas)
    sdp = cp.Problem(
        cp.Minimize(objective), [(block + block.T) / 2 >> 0, scaled_lambdas[selected_mask] == 0]
    )
    return value + alpha * solution.sum(), sdp.solve(solver=cp.CLARABEL)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("alpha_fraction", "mu", "selected_count"), [(0.03, 0.01, 1), (0.003, 0.01, 4), (0.01, 1, 1)]
)
def test_relaxation_reaches_semidefinite_optimum(seed, alpha_fraction, mu, selected_count):
    points = np.random.default_rng(seed).normal(size=(22, 4))
    objective, optimum = compute_optima(points, np.arange(22) < selected_count, alpha_fraction, mu)
    assert objective == pytest.approx(optimum, rel=1e-4)
