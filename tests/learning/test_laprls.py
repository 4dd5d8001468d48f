import numpy as np
import pytest
from sklearn.datasets import load_digits

from llr_labeler.learning import manifold
from llr_labeler.learning.classifiers import graph_ridge, laprls, local_ridge, self_training
from llr_labeler.learning.classifiers.fitted_model import FittedModel
from llr_labeler.learning.classifiers.graph_ridge import GraphRidge
from llr_labeler.learning.classifiers.local_ridge import LocalRidge
from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.manifold import Manifold, get_unlabelled_pool
from llr_labeler.learning.numerics import compute_gaussian_kernel, invert_positive_definite
from tests.learning.helpers import create_space


def create_mixture(size, component_count, noise, dimensions=16):
    rng = np.random.default_rng(0)
    components = rng.integers(component_count, size=size)
    offsets = noise * rng.normal(size=(size, dimensions))
    return rng.normal(size=(component_count, dimensions))[components] + offsets, components


def compute_accuracy(features, class_ids, rows):
    model = FittedModel("laprls", create_space(features), rows, class_ids[rows])
    test_rows = np.setdiff1d(np.arange(len(class_ids)), rows)
    predictions = model.classes[model.score_rows(test_rows).argmax(axis=1)]
    return np.mean(predictions == class_ids[test_rows])


def test_block_inverse_is_accurate_on_ill_conditioned_kernel():
    points = create_space(create_mixture(700, 3, 1.0, 3)[0]).project_rows(np.arange(700))
    gram = compute_gaussian_kernel(points, points)
    gram = np.maximum(gram, gram.T) + 0.01 * np.eye(700)
    assert np.abs(invert_positive_definite(gram) @ gram - np.eye(700)).max() < 1e-6


def test_graph_and_self_training_each_improve_accuracy(monkeypatch):
    features, class_ids = (array[:900] for array in load_digits(return_X_y=True))
    rows = np.unique(class_ids, return_index=True)[1]
    full_accuracy = compute_accuracy(features, class_ids, rows)
    monkeypatch.setattr(self_training, "CORRECTION_WEIGHT", 0)
    graph_accuracy = compute_accuracy(features, class_ids, rows)
    monkeypatch.setattr(manifold, "LAPLACIAN_WEIGHT", 0)
    monkeypatch.setattr(manifold, "LLR_WEIGHT", 0)
    assert full_accuracy > graph_accuracy > compute_accuracy(features, class_ids, rows) + 0.05


def test_graph_is_built_once_across_refits_and_only_for_few_labels(monkeypatch):
    calls = []
    monkeypatch.setattr(manifold, "Manifold", lambda *args: calls.append(args) or Manifold(*args))
    monkeypatch.setattr(laprls, "MAX_GRAPH_LABELS", 50)
    features, class_ids = create_mixture(100, 3, 1.0)
    space = create_space(features)
    for label_count, expected_calls in [(60, 0), (20, 1), (30, 1)]:
        FittedModel("laprls", space, np.arange(label_count), class_ids[:label_count])
        assert len(calls) == expected_calls


def test_interpolated_scores_approximate_exact_pool_scores():
    features, class_ids = create_mixture(300, 4, 1.0)
    model = FittedModel("laprls", create_space(features), np.arange(40), class_ids[:40])
    differences = model.score_rows(np.arange(40, 300)) - model.score_features(features[40:])
    assert 1e-4 < np.abs(differences).max() < 0.05


def test_minority_class_is_predicted():
    features, components = create_mixture(900, 30, 0.7)
    class_ids = (components == 0).astype(int)
    rows = np.append(np.flatnonzero(class_ids == 0)[:100], np.flatnonzero(class_ids)[:2])
    model = FittedModel("laprls", create_space(features), rows, class_ids[rows])
    assert model.score_rows(np.flatnonzero(class_ids)).argmax(axis=1).mean() > 0.8


@pytest.mark.parametrize("pool_size", [300, 150])
def test_graph_ridge_held_out_score_equals_refit(monkeypatch, pool_size):
    monkeypatch.setattr(manifold, "POOL_SIZE", pool_size)
    # Otherwise removing one label would change the kernel slightly.
    monkeypatch.setattr(graph_ridge, "EQUAL_WEIGHT_LABEL_COUNT", 1e9)
    features, class_ids = create_mixture(300, 4, 1.5)
    space = create_space(features)
    pool, points = get_unlabelled_pool(space), space.project_rows(space.rows)

    def fit_model(rows):
        return GraphRidge(pool.get_manifold(), points[rows], rows, class_ids[rows], self_train=True)

    rows = np.arange(40)
    scores = fit_model(rows).score_held_out(rows[:10], fold_count=10)
    for row in range(10):
        expected = fit_model(np.delete(rows, row)).compute_scores(points[[row]], rows[[row]])
        np.testing.assert_allclose(scores[row], expected[0], atol=5e-3)


def test_local_ridge_held_out_score_equals_refit():
    features, class_ids = create_mixture(150, 4, 1.5)
    points = create_space(features).project_rows(np.arange(150))
    scores = LocalRidge(points, class_ids, fast=False).score_held_out(np.arange(5), fold_count=5)
    for row in range(5):
        model = LocalRidge(np.delete(points, row, axis=0), np.delete(class_ids, row), fast=False)
        np.testing.assert_allclose(scores[row], model.compute_scores(points[[row]])[0], atol=1e-3)


def test_accuracy_increases_with_thousands_of_labels():
    features, components = create_mixture(9000, 1500, 0.3)
    accuracies = [
        compute_accuracy(features, components % 7, np.arange(size)) for size in (700, 2000, 7000)
    ]
    assert (np.diff(accuracies) > 0.1).all()


def test_identical_labelled_points_respect_model_size_limit(monkeypatch):
    monkeypatch.setattr(local_ridge, "MAX_MODEL_SIZE", 100)
    rows = np.arange(900)
    model = FittedModel("laprls", create_space(np.ones((1000, 4))), rows, rows % 2)
    assert model.predict_probabilities(np.arange(1000)).max() < 0.8


def test_class_absent_from_pool_is_predicted():
    features, components = create_mixture(1500, 12, 0.8)
    class_ids = np.where(components == 0, 3, components % 3)
    common_rows, rare_rows = np.flatnonzero(class_ids < 3), np.flatnonzero(class_ids == 3)
    rows = np.append(common_rows[:150], rare_rows[:4])
    model = FittedModel("laprls", FeatureSpace(features, common_rows[:600]), rows, class_ids[rows])
    assert np.mean(model.score_rows(rare_rows[4:]).argmax(axis=1) == 3) > 0.9
