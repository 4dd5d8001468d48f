"""The contract of every registered classifier, directly and through `FittedModel`."""

import tracemalloc

import numpy as np
import pytest

from llr_labeler.errors import LabelerError
from llr_labeler.learning.classifiers import CLASSIFIERS, create_classifier
from llr_labeler.learning.classifiers.base import build_indicator_matrix
from llr_labeler.learning.classifiers.fitted_model import FittedModel
from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.manifold import UnlabelledPool
from llr_labeler.learning.projection import Projection
from tests.learning.helpers import create_clusters, create_space

pytestmark = pytest.mark.parametrize("name", CLASSIFIERS)


def create_blobs(class_count, class_size, noise=0.3):
    return create_clusters([class_size] * class_count, noise=noise)


def create_points(class_count, class_size):
    features, class_ids = create_blobs(class_count, class_size)
    return Projection.from_sample(features).transform(features), class_ids


def assert_probabilities(values, row_count, class_count):
    assert values.shape == (row_count, class_count)
    assert (values >= 0).all()
    assert (values.sum(axis=1) <= 1 + 1e-9).all()


@pytest.mark.parametrize("has_pool", [True, False])
def test_estimator_scores_points_without_row_indices(name, has_pool):
    points, class_ids = create_points(4, 60)
    pool = UnlabelledPool(points[40:140]) if has_pool else None
    classifier = create_classifier(name).fit(points[:40], np.eye(4)[class_ids[:40]], pool)
    scores = classifier.predict_scores(points[140:])
    assert_probabilities(scores, 100, 4)
    assert np.array_equal(scores.argmax(axis=1), class_ids[140:])
    assert np.array_equal(classifier.predict_held_out(np.arange(40)).argmax(axis=1), class_ids[:40])


def test_sparse_indicators_equal_dense_and_empty_classes_score_zero(name):
    points, class_ids = create_points(3, 20)
    dense_classifier = create_classifier(name).fit(points, np.eye(3, dtype=bool)[class_ids])
    classifier = create_classifier(name).fit(points, build_indicator_matrix(2 * class_ids, 6))
    scores, indices = classifier.predict_scores(points), np.arange(10)
    assert np.array_equal(scores[:, ::2], dense_classifier.predict_scores(points))
    assert not scores[:, 1::2].any()
    expected = dense_classifier.predict_held_out(indices)
    assert np.array_equal(classifier.predict_held_out(indices)[:, ::2], expected)


def test_fit_does_not_densify_sparse_indicators(name):
    points, class_ids = create_points(2, 100)
    classifier = create_classifier(name)
    tracemalloc.start()
    try:
        classifier.fit(points, build_indicator_matrix(class_ids, 1_000_000))
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 50e6


@pytest.mark.parametrize("indicators", [np.eye(3), np.ones((4, 2)), np.zeros((4, 2)), np.ones(4)])
def test_invalid_indicator_matrix_raises(name, indicators):
    with pytest.raises(LabelerError, match="Y"):
        create_classifier(name).fit(np.eye(4, dtype=np.float32), indicators)


@pytest.mark.parametrize("label_count", [60, 850])
def test_features_of_another_directory_score_as_unseen_rows(name, label_count):
    features, class_ids = create_blobs(4, 250, noise=1.5)
    features, rows = features.astype(np.float16), np.arange(label_count)
    model = FittedModel(name, FeatureSpace(features, np.arange(300)), rows, class_ids[rows])
    separate_space = FeatureSpace(features[:900].copy(), np.arange(300))
    scores = FittedModel(name, separate_space, rows, class_ids[rows]).score_features(features[900:])
    np.testing.assert_allclose(scores, model.predict_probabilities(np.arange(900, 1000)), atol=1e-6)


@pytest.mark.parametrize("features", [np.ones((2, 5)), np.ones(24), np.full((2, 24), np.nan)])
def test_scoring_invalid_features_raises(name, features):
    training_features, class_ids = create_blobs(2, 5)
    model = FittedModel(name, create_space(training_features), np.arange(10), class_ids)
    with pytest.raises(LabelerError, match="features"):
        model.score_features(features)


def test_one_example_per_class_separates_distinct_clusters(name):
    features, class_ids = create_blobs(6, 40)
    rows = np.unique(class_ids, return_index=True)[1]
    model = FittedModel(name, create_space(features), rows, class_ids[rows] * 7 + 3)
    predictions = model.classes[model.score_rows(np.arange(240)).argmax(axis=1)]
    assert (predictions == class_ids * 7 + 3).all()


