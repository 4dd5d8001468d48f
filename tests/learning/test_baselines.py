import numpy as np
import pytest

from llr_labeler import LabelerError
from llr_labeler.learning.solvers.optimal_design import RIDGE, DesignSolver
from llr_labeler.learning.strategies import create_strategy
from llr_labeler.learning.toy_datasets import create_toy_dataset
from tests.learning.helpers import create_context, create_space


@pytest.mark.parametrize("transductive", [True, False])
@pytest.mark.parametrize("dimensions", [4, 50])
def test_each_design_step_minimises_variance(transductive, dimensions):
    points = np.random.default_rng(0).normal(1, 1, (30, dimensions))
    selected_mask = np.arange(30) < 2
    solver = DesignSolver(points, transductive)
    selection = [0, 1, *solver.select_points(8, selected_mask, ~selected_mask)]
    ridge = RIDGE * np.mean(np.sum(points**2, axis=1)) * np.eye(dimensions)

    def compute_variance(rows):
        covariance = np.linalg.inv(points[rows].T @ points[rows] + ridge)
        return np.trace(points @ covariance @ points.T if transductive else covariance)

    for step in range(2, 10):
        prefix = selection[:step]
        expected = min(compute_variance([*prefix, row]) for row in range(30) if row not in prefix)
        assert compute_variance(selection[: step + 1]) == pytest.approx(expected, rel=1e-8)


def test_svm_active_selects_near_decision_boundary():
    points = np.random.default_rng(0).normal(size=(600, 5))
    context = create_context((points[:, 0] > 0).astype(int), labelled=range(150))
    selection = create_strategy("svm-active", create_space(points)).select_rows(20, context)
    assert np.abs(points[selection, 0]).mean() < np.abs(points[:, 0]).mean() / 4


def test_random_selection_depends_on_seed():
    context = create_context(np.zeros(100, int))
    spaces = (create_space(np.eye(100), seed) for seed in (0, 1))
    first, second = (create_strategy("random", space).select_rows(10, context) for space in spaces)
    assert first != second


def test_only_llr_active_selects_from_inner_circle():
    circles = create_toy_dataset("circles")
    assert np.bincount(circles.class_ids).tolist() == [32, 16]
    assert {title: set(circles.class_ids[rows]) for title, rows in circles.selections.items()} == {
        "AOD": {0},
        "TED": {0},
        "Sequential LLRActive": {0, 1},
        "Convex LLRActive": {0, 1},
    }


def test_llr_active_selects_from_both_moons():
    moons = create_toy_dataset("moons")
    assert np.bincount(moons.class_ids).tolist() == [100, 100]
    for title in ("Sequential LLRActive", "Convex LLRActive"):
        assert np.bincount(moons.class_ids[moons.selections[title]], minlength=2).min() >= 3


def test_unknown_toy_dataset_raises():
    with pytest.raises(LabelerError, match="circles or moons"):
        create_toy_dataset("squares")
