import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.projection import AXIS_COUNT


def project_features(features):
    rows = np.arange(len(features))
    return FeatureSpace(features, rows).project_rows(rows)


@pytest.mark.parametrize("shape", [(1, 5), (2, 1), (50, 3), (40, 5000)])
def test_points_have_unit_length_and_bounded_dimensions(shape):
    points = project_features(np.random.default_rng(0).normal(size=shape))
    assert points.dtype == np.float32
    assert points.shape[1] <= AXIS_COUNT + 1
    np.testing.assert_allclose(np.linalg.norm(points, axis=1), 1, atol=1e-5)


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e30, 0), (1, 1e9)])
def test_similarity_is_invariant_to_feature_scale_and_offset(scale, offset):
    features = np.random.default_rng(0).normal(size=(60, 10))
    expected, actual = project_features(features), project_features(features * scale + offset)
    np.testing.assert_allclose(actual @ actual.T, expected @ expected.T, atol=1e-3)


def test_collinear_points_remain_distinct():
    points = project_features(np.array([[1.0], [3], [-1], [-3]]))
    assert points[0] @ points[1] < 0.95


def test_projection_does_not_modify_features():
    features = np.random.default_rng(0).random((30, 4), np.float32)
    expected = features.copy()
    project_features(features)
    assert np.array_equal(features, expected)


def test_cached_factory_runs_once_across_threads():
    space, calls = FeatureSpace(np.zeros((1, 1)), np.arange(1)), []

    def create_value(space):
        calls.append(space)
        time.sleep(0.02)
        return object()

    with ThreadPoolExecutor(6) as executor:
        results = set(executor.map(space.get_cached, [create_value] * 6))
    assert len(calls) == len(results) == 1


def test_float16_conversion_is_exact():
    all_values = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    finite_values = np.random.default_rng(0).permutation(all_values[np.isfinite(all_values)])
    for values in (finite_values, finite_values[abs(finite_values) < 1e-4]):
        features = values[: len(values) // 8 * 8].reshape(-1, 8)
        assert np.array_equal(
            project_features(features), project_features(features.astype(np.float32))
        )
