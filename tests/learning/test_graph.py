import numpy as np
import pytest
from scipy.spatial.distance import cdist

from llr_labeler.learning.graph import (
    compute_llr_weights,
    deduplicate_points,
    find_nearest_neighbours,
    query_nearest_neighbours,
)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_neighbours_match_brute_force_far_from_origin(dtype):
    points = (np.random.default_rng(0).normal(size=(1500, 6)) + 500).astype(dtype)
    indices, distances = find_nearest_neighbours(points, 5)
    expected = cdist(points, points)
    np.fill_diagonal(expected, np.inf)
    assert np.allclose(distances, np.sort(expected)[:, :5], atol=1e-4)
    assert np.allclose(distances, np.take_along_axis(expected, indices, 1), atol=1e-4)


def test_neighbours_include_duplicates_and_exclude_self():
    indices, distances = find_nearest_neighbours(np.ones((4, 3)), 10)
    assert [sorted(row) for row in indices.tolist()] == [[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]]
    assert not distances.any()


def test_query_returns_nearest_point():
    rng = np.random.default_rng(0)
    queries, points = rng.normal(size=(30, 4)), rng.normal(size=(50, 4))
    assert np.array_equal(
        query_nearest_neighbours(queries, points, 1)[0][:, 0], cdist(queries, points).argmin(1)
    )


@pytest.mark.parametrize("point_count", [0, 1, 2])
def test_supports_tiny_inputs(point_count):
    points = np.eye(3)[:point_count]
    neighbours, _ = find_nearest_neighbours(points, 10)
    assert neighbours.shape == (point_count, max(point_count - 1, 0))
    assert compute_llr_weights(points, neighbours, 0.01).shape == (point_count, point_count)
    assert deduplicate_points(points)[1].tolist() == list(range(point_count))


def test_weights_sum_to_one_and_reconstruct_planar_points():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(200, 2)) @ rng.normal(size=(2, 7))
    weights = compute_llr_weights(points, find_nearest_neighbours(points, 8)[0], 1e-9)
    assert np.allclose(weights.sum(axis=1), 1)
    assert np.allclose(weights @ points, points, atol=1e-4)


def test_duplicates_map_to_first_occurrence():
    rng = np.random.default_rng(0)
    originals = rng.normal(size=(400, 16)).astype(np.float32)
    points = np.tile(originals, (4, 1)) + rng.normal(0, 1e-3, (1600, 16)).astype(np.float32)
    representatives, groups = deduplicate_points(points)
    assert representatives.tolist() == list(range(400))
    assert groups.tolist() == list(range(400)) * 4
    assert deduplicate_points(np.full((50, 3), 0.1))[0].tolist() == [0]


def test_duplicate_groups_do_not_chain():
    line = np.linspace(0, 1, 1000)[:, None]
    representatives, groups = deduplicate_points(line, tolerance=0.02)
    assert len(representatives) < 500
    assert np.abs(line - line[representatives[groups]]).max() <= 0.02 * line.std()
