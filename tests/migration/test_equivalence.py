"""A migrated project reports what release 0.1.0 reported for the same file."""

import os
import shutil

import pytest

from llr_labeler import Project
from tests.migration.metadata import read_metadata
from tests.migration.observations import observe_history, observe_pending_answers, observe_project
from tests.migration.version1_images import BASE_MTIME, FIXTURE_PATHS, get_true_class, write_images


@pytest.fixture(params=FIXTURE_PATHS)
def version1(request, create_version1_project):
    return create_version1_project(request.param)


def test_state_matches_on_first_and_second_opening(version1):
    for _ in range(2):
        with Project.open(version1.directory) as project:
            assert observe_project(project, read_metadata) == version1.expected["facts"]


def test_state_matches_in_copied_directory(version1, tmp_path):
    copied_directory = shutil.copytree(version1.directory, tmp_path / "copy")
    with Project.open(copied_directory) as project:
        assert observe_project(project, read_metadata) == version1.expected["facts"]


def test_annotations_match_after_mtimes_change(create_version1_project):
    version1 = create_version1_project("annotations")
    for file in version1.directory.glob("*.pgm"):
        os.utime(file, (BASE_MTIME + 86_400,) * 2)
    with Project.open(version1.directory) as project:
        facts = observe_project(project, read_metadata)
    # Reference labels have no content hash in version 1.
    assert facts | {"accuracy": None} == version1.expected["facts"] | {"accuracy": None}


def test_every_undo_and_redo_step_matches(version1):
    with Project.open(version1.directory) as project:
        steps = observe_history(project, read_metadata)
        for step, expected_step in zip(steps, version1.expected["history"], strict=True):
            assert step == expected_step


def test_pending_assignments_and_audit_resume(version1):
    with Project.open(version1.directory) as project:
        changes = list(observe_pending_answers(project, version1.expected["pending_paths"]))
    assert changes == version1.expected["pending_answers"]


def test_missing_label_returns_with_its_file(create_version1_project):
    version1 = create_version1_project("annotations")
    Project.open(version1.directory).close()
    (path,) = version1.expected["deleted_paths"]
    write_images(version1.directory, [f"returned/{path}"])
    with Project.open(version1.directory) as project:
        assert project.labels[f"returned/{path}"] == get_true_class(path)
        assert project.missing == {}


def test_new_edit_is_undone_before_migrated_steps(create_version1_project):
    version1 = create_version1_project("annotations")
    with Project.open(version1.directory) as project:
        project.label({"089.pgm": "new class"})
        assert list(project.labels)[-1] == "089.pgm"
        assert project.redo() is None
        project.undo()
        assert observe_project(project, read_metadata) == version1.expected["facts"]
        assert f"undo {project.undo().title}" == version1.expected["history"][0]["step"]
