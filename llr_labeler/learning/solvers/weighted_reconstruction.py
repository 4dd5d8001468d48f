"""LLR's reconstruction error under a proper prior, weighted by point, with incremental updates."""

import numpy as np

from llr_labeler.arrays import Floats
from llr_labeler.learning.numerics import compute_squared_norms, invert_positive_definite

NOISE_VARIANCE = 0.1
# The weight of the coordinates' error. The remainder goes to the expected error of a function
# drawn from the prior, which models the classes.
COORDINATE_WEIGHT = 0.2


class WeightedReconstruction:
    """Reconstructs the first len(weights) points from the others, which are already selected.

    With H the prior conditioned on the selected points and R the residuals of the coordinates, the
    coordinates' error is sum_j w_j |R_j|^2, a weighted equation (18), and the classes' error is
    sum_j w_j H_jj. Selecting a point is a rank-one update of H and R.
    """

    def __init__(self, prior: Floats, coordinates: Floats, weights: Floats) -> None:
        size = len(weights)
        cross_prior = prior[:size, size:]
        noise = NOISE_VARIANCE * np.eye(len(prior) - size)
        inverse = invert_positive_definite(prior[size:, size:] + noise)
        coefficients = cross_prior @ inverse.astype(prior.dtype)
        self._weights = weights / weights.sum()
        # H is _initial_h - U^T U, where U is _updates.
        self._initial_h = prior[:size, :size] - coefficients @ cross_prior.T
        self._updates = np.zeros((0, size), prior.dtype)
        self._variances = self._initial_h.diagonal().copy()
        self._residuals = coordinates[:size] - coefficients @ coordinates[size:]
        self._hwr = self._initial_h @ (self._weights[:, None] * self._residuals)  # H diag(w) R
        self._hwh_diagonal = np.square(self._initial_h) @ self._weights  # of H diag(w) H

    def compute_gains(self) -> Floats:
        """Return the fraction of the current error that selecting each point would remove."""
        divisors = NOISE_VARIANCE + self._variances
        errors = compute_squared_norms(self._residuals)
        cross_terms = np.einsum("ij,ij->i", self._hwr, self._residuals)
        coordinate_gains = 2 * cross_terms / divisors - self._hwh_diagonal * errors / divisors**2
        coordinate_gains /= self._weights @ errors + 1e-12
        class_gains = self._hwh_diagonal / divisors / (self._weights @ self._variances)
        return COORDINATE_WEIGHT * coordinate_gains + (1 - COORDINATE_WEIGHT) * class_gains

    def add_point(self, point: int) -> None:
        """Apply H -= u u^T, where u = H_i / sqrt(NOISE_VARIANCE + H_ii) for the point i."""
        scale = np.sqrt(NOISE_VARIANCE + self._variances[point])
        u = (self._initial_h[point] - self._updates[:, point] @ self._updates) / scale
        w_u = self._weights * u
        h_w_u = self._initial_h @ w_u - (self._updates @ w_u) @ self._updates
        residual = self._residuals[point] / scale
        self._residuals -= np.outer(u, residual)
        self._hwr -= np.outer(h_w_u, residual) + np.outer(u, w_u @ self._residuals)
        self._hwh_diagonal += u * (u * (w_u @ u) - 2 * h_w_u)
        self._variances -= u**2
        self._updates = np.vstack([self._updates, u])
