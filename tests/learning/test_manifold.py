import numpy as np
import pytest

from llr_labeler.learning import manifold as manifold_module
from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.manifold import PoolInterpolation, get_unlabelled_pool
from llr_labeler.learning.numerics import compute_gaussian_kernel


@pytest.mark.parametrize("cache_size", [5, 1000])
def test_prior_matches_direct_interpolation_for_any_cache_state(monkeypatch, cache_size):
    monkeypatch.setattr(manifold_module, "POOL_SIZE", 60)
    monkeypatch.setattr(manifold_module, "_INTERPOLATION_CACHE_SIZE", cache_size)
    rng = np.random.default_rng(0)
    space = FeatureSpace(rng.normal(size=(150, 6)), np.arange(150))
    manifold = get_unlabelled_pool(space).get_manifold()
    for _ in range(4):
        rows = rng.choice(150, 50)
        points, pool_indices = space.project_rows(rows), manifold.find_point_indices(rows)
        weights = compute_gaussian_kernel(points, manifold.points) @ manifold.kernel_inverse
        weights[pool_indices >= 0] = np.eye(60)[pool_indices[pool_indices >= 0]]
        interpolation = PoolInterpolation(manifold, points, rows)
        np.testing.assert_allclose(
            interpolation.compute_cross_prior(), weights @ manifold.prior, atol=1e-3
        )
        np.testing.assert_allclose(
            interpolation.compute_prior(), weights @ manifold.prior @ weights.T, atol=1e-3
        )
        assert len(manifold._interpolation_cache) <= cache_size
