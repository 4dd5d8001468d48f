import numpy as np

from llr_labeler.learning.classifiers import laprls
from llr_labeler.learning.classifiers.fitted_model import FittedModel
from llr_labeler.learning.classifiers.sampling import subsample_labels
from llr_labeler.learning.feature_space import FeatureSpace


def test_subsample_is_stable_and_includes_newest_labels_and_all_classes():
    class_indices = np.zeros(20_000, int)
    class_indices[[5, 70]] = 1
    sample = subsample_labels(1000, class_indices)
    assert len(sample) <= 1002
    assert {5, 70, *range(19_900, 20_000)} <= set(sample)
    assert np.isin(subsample_labels(1000, np.append(class_indices, [0] * 10)), sample).mean() > 0.97


def test_unsampled_labels_get_held_out_scores(monkeypatch):
    monkeypatch.setattr(laprls, "MAX_TRAINING_LABELS", 900)
    rng, rows = np.random.default_rng(0), np.arange(2000)
    class_ids = rng.integers(3, size=2000)
    features = rng.normal(size=(3, 60))[class_ids] + rng.normal(size=(2000, 60))
    noisy_labels = np.where(rows % 10, class_ids, (class_ids + 1) % 3)
    query_rows = rng.permutation(rows)
    predictions = (
        FittedModel("laprls", FeatureSpace(features, rows), rows, noisy_labels)
        .predict_probabilities(query_rows)
        .argmax(axis=1)
    )
    assert (predictions == class_ids[query_rows]).mean() > 0.99
