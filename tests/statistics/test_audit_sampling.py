"""The audit sample is uniform over the audited predictions, and the checks follow it."""

import numpy as np
from scipy.stats import binomtest, kstest

from tests.statistics.datasets import (
    FEATURE_COUNT,
    SIGNIFICANCE_LEVEL,
    create_cluster_features,
    rank_predictions,
    write_feature_dataset,
)


def compute_quantiles(sample, population):
    """Return the position of each element of `sample` in `population`, scaled to (0, 1)."""
    indices = {element: index for index, element in enumerate(population)}
    return [(indices[element] + 0.5) / len(population) for element in sample]


def test_audit_sample_is_uniform_by_confidence_rank_and_by_path(noisy_dataset, tmp_path):
    rank_quantiles, path_quantiles = [], []
    for seed in range(8):
        with noisy_dataset.open_project(tmp_path / f"{seed}.llr", seed) as project:
            noisy_dataset.label_training_set(project)
            audit = project.plan_audit(0.9)
            audited_paths = list(rank_predictions(project))[: audit.most + len(audit.paths)]
        assert len(set(audit.paths)) == len(audit.paths)
        rank_quantiles += compute_quantiles(audit.paths, audited_paths)
        path_quantiles += compute_quantiles(audit.paths, sorted(audited_paths))
    assert kstest(rank_quantiles, "uniform").pvalue > SIGNIFICANCE_LEVEL
    assert kstest(path_quantiles, "uniform").pvalue > SIGNIFICANCE_LEVEL


def test_confidence_ties_are_broken_independently_of_path(tmp_path):
    # The last 170 vectors are equidistant from all classes, so the largest cut splits a tie.
    features = create_cluster_features(np.zeros(400))
    features[230:] = np.eye(FEATURE_COUNT)[:3].mean(axis=0)
    dataset = write_feature_dataset(tmp_path, features)
    quantiles = []
    for seed, label_count in enumerate([30, 45, 60, 75]):
        with dataset.open_project(tmp_path / f"{seed}.llr", seed) as project:
            project.configure(classifier="svm")
            dataset.label_training_set(project, label_count)
            predictions = rank_predictions(project)
            audit = project.start_audit(0.9)
            project.label({path: predictions[path].label for path in audit.paths})
            audited_paths = {*audit.accept(), *audit.paths}
        boundary = min(predictions[path].confidence for path in audited_paths)
        tied_paths = sorted(
            path for path in predictions if predictions[path].confidence == boundary
        )
        included_paths = audited_paths.intersection(tied_paths)
        # Ranking ties by path would give quantiles near 0 on either side of the cut.
        quantiles += min(
            compute_quantiles(included_paths, tied_paths),
            compute_quantiles(set(tied_paths) - included_paths, tied_paths[::-1]),
            key=len,
        )
    assert len(quantiles) >= 10, "precondition: the cut splits a tie"
    assert kstest(quantiles, "uniform").pvalue > SIGNIFICANCE_LEVEL


def test_audit_removes_checks_at_its_sampling_rate(separable_dataset, tmp_path):
    seed_count, removed_count, sampling_rates = 5, 0, []
    for seed in range(seed_count):
        with separable_dataset.open_project(tmp_path / f"{seed}.llr", seed) as project:
            separable_dataset.label_training_set(project)
            separable_dataset.label_with_truth(project, project.draw_checks(60))
            audit = project.start_audit(0.95)
            sampling_rates.append(len(audit.paths) / len(project.predict()))
            assert project.accuracy().n == 60
            separable_dataset.label_with_truth(project, audit.paths)
            removed_count += 60 - project.accuracy().n
            project.undo()
            assert project.accuracy().n == 60
    result = binomtest(removed_count, seed_count * 60, np.mean(sampling_rates))
    assert result.pvalue > SIGNIFICANCE_LEVEL


def test_audit_answers_do_not_enter_the_accuracy_estimate(noisy_dataset, project_file):
    """They are drawn from the most confident predictions only, so they would bias it upwards."""
    with noisy_dataset.open_project(project_file) as project:
        noisy_dataset.label_training_set(project)
        noisy_dataset.label_with_truth(project, project.start_audit(0.9).paths)
        assert project.accuracy() is None
