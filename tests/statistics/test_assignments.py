"""Pending checks and proposals keep their purpose until they are answered."""

import pytest

from tests.statistics.datasets import get_wrong_class, read_origins, write_label_file


@pytest.fixture
def dataset(separable_dataset):
    return separable_dataset


@pytest.fixture
def project(dataset, project_file):
    with dataset.open_project(project_file) as project:
        dataset.label_training_set(project)
        yield project


def assert_origins(project, expected_origins):
    origins = read_origins(project, project.file.with_suffix(".csv"))
    assert {path: origins[path] for path in expected_origins} == expected_origins


@pytest.mark.parametrize("is_second_project", [False, True])
def test_propose_does_not_take_over_pending_checks(project, dataset, is_second_project):
    with dataset.open_project(project.file) as second_project:
        check_paths = project.draw_checks(20)
        (second_project if is_second_project else project).propose(270, "random")
    dataset.label_with_truth(project, check_paths)
    assert_origins(project, dict.fromkeys(check_paths, "check"))
    assert project.accuracy().n == 20


@pytest.mark.parametrize("is_second_project", [False, True])
def test_propose_and_draw_checks_do_not_take_over_audit(project, dataset, is_second_project):
    with dataset.open_project(project.file) as second_project:
        audit = project.start_audit(0.9)
        caller = second_project if is_second_project else project
        assert not set(caller.propose(270, "random")) & set(audit.paths)
        assert not set(caller.draw_checks(270)) & set(audit.paths)
    dataset.label_with_truth(project, audit.paths)
    assert_origins(project, dict.fromkeys(audit.paths, "check"))
    assert len(audit.accept()) == audit.most


def test_two_projects_keep_each_others_assignments(project, dataset):
    with dataset.open_project(project.file) as second_project:
        check_paths = project.draw_checks(20)
        first_proposals = project.propose(10, "random")
        second_proposals = second_project.propose(3)
        second_project.draw_checks(1)
    expected_origins = dict.fromkeys([*first_proposals, *second_proposals], "proposal")
    expected_origins |= dict.fromkeys(check_paths, "check")
    with dataset.open_project(project.file) as reopened:
        dataset.label_with_truth(reopened, expected_origins)
        assert_origins(reopened, expected_origins)
        assert reopened.accuracy().n == 20


def test_check_drawn_by_one_project_counts_when_another_answers_it(project, dataset):
    with dataset.open_project(project.file) as second_project:
        dataset.label_with_truth(second_project, project.draw_checks(20))
    assert project.accuracy().n == 20


@pytest.mark.parametrize("next_edit", ["none", "relabel", "undo"])
def test_check_with_prediction_shown_does_not_count(project, dataset, next_edit):
    dataset.label_with_truth(project, project.draw_checks(20))
    check_paths = project.draw_checks(2)
    dataset.label_with_truth(project, check_paths, prediction_shown=True)
    if next_edit == "relabel":
        project.label({path: get_wrong_class(dataset.ground_truth[path]) for path in check_paths})
    elif next_edit == "undo":
        project.undo()
    dataset.label_with_truth(project, check_paths)
    assert project.accuracy().n == 20


def test_imported_check_does_not_count(project, dataset, tmp_path):
    dataset.label_with_truth(project, project.draw_checks(20))
    labels = {path: dataset.ground_truth[path] for path in project.draw_checks(2)}
    project.import_labels(write_label_file(tmp_path / "labels.csv", labels))
    assert project.accuracy().n == 20
