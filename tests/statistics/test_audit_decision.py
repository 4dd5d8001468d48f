"""`accept` applies the documented fixed-sequence test to the frozen predictions."""

import numpy as np
import pytest
from scipy.stats import binom, hypergeom

from llr_labeler.learning.evaluation.acceptance import create_audit_plan, find_largest_cut
from tests.image_factory import compute_true_accuracy
from tests.statistics.datasets import (
    SIGNIFICANCE_LEVEL,
    get_accepted_classes,
    get_wrong_class,
    rank_predictions,
)

DOCUMENTED_ALPHA = 0.05
PRECISION = 0.9
TRIAL_COUNT = 16


def compute_p_value(cut, largest_cut, sample_ranks, error_mask):
    """Test whether the unsampled predictions of rank < `cut` fall short of PRECISION."""
    sampled_ranks = sample_ranks[sample_ranks < cut]
    error_count = np.count_nonzero(error_mask[sampled_ranks])
    tolerated_count = int((1 - PRECISION) * (cut - len(sampled_ranks)) + 1e-9)
    total_error_count = error_count + tolerated_count + 1
    return hypergeom.cdf(error_count, largest_cut, total_error_count, len(sample_ranks))


def create_error_mask(concentration, paths, error_rate, rng):
    """Return, by confidence rank, where the annotator disagrees with the prediction."""
    positions = {
        "most_confident": np.linspace(1, 0, len(paths)),
        "least_confident": np.linspace(0, 1, len(paths)),
        "last_paths": np.argsort(np.argsort(paths)) / len(paths),
    }[concentration]
    weights = positions**2
    return rng.random(len(paths)) < error_rate * weights / weights.mean()


def compute_planned_cuts(predictions):
    confidence = np.array([prediction.confidence for prediction in predictions.values()], "f4")
    return create_audit_plan(confidence, PRECISION).cuts


def answer_audit(project, audit, predictions, error_mask):
    """Agree with the ranked `predictions`, except at the ranks set in `error_mask`."""
    ranks, answers = {path: rank for rank, path in enumerate(predictions)}, {}
    for path in audit.paths:
        class_name = predictions[path].label
        answers[path] = get_wrong_class(class_name) if error_mask[ranks[path]] else class_name
    project.label(answers)


def run_audit(project, predictions, error_mask):
    """Audit and undo; return the ranks of the sample and of the accepted predictions."""
    ranks = {path: rank for rank, path in enumerate(predictions)}
    audit = project.start_audit(PRECISION)
    answer_audit(project, audit, predictions, error_mask)
    accepted = audit.accept()
    assert all(predictions[path].label == class_name for path, class_name in accepted.items())
    while audit.paths[0] in project.labels:
        assert project.undo()
    return np.array([ranks[path] for path in audit.paths]), sorted(map(ranks.get, accepted))


@pytest.mark.parametrize("concentration", ["most_confident", "least_confident", "last_paths"])
def test_accepted_set_is_significant_and_meets_precision(
    noisy_dataset, project_file, concentration
):
    rng, violation_count, acceptance_count = np.random.default_rng(0), 0, 0
    with noisy_dataset.open_project(project_file) as project:
        noisy_dataset.label_training_set(project)
        predictions = rank_predictions(project)
        cuts = compute_planned_cuts(predictions)
        for error_rate in np.linspace(0.01, 0.13, TRIAL_COUNT):
            error_mask = create_error_mask(
                concentration, list(predictions)[: cuts[-1]], error_rate, rng
            )
            sample_ranks, accepted_ranks = run_audit(project, predictions, error_mask)
            pending_mask = ~np.isin(np.arange(cuts[-1]), sample_ranks)
            cut = find_largest_cut(
                cuts, sample_ranks, error_mask[sample_ranks], pending_mask, PRECISION
            )
            assert accepted_ranks == np.flatnonzero(pending_mask[:cut]).tolist()
            if accepted_ranks:
                assert compute_p_value(cut, cuts[-1], sample_ranks, error_mask) <= DOCUMENTED_ALPHA
                acceptance_count += 1
                violation_count += error_mask[accepted_ranks].mean() > 1 - PRECISION
    assert acceptance_count, "precondition: audits with few errors pass"
    assert violation_count <= binom.isf(SIGNIFICANCE_LEVEL, TRIAL_COUNT, DOCUMENTED_ALPHA)


def test_first_failing_cut_ends_the_testing(noisy_dataset, project_file):
    with noisy_dataset.open_project(project_file) as project:
        noisy_dataset.label_training_set(project)
        predictions = rank_predictions(project)
        ranked_paths = list(predictions)
        cuts = compute_planned_cuts(predictions)
        audit = project.start_audit(PRECISION)
        sample_ranks = np.sort([ranked_paths.index(path) for path in audit.paths])
        # The fewest errors, at the most confident checks, that fail the smallest cut.
        error_mask = np.zeros(len(ranked_paths), bool)
        for rank in sample_ranks:
            if compute_p_value(cuts[0], cuts[-1], sample_ranks, error_mask) > DOCUMENTED_ALPHA:
                break
            error_mask[rank] = True
        largest_cut_p_value = compute_p_value(cuts[-1], cuts[-1], sample_ranks, error_mask)
        assert largest_cut_p_value <= DOCUMENTED_ALPHA, "precondition: the largest cut passes alone"
        answer_audit(project, audit, predictions, error_mask)
        assert audit.accept() == {}


def test_audit_scores_frozen_predictions_after_the_model_changes(separable_dataset, project_file):
    """The answers teach the model the right classes, but the audited predictions were wrong."""
    ground_truth = separable_dataset.ground_truth
    training_paths = separable_dataset.paths[:30]
    with separable_dataset.open_project(project_file) as project:
        project.label({path: get_wrong_class(ground_truth[path]) for path in training_paths})
        audit = project.start_audit(PRECISION)
        separable_dataset.label_with_truth(project, [*training_paths, *audit.paths])
        assert compute_true_accuracy(project, ground_truth) == 1
        assert audit.accept() == {}
        assert get_accepted_classes(project) == {}


def test_accepted_classes_are_frozen_when_the_model_changes(separable_dataset, project_file):
    ground_truth = separable_dataset.ground_truth
    with separable_dataset.open_project(project_file) as project:
        separable_dataset.label_training_set(project, 120)
        audit = project.start_audit(PRECISION)
        separable_dataset.label_with_truth(project, audit.paths)
        project.label(
            {path: get_wrong_class(ground_truth[path]) for path in separable_dataset.paths[:120]}
        )
        accepted = audit.accept()
        assert len(accepted) == audit.most
        assert accepted.items() <= ground_truth.items()
        assert get_accepted_classes(project) == accepted
