"""An audit counts only blind answers, is decided once, and offers only plans that can pass."""

from contextlib import suppress

import pytest

from llr_labeler import LabelerError
from tests.statistics.datasets import get_accepted_classes, get_wrong_class, write_label_file

PRECISION = 0.9


@pytest.fixture
def dataset(separable_dataset):
    return separable_dataset


@pytest.fixture
def project(dataset, project_file):
    with dataset.open_project(project_file) as project:
        dataset.label_training_set(project)
        yield project


@pytest.fixture
def audit(project):
    return project.start_audit(PRECISION)


def assert_nothing_accepted(project, audit):
    """`accept` may raise LabelerError or return an empty mapping; `audit` may be None."""
    with suppress(LabelerError):
        assert audit is None or audit.accept() == {}
    assert get_accepted_classes(project) == {}


def fail_audit(project, dataset, audit):
    project.label({path: get_wrong_class(dataset.ground_truth[path]) for path in audit.paths})
    assert audit.accept() == {}


def test_audit_passes_with_correct_blind_answers(project, dataset, audit):
    dataset.label_with_truth(project, audit.paths)
    accepted = audit.accept()
    assert len(accepted) == audit.most > 0
    assert get_accepted_classes(project) == accepted
    assert project.current_audit() is None


@pytest.mark.parametrize("next_edit", ["none", "repeat", "relabel", "undo", "unlabel"])
def test_answers_with_prediction_shown_are_not_evidence(project, dataset, audit, next_edit):
    """The annotator has seen the prediction, whatever happens to the label afterwards."""
    dataset.label_with_truth(project, audit.paths, prediction_shown=True)
    if next_edit == "relabel":
        project.label({path: get_wrong_class(dataset.ground_truth[path]) for path in audit.paths})
    elif next_edit == "undo":
        project.undo()
    elif next_edit == "unlabel":
        project.unlabel(audit.paths)
    if next_edit != "none":
        dataset.label_with_truth(project, audit.paths)
    assert_nothing_accepted(project, audit)


def test_prediction_shown_is_remembered_after_reopening(project, dataset, audit):
    dataset.label_with_truth(project, audit.paths, prediction_shown=True)
    project.undo()
    with dataset.open_project(project.file) as reopened:
        dataset.label_with_truth(reopened, audit.paths)
        assert_nothing_accepted(reopened, reopened.current_audit())


@pytest.mark.parametrize("initial_answer", ["wrong", "skip"])
@pytest.mark.parametrize("source", ["prediction_shown", "import"])
def test_blind_errors_cannot_be_overwritten_by_other_sources(
    project, dataset, audit, tmp_path, initial_answer, source
):
    labels = {path: dataset.ground_truth[path] for path in audit.paths}
    if initial_answer == "skip":
        project.skip(audit.paths)
    else:
        project.label({path: get_wrong_class(class_name) for path, class_name in labels.items()})
    if source == "import":
        project.import_labels(write_label_file(tmp_path / "labels.csv", labels), overwrite=True)
    else:
        project.label(labels, prediction_shown=True)
    assert_nothing_accepted(project, audit)


def test_imported_answers_are_not_evidence(project, dataset, audit, tmp_path):
    labels = {path: dataset.ground_truth[path] for path in audit.paths}
    project.import_labels(write_label_file(tmp_path / "labels.csv", labels))
    assert_nothing_accepted(project, audit)


def test_merged_answers_are_not_evidence(project, dataset, audit, tmp_path):
    """They have the origin `check` in the other project, and `merge` preserves origins."""
    with dataset.open_project(tmp_path / "other.llr") as other_project:
        other_project.draw_checks(len(dataset.paths))
        dataset.label_with_truth(other_project, audit.paths)
    assert project.merge(tmp_path / "other.llr").added == len(audit.paths)
    assert project.accuracy() is None
    assert_nothing_accepted(project, audit)


