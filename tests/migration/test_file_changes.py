"""Files that changed between the last version 1 opening and the migration get no wrong class.

All fixture images have one size, and version 1 recorded a prediction by path and size only.
"""

import os
from contextlib import suppress

import pytest

from llr_labeler import LabelerError, Project
from tests.migration.version1_images import (
    EQUAL_MTIME_COUNT,
    FIXTURE_PATHS,
    encode_image,
    get_image_index,
    get_true_class,
)
from tests.statistics.datasets import get_accepted_classes

PATHS = FIXTURE_PATHS["audits"]


@pytest.fixture
def version1(create_version1_project):
    return create_version1_project("audits")


def get_exported_classes(version1, source):
    """Return {path: class name} of the rows with this `source` in the version 1 export."""
    facts = version1.expected["facts"]
    rows = ((path, facts.get(f"export {path}", "").split()) for path in PATHS)
    return {path: row[0] for path, row in rows if source in row}


def rename_files(directory, new_paths):
    """Apply {path: new path}, which may contain cycles."""
    for path in new_paths:
        (directory / path).rename(directory / f"{path}.tmp")
    for path, new_path in new_paths.items():
        (directory / f"{path}.tmp").rename(directory / new_path)


@pytest.mark.parametrize(
    "new_paths",
    [
        pytest.param({path: f"new{path}" for path in PATHS}, id="prefixed"),
        pytest.param(dict(zip(PATHS, PATHS[1:] + PATHS[:1], strict=True)), id="renumbered"),
        pytest.param(dict(zip(PATHS, PATHS[::-1], strict=True)), id="swapped"),
    ],
)
def test_labels_follow_renames_and_acceptances_stay_correct(version1, new_paths):
    rename_files(version1.directory, new_paths)
    ground_truth = {new_paths[path]: get_true_class(path) for path in PATHS}
    expected = {
        new_paths[path]: name for path, name in get_exported_classes(version1, "human").items()
    }
    for _ in range(2):
        with Project.open(version1.directory) as project:
            assert project.labels == expected
            assert get_accepted_classes(project).items() <= ground_truth.items()
    with Project.open(version1.directory) as project:
        if audit := project.current_audit():
            project.label({path: ground_truth[path] for path in audit.unanswered})
            with suppress(LabelerError):
                audit.accept()
        while True:
            assert get_accepted_classes(project).items() <= ground_truth.items()
            if not project.undo():
                break


def test_labels_follow_swap_of_files_with_equal_size_and_mtime(version1):
    """The directory listing is identical afterwards."""
    paths = PATHS[:EQUAL_MTIME_COUNT]
    new_paths = dict(zip(paths, paths[::-1], strict=True))
    rename_files(version1.directory, new_paths)
    with Project.open(version1.directory) as project:
        assert all(project.labels[new_paths[path]] == get_true_class(path) for path in paths)


def test_swapping_two_accepted_files_keeps_the_other_acceptances(version1):
    expected = get_exported_classes(version1, "accepted")
    path_by_class = {class_name: path for path, class_name in expected.items()}
    fox_path, owl_path = path_by_class["fox"], path_by_class["owl"]
    rename_files(version1.directory, {fox_path: owl_path, owl_path: fox_path})
    with Project.open(version1.directory) as project:
        accepted = get_accepted_classes(project)
    assert (accepted.pop(fox_path, "owl"), accepted.pop(owl_path, "fox")) == ("owl", "fox")
    assert accepted.keys() == expected.keys() - {fox_path, owl_path}


@pytest.mark.parametrize("source", ["human", "accepted"])
def test_overwritten_file_does_not_inherit_class(version1, source):
    path, class_name = next(iter(get_exported_classes(version1, source).items()))
    # An index beyond the fixture gives a new image, here of the next class.
    (version1.directory / path).write_bytes(encode_image(get_image_index(path) + 601))
    for _ in range(2):
        with Project.open(version1.directory) as project:
            assert path not in project.labels | get_accepted_classes(project)
            assert project.replaced == ({path: class_name} if source == "human" else {})


def test_resaved_file_keeps_its_label_or_is_reported_as_replaced(version1):
    expected = get_exported_classes(version1, "human")
    for path in PATHS[::7]:
        content = encode_image(get_image_index(path), comment="# saved again\n")
        (version1.directory / path).write_bytes(content)
    with Project.open(version1.directory) as project:
        assert project.labels | project.replaced == expected
        assert (
            get_accepted_classes(project).items()
            <= get_exported_classes(version1, "accepted").items()
        )


def test_file_resaved_after_migration_keeps_its_label(version1):
    Project.open(version1.directory).close()
    for path in PATHS[::7]:
        content = encode_image(get_image_index(path), comment="# saved again\n")
        (version1.directory / path).write_bytes(content)
    with Project.open(version1.directory) as project:
        assert project.labels == get_exported_classes(version1, "human")
        accepted = get_accepted_classes(project)
    assert accepted == get_exported_classes(version1, "accepted")


def test_reference_labels_do_not_pass_to_renumbered_files(create_version1_project):
    version1 = create_version1_project("annotations")
    paths = FIXTURE_PATHS["annotations"][50:]
    rename_files(version1.directory, dict(zip(paths, paths[1:] + paths[:1], strict=True)))
    with Project.open(version1.directory) as project:
        accuracy = project.accuracy()
    # Matching by path would give every image the class of its neighbour, and an accuracy near 0.
    assert accuracy is None or accuracy.value > 0.8


def test_acceptances_do_not_pass_to_renumbered_files_with_equal_size_and_mtime(version1):
    for path in PATHS:
        os.utime(version1.directory / path, (1e9, 1e9))
    new_paths = dict(zip(PATHS, PATHS[1:] + PATHS[:1], strict=True))
    rename_files(version1.directory, new_paths)
    ground_truth = {new_paths[path]: get_true_class(path) for path in PATHS}
    with Project.open(version1.directory) as project:
        assert get_accepted_classes(project).items() <= ground_truth.items()


def test_version_1_copy_overwriting_open_project_loses_no_label(version1):
    version1_content = version1.file.read_bytes()
    with Project.open(version1.directory) as project:
        first_path, second_path = project.propose(2)
        project.label({first_path: "local"})
        expected = project.labels | {second_path: "local"}
        version1.file.write_bytes(version1_content)
        project.label({second_path: "local"})
        assert project.labels == expected
