"""Edits that the checks cannot follow widen the interval, and undo reverts that."""

import pytest

from llr_labeler.learning.evaluation.accuracy import estimate_accuracy
from tests.image_factory import compute_true_accuracy
from tests.statistics.datasets import get_wrong_class, write_label_file

CHECK_COUNT = 80
TRAINING_COUNT = 60


@pytest.fixture
def project(noisy_dataset, project_file):
    with noisy_dataset.open_project(project_file) as project:
        noisy_dataset.label_training_set(project, TRAINING_COUNT)
        noisy_dataset.label_with_truth(project, project.draw_checks(CHECK_COUNT))
        yield project


@pytest.fixture(params=["label", "import", "unlabel"])
def change_population(request, project, noisy_dataset, tmp_path):
    """A function that moves `image_count` images into or out of the unlabelled set."""

    def apply_change(image_count):
        unlabelled_paths = list(project.predict())[:image_count]
        labels = {path: noisy_dataset.ground_truth[path] for path in unlabelled_paths}
        if request.param == "label":
            project.label(labels)
        elif request.param == "import":
            project.import_labels(write_label_file(tmp_path / "labels.csv", labels))
        else:
            project.unlabel(noisy_dataset.paths[:image_count])

    return apply_change


def assert_interval_widened(project, image_count):
    """Assert that both ends moved by `image_count` images from the sampling interval."""
    accuracy, population_size = project.accuracy(), len(project.predict())
    baseline = estimate_accuracy(round(accuracy.value * accuracy.n), accuracy.n, population_size)
    drift, tolerance = image_count / population_size, 1.01 / population_size
    assert accuracy.low == pytest.approx(max(baseline.low - drift, 0), abs=tolerance)
    assert accuracy.high == pytest.approx(min(baseline.high + drift, 1), abs=tolerance)


def test_small_population_change_widens_interval_by_its_share(project, change_population):
    initial_accuracy = project.accuracy()
    change_population(18)
    assert project.accuracy().n == CHECK_COUNT
    assert_interval_widened(project, 18)
    project.undo()
    assert project.accuracy() == initial_accuracy


def test_large_population_change_invalidates_checks_until_undone(project, change_population):
    initial_accuracy = project.accuracy()
    change_population(40)
    assert project.accuracy() is None
    project.undo()
    assert project.accuracy() == initial_accuracy
    project.redo()
    assert project.accuracy() is None


def test_skipped_proposals_widen_interval_by_their_share(project, noisy_dataset):
    """They remain in the population that the estimate describes, but no check represents them."""
    project.skip(project.propose(80))
    assert_interval_widened(project, 80)
    accuracy = project.accuracy()
    true_accuracy = compute_true_accuracy(project, noisy_dataset.ground_truth)
    assert accuracy.low <= true_accuracy <= accuracy.high


def test_corrected_checks_still_count(project, noisy_dataset):
    """Corrections concentrate on the model's errors, so dropping them would inflate accuracy."""
    check_paths = list(project.labels)[TRAINING_COUNT:][:25]
    initial_accuracy = project.accuracy()
    project.label({path: get_wrong_class(noisy_dataset.ground_truth[path]) for path in check_paths})
    assert project.accuracy().n == CHECK_COUNT
    assert project.accuracy().value < initial_accuracy.value - 0.1
    noisy_dataset.label_with_truth(project, check_paths)
    assert project.accuracy().n == CHECK_COUNT


@pytest.mark.parametrize("edit", ["delete_class", "unlabel"])
def test_undo_after_reopening_restores_accuracy_estimate(project, noisy_dataset, edit):
    initial_accuracy = project.accuracy()
    if edit == "delete_class":
        project.delete_class("a")
    else:
        project.unlabel(list(project.labels)[TRAINING_COUNT - 20 : TRAINING_COUNT + 20])
    assert project.accuracy() is None
    with noisy_dataset.open_project(project.file) as reopened:
        reopened.undo()
        assert reopened.accuracy() == initial_accuracy
    assert project.accuracy() == initial_accuracy


def test_undo_of_delete_class_restores_accuracy_estimate_and_check_order(project):
    initial_accuracy, initial_checks = project.accuracy(), project.draw_checks(10)
    project.delete_class("a")
    assert project.accuracy() is None
    project.undo()
    assert (project.accuracy(), project.draw_checks(10)) == (initial_accuracy, initial_checks)
    project.redo()
    assert project.accuracy() is None