@pytest.mark.parametrize("size", [1, 2, 5, 60])
@pytest.mark.parametrize("kind", ["random", "identical", "zero", "one column"])
@pytest.mark.parametrize("class_count", [1, 2])
def test_degenerate_features_give_valid_probabilities(name, size, kind, class_count):
    features = {
        "random": np.random.default_rng(0).normal(size=(size, 8)),
        "identical": np.full((size, 8), 0.3),
        "zero": np.zeros((size, 8), np.float16),
        "one column": np.arange(size, dtype=float)[:, None],
    }[kind]
    rows = np.arange(min(size, 3))
    model = FittedModel(name, create_space(features), rows, rows % class_count)
    column_count = min(size, class_count)
    assert_probabilities(model.score_rows(np.arange(size)), size, column_count)
    assert_probabilities(model.score_rows(np.arange(0)), 0, column_count)
    assert_probabilities(model.score_features(features), size, column_count)
    assert_probabilities(model.classifier.predict_held_out(rows), len(rows), column_count)
    assert_probabilities(model.classifier.predict_held_out(rows[:0]), 0, column_count)
    assert model.score_rows(np.arange(size)).max() < 0.97


def test_training_rows_get_held_out_probabilities(name):
    rng = np.random.default_rng(0)
    rows, random_labels = rng.permutation(200)[:120], rng.integers(3, size=120)
    model = FittedModel(name, create_space(rng.normal(size=(200, 100))), rows, random_labels)
    probabilities = model.predict_probabilities(np.arange(200))
    assert (model.score_rows(rows).argmax(axis=1) == random_labels).mean() > 0.8
    assert (probabilities[rows].argmax(axis=1) == random_labels).mean() < 0.45
    expected = model.classifier.predict_held_out(np.arange(120))
    np.testing.assert_allclose(probabilities[rows], expected, atol=1e-6)


def test_held_out_scores_do_not_predict_singleton_class(name):
    features, class_ids = create_blobs(5, 40)
    singleton_row = np.flatnonzero(class_ids == 4)[0]
    rows = np.append(np.flatnonzero(class_ids < 4)[:30], singleton_row)
    model = FittedModel(name, create_space(features), rows, class_ids[rows])
    assert model.score_rows(np.array([singleton_row])).argmax() == 4
    assert 4 not in model.classifier.predict_held_out(np.array([30, 0, 30])).argmax(axis=1)


def test_supports_over_100_classes(name):
    features, class_ids = create_blobs(120, 4)
    rows = np.unique(class_ids, return_index=True)[1]
    model = FittedModel(name, create_space(features), rows, class_ids[rows])
    assert (model.score_rows(np.arange(480)).argmax(axis=1) == class_ids).mean() > 0.95


def test_confidence_is_calibrated_and_has_no_ties(name):
    features, class_ids = create_blobs(5, 200, noise=2.0)
    model = FittedModel(name, create_space(features), np.arange(250), class_ids[:250])
    probabilities = model.predict_probabilities(np.arange(250, 1000))
    confidence = probabilities.max(axis=1)
    correct_mask = probabilities.argmax(axis=1) == class_ids[250:]
    assert abs(confidence.mean() - correct_mask.mean()) < 0.05
    confident_mask = confidence > np.median(confidence)
    assert correct_mask[confident_mask].mean() > correct_mask[~confident_mask].mean() + 0.15
    assert len(np.unique(confidence)) > 740


def test_single_class_confidence_follows_similarity(name):
    features, class_ids = create_blobs(3, 40)
    rows = np.flatnonzero(class_ids == 0)[:8]
    model = FittedModel(name, create_space(features), rows, class_ids[rows])
    confidence = model.score_rows(np.arange(120))
    assert confidence[class_ids != 0].max() < confidence[class_ids == 0].min()
    assert confidence.max() < 0.95


def test_accepts_rows_extracted_after_space_creation(name):
    features, class_ids = create_blobs(4, 100)
    space = FeatureSpace(features, np.arange(100))
    model = FittedModel(name, space, np.arange(80, 120), class_ids[80:120])
    assert (model.score_rows(np.arange(400)).argmax(axis=1) == class_ids).all()