def test_answers_given_between_planning_and_beginning_are_not_evidence(project, dataset):
    audit = project.plan_audit(PRECISION)
    dataset.label_with_truth(project, audit.paths, prediction_shown=True)
    with suppress(LabelerError):
        audit.begin()
    assert_nothing_accepted(project, audit)


def test_audit_that_never_began_accepts_nothing(project, dataset):
    audit = project.plan_audit(PRECISION)
    dataset.label_with_truth(project, audit.paths)
    assert_nothing_accepted(project, audit)


@pytest.mark.parametrize("is_answered_first", [False, True])
def test_abandoned_audit_accepts_nothing(project, dataset, audit, is_answered_first):
    if is_answered_first:
        dataset.label_with_truth(project, audit.paths)
    audit.abandon()
    dataset.label_with_truth(project, audit.paths)
    assert project.current_audit() is None
    assert_nothing_accepted(project, audit)


def test_replaced_audit_neither_accepts_nor_ends_its_successor(project, dataset, audit):
    dataset.label_with_truth(project, audit.paths)
    successor = project.start_audit(PRECISION)
    assert_nothing_accepted(project, audit)
    with suppress(LabelerError):
        audit.abandon()
    assert project.current_audit().paths == successor.paths


@pytest.mark.parametrize("next_edit", ["relabel", "undo", "begin"])
def test_failed_audit_cannot_pass_on_second_accept(project, dataset, audit, next_edit):
    fail_audit(project, dataset, audit)
    if next_edit != "relabel":
        while audit.paths[0] in project.labels:
            project.undo()
    if next_edit == "begin":
        with suppress(LabelerError):
            audit.begin()
    dataset.label_with_truth(project, audit.paths)
    assert project.current_audit() is None
    assert_nothing_accepted(project, audit)


def test_failed_audit_stays_failed_after_reopening(project, dataset, audit):
    fail_audit(project, dataset, audit)
    project.undo()
    with dataset.open_project(project.file) as reopened:
        assert reopened.current_audit() is None


@pytest.mark.parametrize("ending", ["abandon", "fail"])
def test_audit_ended_by_second_project_accepts_nothing(project, dataset, audit, ending):
    with dataset.open_project(project.file) as second_project:
        if ending == "abandon":
            second_project.current_audit().abandon()
        else:
            fail_audit(second_project, dataset, second_project.current_audit())
    dataset.label_with_truth(project, audit.paths)
    assert_nothing_accepted(project, audit)


def test_second_accept_does_not_add_an_undo_step(project, dataset, audit):
    dataset.label_with_truth(project, audit.paths)
    accepted = audit.accept()
    with suppress(LabelerError):
        audit.accept()
    assert get_accepted_classes(project) == accepted != {}
    project.undo()
    assert get_accepted_classes(project) == {}
    assert project.current_audit() is None
    project.redo()
    assert get_accepted_classes(project) == accepted


def test_audit_after_undone_failure_draws_a_new_sample(project, dataset, audit):
    """The same sample would let the annotator repeat the test until it passes."""
    fail_audit(project, dataset, audit)
    project.undo()
    assert set(project.start_audit(PRECISION).paths) != set(audit.paths)


@pytest.mark.parametrize("precision", [0.8, 0.95, 0.98, 0.99])
def test_offered_plan_passes_when_all_answers_are_correct(noisy_dataset, project_file, precision):
    offered_count = 0
    with noisy_dataset.open_project(project_file) as project:
        noisy_dataset.label_training_set(project)
        for remaining_count in (570, 400, 300, 200, 150, 70, 20):
            project.junk(noisy_dataset.paths[30 + remaining_count :])
            predictions = project.predict()
            try:
                audit = project.start_audit(precision)
            except LabelerError:
                continue
            project.label({path: predictions[path].label for path in audit.paths})
            # `most` is 0 when the sample covers every image, and the plan says so in advance.
            assert len(audit.accept()) == audit.most, f"{remaining_count=}"
            offered_count += audit.most > 0
            while audit.paths[0] in project.labels:
                project.undo()
    assert offered_count
