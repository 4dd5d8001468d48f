import numpy as np
import pytest

from llr_labeler.errors import Cancelled, LabelerError
from llr_labeler.learning.evaluation.replay import (
    Curve,
    compute_labels_saved,
    compute_learning_curves,
    replay_strategy,
)
from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.strategies import DEFAULT_STRATEGY

RNG = np.random.default_rng(0)
CLASS_IDS = np.repeat(np.arange(4), 40)
FEATURES = RNG.normal(size=(4, 10))[CLASS_IDS] + RNG.normal(size=(160, 10))
ROWS = np.arange(160)


@pytest.mark.parametrize("strategy", [DEFAULT_STRATEGY, "svm-active"])
def test_selection_depends_only_on_classes_of_selected_rows(strategy):
    space = FeatureSpace(FEATURES, ROWS[::2])
    selection = replay_strategy(space, CLASS_IDS, strategy, 25)
    assert len(set(selection)) == 25
    assert set(selection) <= set(space.rows)
    altered_class_ids = np.where(np.isin(ROWS, selection), CLASS_IDS, CLASS_IDS[::-1])
    assert replay_strategy(space, altered_class_ids, strategy, 25) == selection


def test_curves_increase_have_variance_and_are_reproducible():
    fractions = []
    arguments = (FEATURES, ROWS, CLASS_IDS, ["llr", "random"], ["laprls"], [40, 2, 500], 3, 1)
    curves = compute_learning_curves(
        *arguments, progress=lambda _, step, total: fractions.append(step / total)
    )
    assert [(curve.strategy, curve.budgets) for curve in curves] == [
        ("llr", [2, 40]),
        ("random", [2, 40]),
    ]
    for curve in curves:
        assert curve.mean[0] < 0.55 < curve.mean[1] <= 1
        assert min(curve.spread) > 0
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1
    assert compute_learning_curves(*arguments) == curves


def test_selected_rows_are_not_scored():
    noise = np.random.default_rng(1).normal(size=(160, 60))
    (curve,) = compute_learning_curves(noise, ROWS, CLASS_IDS, ["random"], ["laprls"], [110], 2, 0)
    assert curve.mean[0] < 0.45


def test_comparison_can_be_cancelled():
    def raise_cancelled(*_):
        raise Cancelled

    with pytest.raises(Cancelled):
        compute_learning_curves(
            FEATURES, ROWS, CLASS_IDS, ["llr"], ["laprls"], [10], 1, 0, progress=raise_cancelled
        )


def test_too_few_rows_raises():
    with pytest.raises(LabelerError, match="too few"):
        compute_learning_curves(FEATURES, ROWS[:5], CLASS_IDS, ["llr"], ["laprls"], [10], 1, 0)


@pytest.mark.parametrize(
    ("mean", "expected"),
    [([0.7, 0.9, 0.95], 0.625), ([0.9, 0.9, 0.9], 0.75), ([0.5, 0.6, 0.8], 0), ([0.1] * 3, None)],
)
def test_labels_saved_interpolates_budget(mean, expected):
    def create_curve(accuracies):
        return Curve("", "", [10, 20, 40], accuracies, [0, 0, 0])

    assert compute_labels_saved(create_curve(mean), create_curve([0.5, 0.6, 0.8])) == pytest.approx(
        expected
    )
