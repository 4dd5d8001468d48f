"""The contract of every registered strategy."""

import numpy as np
import pytest

from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.strategies import STRATEGIES, create_strategy
from tests.learning.helpers import create_context

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=STRATEGIES)
def name(request):
    return request.param


def create_blobs(row_count=90, seed=0):
    rng = np.random.default_rng(seed)
    class_ids = rng.integers(3, size=row_count)
    return (2 * rng.normal(size=(3, 12))[class_ids] + rng.normal(size=(row_count, 12))).astype(
        "f4"
    ), class_ids


def build_strategy(name, features, seed=0, rows=None):
    rows = np.arange(len(features)) if rows is None else rows
    return create_strategy(name, FeatureSpace(features, rows, seed))


def select_and_validate(strategy, k, context):
    candidate_mask = context.candidate_mask.copy()
    selection = strategy.select_rows(k, context)
    assert np.array_equal(context.candidate_mask, candidate_mask)
    assert all(type(row) is int for row in selection)
    assert len(set(selection)) == len(selection) == min(k, candidate_mask.sum())
    assert candidate_mask[selection].all()
    return selection


def test_omits_labelled_pending_and_skipped_rows(name):
    features, class_ids = create_blobs()
    strategy = build_strategy(name, features)
    first = select_and_validate(strategy, 12, create_context(class_ids))
    select_and_validate(strategy, 12, create_context(class_ids, first[:6], first[6:9], first[9:]))


def test_selection_depends_only_on_seed_and_context(name):
    features, class_ids = create_blobs()
    context = create_context(class_ids, range(10), [20, 21], [30])
    reused_strategy = build_strategy(name, features, seed=3)
    reused_strategy.select_rows(5, create_context(class_ids))
    reused_strategy.select_rows(7, create_context(class_ids, range(40, 60), [1]))
    assert select_and_validate(reused_strategy, 8, context) == select_and_validate(
        build_strategy(name, features, seed=3), 8, context
    )


def test_eventually_selects_every_row(name):
    features, class_ids = create_blobs(40)
    strategy, labelled = build_strategy(name, features), []
    for _ in range(4):
        labelled += select_and_validate(strategy, 12, create_context(class_ids, labelled))
    assert sorted(labelled) == list(range(40))
    assert strategy.select_rows(5, create_context(class_ids, labelled)) == []


@pytest.mark.parametrize("row_count", [0, 1, 2, 5])
@pytest.mark.parametrize("k", [0, 1, 10])
def test_supports_tiny_inputs(name, row_count, k):
    features, class_ids = create_blobs(row_count)
    select_and_validate(build_strategy(name, features), k, create_context(class_ids))


@pytest.mark.parametrize("value", [0.0, 0.3])
def test_supports_identical_features(name, value):
    strategy, class_ids = build_strategy(name, np.full((30, 8), value)), np.arange(30) % 2
    select_and_validate(strategy, 10, create_context(class_ids))
    select_and_validate(strategy, 10, create_context(class_ids, range(4)))


def test_supports_single_class(name):
    features, _ = create_blobs()
    select_and_validate(
        build_strategy(name, features), 10, create_context(np.zeros(90, int), range(8))
    )


def test_supports_read_only_float16_features(name):
    features, class_ids = create_blobs()
    features = (300 * features).astype(np.float16)
    features.flags.writeable = False
    select_and_validate(build_strategy(name, features), 6, create_context(class_ids, range(8)))


def test_supports_partially_extracted_features(name):
    """Rows from 30 were extracted after the space was created, and rows from 60 are missing."""
    features, class_ids = create_blobs()
    features[60:] = np.nan
    strategy = build_strategy(name, features, rows=np.arange(30))
    context = create_context(class_ids, [0, 1, 2, 40, 41, 42], [43], skipped=range(60, 90))
    select_and_validate(strategy, 5, context)
    select_and_validate(strategy, 90, context)


@pytest.mark.parametrize("name", [name for name in STRATEGIES if name != "random"])
def test_does_not_select_duplicates(name):
    features, class_ids = create_blobs(40)
    strategy, class_ids = build_strategy(name, np.tile(features, (5, 1))), np.tile(class_ids, 5)
    selection = select_and_validate(strategy, 15, create_context(class_ids, range(8), [8, 9]))
    assert len({row % 40 for row in selection} - set(range(10))) == 15
