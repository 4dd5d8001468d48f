import numpy as np
import pytest

from llr_labeler.learning.analysis import similarity
from llr_labeler.learning.analysis.similarity import find_duplicate_groups, find_similar_rows
from llr_labeler.learning.feature_space import FeatureSpace
from tests.learning.helpers import create_space


def test_similar_rows_are_ranked_by_dot_product():
    space = FeatureSpace(np.random.default_rng(0).normal(size=(9000, 8)), np.arange(1, 9000, 2))
    ranked_rows = space.rows[
        np.argsort(-space.project_rows(space.rows) @ space.project_rows(np.array([7]))[0])
    ]
    assert ranked_rows[0] == 7
    assert find_similar_rows(space, 7, 20).tolist() == ranked_rows[1:21].tolist()
    assert len(find_similar_rows(create_space(np.ones((1, 3))), 0, 20)) == 0


@pytest.mark.parametrize("bucket_size", [2048, 256])
def test_finds_exactly_the_inserted_duplicates(bucket_size, monkeypatch):
    monkeypatch.setattr(similarity, "MAX_BUCKET_SIZE", bucket_size)
    rng = np.random.default_rng(0)
    image_ids = rng.permutation(np.concatenate([np.arange(1500), rng.integers(100, size=300)]))
    features = rng.normal(size=(1500, 32))[image_ids] + rng.normal(0, 0.03, (1800, 32))
    groups = find_duplicate_groups(
        create_space(features),
        lambda first_rows, second_rows: image_ids[first_rows] == image_ids[second_rows],
    )
    expected = [
        np.flatnonzero(image_ids == image_id)
        for image_id in np.flatnonzero(np.bincount(image_ids) > 1)
    ]
    assert sorted(map(tuple, groups)) == sorted(map(tuple, expected))
    assert [len(group) for group in groups] == sorted(map(len, groups), reverse=True)


def test_gradual_sequence_does_not_chain_into_one_group():
    angles = np.linspace(0, 3, 300)
    space = create_space(np.column_stack([np.cos(angles), np.sin(angles)]))
    groups = find_duplicate_groups(
        space, lambda first_rows, second_rows: np.abs(first_rows - second_rows) <= 5
    )
    assert sum(map(len, groups)) > 270
    assert max(np.ptp(group) for group in groups) <= 5


def test_identical_images_need_linear_number_of_comparisons():
    batch_sizes = []

    def compare_images(first_rows, second_rows):
        batch_sizes.append(len(first_rows))
        return np.ones(len(first_rows), bool)

    (group,) = find_duplicate_groups(create_space(np.ones((10_000, 8))), compare_images)
    assert len(group) == 10_000
    assert sum(batch_sizes) < 30_000


def test_false_candidate_does_not_split_duplicates():
    image_ids = np.array([0, 1, 1, 2])
    features = np.array([[1.0, 0], [1, 0], [1, 0], [0, 1]])
    groups = find_duplicate_groups(
        create_space(features),
        lambda first_rows, second_rows: image_ids[first_rows] == image_ids[second_rows],
    )
    assert [group.tolist() for group in groups] == [[1, 2]]


@pytest.mark.parametrize("row_count", [0, 1, 2, 5])
def test_all_near_duplicates_form_one_group(row_count):
    features = 1 + np.random.default_rng(0).normal(0, 1e-3, (row_count, 8))
    groups = find_duplicate_groups(
        create_space(features), lambda first_rows, second_rows: np.ones(len(first_rows), bool)
    )
    assert [len(group) for group in groups] == [row_count] * (row_count > 1)
