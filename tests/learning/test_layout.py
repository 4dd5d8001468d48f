import numpy as np
import pytest
from sklearn.datasets import load_digits

from llr_labeler import LLRActive
from llr_labeler.errors import Cancelled
from llr_labeler.learning import llr_active
from llr_labeler.learning.analysis import layout
from llr_labeler.learning.analysis.layout import compute_layout, compute_reconstruction_errors
from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.graph import find_nearest_neighbours
from llr_labeler.learning.strategies import StrategyOptions

DIGITS, CLASS_IDS = load_digits(return_X_y=True)


@pytest.mark.parametrize(("pool_size", "count"), [(3000, 500), (500, 1797)])
def test_layout_preserves_neighbours_without_overlap(pool_size, count, monkeypatch):
    monkeypatch.setattr(layout, "POOL_SIZE", pool_size)
    positions = compute_layout(FeatureSpace(DIGITS[:count], np.arange(count)))
    neighbours, distances = find_nearest_neighbours(positions.astype(float), 5)
    assert np.mean(CLASS_IDS[neighbours] == CLASS_IDS[:count, None]) > 0.9
    assert np.quantile(distances[:, 0], 0.05) > 1e-3 * positions.std()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("row_count", [0, 1, 2, 3, 12])
@pytest.mark.parametrize("features", [DIGITS[:20], DIGITS[:20, 20:21], np.ones((20, 4))])
def test_rows_outside_space_are_nan(row_count, features):
    space = FeatureSpace(features, np.arange(row_count))
    positions, errors = (
        compute_layout(space),
        compute_reconstruction_errors(space, np.arange(min(row_count, 1)), StrategyOptions()),
    )
    assert positions.dtype == errors.dtype == np.float32
    assert np.array_equal(np.isfinite(positions).all(axis=1), np.arange(20) < row_count)
    assert np.array_equal(np.isfinite(errors), np.arange(20) < row_count)
    assert len(np.unique(positions[:row_count], axis=0)) == row_count


def test_layout_can_be_cancelled():
    def raise_cancelled(stage, step, total):
        if step > 3:
            raise Cancelled

    with pytest.raises(Cancelled):
        compute_layout(FeatureSpace(DIGITS, np.arange(100)), raise_cancelled)


def test_row_errors_sum_to_reconstruction_error():
    errors = compute_reconstruction_errors(
        FeatureSpace(DIGITS[:200], np.arange(200)), np.arange(10), StrategyOptions()
    )
    expected = LLRActive().fit(DIGITS[:200]).reconstruction_error(range(10))
    assert errors.sum() == pytest.approx(expected, rel=1e-5)


def test_unselected_class_has_highest_error_outside_pool(monkeypatch):
    solver, _ = llr_active.SOLVERS["sequential"]
    monkeypatch.setitem(llr_active.SOLVERS, "sequential", (solver, 400))
    selected = np.flatnonzero(CLASS_IDS != 6)[:150]
    errors = compute_reconstruction_errors(
        FeatureSpace(DIGITS, np.arange(len(DIGITS))), selected, StrategyOptions()
    )
    assert np.argmax([errors[digit == CLASS_IDS].mean() for digit in range(10)]) == 6
