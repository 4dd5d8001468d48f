import numpy as np
import pytest

from llr_labeler import Project
from llr_labeler.learning.evaluation.accuracy import estimate_accuracy
from tests.image_factory import label_with_truth, write_dataset


@pytest.fixture
def ground_truth(image_directory):
    return write_dataset(image_directory, 200, noise_level=200)


@pytest.fixture
def project_with_checks(project, ground_truth):
    label_with_truth(project, ground_truth, project.propose(12))
    label_with_truth(project, ground_truth, project.draw_checks(30))
    return project


def test_proposals_alone_give_no_estimate(project, ground_truth):
    label_with_truth(project, ground_truth, project.propose(20))
    assert project.accuracy() is None


def test_checks_give_an_interval_and_survive_reopening(project_with_checks, image_directory):
    accuracy = project_with_checks.accuracy()
    assert (accuracy.source, accuracy.n) == ("checks", 30)
    assert accuracy == estimate_accuracy(round(accuracy.value * 30), 30, population_size=158)
    with Project.open(image_directory) as reopened:
        assert reopened.accuracy() == accuracy
        assert reopened.draw_checks(5) == project_with_checks.draw_checks(5)


@pytest.mark.parametrize("classifier", ["laprls", "svm"])
def test_checks_are_scored_held_out(project, classifier):
    rng = np.random.default_rng(0)
    project.label({path: str(rng.integers(4)) for path in project.draw_checks(100)})
    assert project.accuracy(classifier).value < 0.45


@pytest.mark.parametrize("skip", [True, False])
def test_skipped_or_bypassed_checks_widen_interval(project_with_checks, ground_truth, skip):
    *bypassed_paths, last = project_with_checks.draw_checks(6)
    if skip:
        project_with_checks.skip(bypassed_paths)
    label_with_truth(project_with_checks, ground_truth, [last])
    accuracy = project_with_checks.accuracy()
    correct_count = round(accuracy.value * 31)
    assert accuracy == estimate_accuracy(correct_count, 31, population_size=157, unanswered_count=5)
    assert accuracy.low < estimate_accuracy(correct_count, 31, population_size=157).low


def test_check_answered_with_prediction_shown_is_excluded(project_with_checks, ground_truth):
    project_with_checks.label(
        {path: ground_truth[path] for path in project_with_checks.draw_checks(2)},
        prediction_shown=True,
    )
    assert project_with_checks.accuracy().n == 30


def test_checks_selected_by_strategy_leave_sample_until_undo(project_with_checks, ground_truth):
    label_with_truth(project_with_checks, ground_truth, project_with_checks.propose(80))
    assert 5 < project_with_checks.accuracy().n < 25
    project_with_checks.undo()
    assert project_with_checks.accuracy().n == 30


def test_many_manual_labels_invalidate_earlier_checks(project_with_checks, ground_truth):
    label_with_truth(project_with_checks, ground_truth, list(project_with_checks.predict())[:40])
    assert project_with_checks.accuracy() is None
    label_with_truth(project_with_checks, ground_truth, project_with_checks.draw_checks(10))
    assert project_with_checks.accuracy().n == 10


def test_added_images_invalidate_checks_and_are_sampled(project_with_checks, image_directory):
    write_dataset(image_directory, 150, prefix="new", seed=1)
    with Project.open(image_directory) as project:
        assert project.accuracy() is None
        assert 5 < sum(path.startswith("new") for path in project.draw_checks(30)) < 25


def test_class_merge_keeps_checks_and_deletion_invalidates_them(project_with_checks):
    project_with_checks.merge_classes("class 0", "class 1")
    assert project_with_checks.accuracy().n == 30
    project_with_checks.delete_class("class 2")
    assert project_with_checks.accuracy() is None


def test_correction_with_prediction_shown_keeps_blind_answer(project_with_checks):
    project = project_with_checks
    result = project.services.evaluation.evaluate_model()
    paths = project.services.images.index.get_paths(result.rows[:5])
    project.label(dict.fromkeys(paths, "other"), prediction_shown=True)
    corrected_result = project.services.evaluation.evaluate_model()
    assert corrected_result.true_class_ids.tolist() == result.true_class_ids.tolist()


def test_check_whose_prediction_was_seen_is_excluded_after_undo(project_with_checks, ground_truth):
    project = project_with_checks
    paths = project.draw_checks(5)
    project.label({path: ground_truth[path] for path in paths}, prediction_shown=True)
    project.undo()
    assert project.draw_checks(5) == paths
    label_with_truth(project, ground_truth, paths)
    assert project.accuracy().n == 30
