import subprocess
import sys

import numpy as np
import pytest

from llr_labeler.learning import manifold
from llr_labeler.learning.evaluation.replay import replay_strategy
from llr_labeler.learning.solvers import weighted_reconstruction
from llr_labeler.learning.solvers.weighted_reconstruction import (
    NOISE_VARIANCE,
    WeightedReconstruction,
)
from llr_labeler.learning.strategies import StrategyOptions, create_strategy
from tests.learning.helpers import create_clusters, create_context, create_space


def select_rows(features, class_ids, k, labelled=(), pending=(), skipped=(), options=None):
    strategy = create_strategy("llr-adaptive", create_space(features), options)
    return np.array(strategy.select_rows(k, create_context(class_ids, labelled, pending, skipped)))


@pytest.mark.parametrize("weight", [0, 0.2, 1])
def test_gains_equal_error_reduction_of_direct_solution(monkeypatch, weight):
    monkeypatch.setattr(weighted_reconstruction, "COORDINATE_WEIGHT", weight)
    rng = np.random.default_rng(0)
    factor, points = rng.normal(size=(20, 20)), rng.normal(size=(20, 3))
    prior, weights = factor @ factor.T / 20, rng.random(17)

    def compute_errors(selected_rows):
        covariance = prior[np.ix_(selected_rows, selected_rows)] + NOISE_VARIANCE * np.eye(
            len(selected_rows)
        )
        coefficients = np.linalg.solve(covariance, prior[selected_rows]).T
        residuals = np.square(points - coefficients @ points[selected_rows]).sum(axis=1)
        variances = (prior - coefficients @ prior[selected_rows]).diagonal()
        return np.array([residuals[:17] @ weights, variances[:17] @ weights])

    objective, selected_rows = WeightedReconstruction(prior, points, weights), [17, 18, 19]
    for row in (4, 11, 0):
        reductions = np.array(
            [
                1 - compute_errors([*selected_rows, i]) / compute_errors(selected_rows)
                for i in range(17)
            ]
        )
        np.testing.assert_allclose(
            objective.compute_gains(), reductions @ [weight, 1 - weight], atol=1e-9
        )
        objective.add_point(row)
        selected_rows.append(row)


def test_first_batches_cover_every_cluster():
    features, class_ids = create_clusters([150, 100, 60, 40, 30, 20, 20, 10, 10, 10])
    assert set(
        class_ids[
            replay_strategy(create_space(features), class_ids, "llr-adaptive", 15, batch_size=5)
        ]
    ) == {*range(10)}


@pytest.mark.parametrize("pool_size", [1000, 150])
def test_rare_class_is_selected_early_inside_or_outside_pool(monkeypatch, pool_size):
    monkeypatch.setattr(manifold, "POOL_SIZE", pool_size)
    features, class_ids = create_clusters([330, 330, 330, 3])
    assert 3 in class_ids[replay_strategy(create_space(features), class_ids, "llr-adaptive", 40)]


def test_selection_concentrates_on_class_boundary():
    features, clusters = create_clusters([100] * 4)
    class_ids = np.where(
        clusters == 0, 4 * (features[:, 0] > np.median(features[clusters == 0, 0])), clusters
    )
    assert np.mean(clusters[select_rows(features, class_ids, 10, labelled=range(60))] == 0) >= 0.7


def test_clusters_with_pending_rows_are_not_selected_again():
    features, class_ids = create_clusters([50] * 8)
    first = select_rows(features, class_ids, 4)
    assert (
        len({*class_ids[first], *class_ids[select_rows(features, class_ids, 4, pending=first)]})
        == 8
    )


def test_near_duplicates_are_selected_once():
    features, class_ids = create_clusters([50] * 4)
    near_duplicates = 3 + 0.02 * np.random.default_rng(1).normal(size=(600, 24))
    features, class_ids = np.vstack([features, near_duplicates]), np.append(class_ids, [4] * 600)
    selection = select_rows(features, class_ids, 20, labelled=range(30))
    assert np.count_nonzero(class_ids[selection] == 4) == 1


def test_duplicates_of_skipped_row_are_deferred():
    features, class_ids = create_clusters([20] * 3)
    features, class_ids = np.tile(features, (2, 1)), np.tile(class_ids, 2)
    skipped = select_rows(features, class_ids, 3)
    assert not set(select_rows(features, class_ids, 30, skipped=skipped) % 60) & set(skipped % 60)


def test_every_row_outside_pool_can_be_selected(monkeypatch):
    monkeypatch.setattr(manifold, "POOL_SIZE", 40)
    features, class_ids = create_clusters([300] * 3)
    assert sorted(select_rows(features, class_ids, 900, labelled=range(10))) == list(range(10, 900))


@pytest.mark.parametrize("options", [StrategyOptions(n_neighbors=3), StrategyOptions(mu=1)])
def test_options_affect_selection(options):
    features, class_ids = create_clusters([100] * 3, noise=1)
    default_selection = select_rows(features, class_ids, 40)
    assert set(select_rows(features, class_ids, 40, options=options)) != set(default_selection)


def test_default_strategy_does_not_import_scikit_learn():
    code = "import sys, llr_labeler.learning.strategies.llr_adaptive; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "llr_labeler.learning.classifiers.laprls" in modules
    assert "sklearn" not in modules
