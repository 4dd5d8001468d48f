"""Project files that are killed, corrupt, deleted, overwritten, read-only or moved."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from benchmarks.kills import run_kill_trial
from llr_labeler import LabelerError, Project
from llr_labeler.errors import CorruptProjectError, ProjectFileUnavailableError, SaveError
from llr_labeler.services.recovery import forget_saved_file, recover_project
from llr_labeler.storage import backups, location
from llr_labeler.storage.schema import FORMAT_VERSION
from tests.image_factory import write_dataset

LABELS = {"img0.png": "a"}
requires_posix = pytest.mark.skipif(os.name == "nt", reason="Windows locks an open file in place")


@pytest.fixture
def project_file(image_directory, ground_truth):
    save_labels(image_directory, LABELS)
    return image_directory / "labels.llr"


def save_labels(directory, labels, **options):
    with Project.open(directory, wait=False, **options) as project:
        project.label(labels)


def read_labels(directory, **options):
    with Project.open(directory, wait=False, **options) as project:
        return project.labels


def find_unmerged_files(project):
    return project.services.project_file.find_unmerged_files()


@pytest.mark.parametrize("operation", ["label", "import", "export", "migrate"])
def test_kill_loses_nothing(tmp_path, operation):
    assert run_kill_trial(tmp_path, operation, delay=0.15) == []


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda content: b"",
        lambda content: b"path,label\n" * 500,
        lambda content: content[: len(content) // 2],
        lambda content: content[:4096] + b"\xff" * (len(content) - 4096),
    ],
)
def test_corrupt_file_is_preserved_and_restorable(project_file, corrupt):
    content = corrupt(project_file.read_bytes())
    project_file.write_bytes(content)
    with pytest.raises(CorruptProjectError) as raised:
        Project.open(project_file.parent)
    assert raised.value.backup_file
    assert project_file.read_bytes() == content
    assert Project.restore_backup(project_file).read_bytes() == content
    assert read_labels(project_file.parent) == LABELS


def test_backups_rotate(project_file):
    for index in range(backups.MAX_BACKUPS):
        save_labels(project_file.parent, {"img1.png": str(index)})
    assert len(backups.list_backups(project_file)) == backups.MAX_BACKUPS


def test_restore_skips_corrupt_backup(project_file):
    save_labels(project_file.parent, {"img1.png": "b"})
    backups.list_backups(project_file)[0].write_bytes(b"corrupt")
    project_file.unlink()
    recover_project(project_file.parent)
    assert read_labels(project_file.parent).items() >= LABELS.items()


def test_restore_rejects_valid_project(project_file):
    with pytest.raises(LabelerError, match="nothing was restored"):
        recover_project(project_file.parent)


def test_work_after_deletion_neither_buries_backup_nor_is_lost(project_file, image_directory):
    project_file.unlink()
    with Project.open(image_directory, wait=False) as project:
        assert project.services.project_file.lost_backup
    for index in range(backups.MAX_BACKUPS + 1):
        save_labels(image_directory, {"img1.png": str(index)})
    displaced_file = recover_project(image_directory).displaced_file
    with Project.open(image_directory, wait=False) as project:
        assert project.labels == LABELS
        assert find_unmerged_files(project) == [displaced_file]
        assert project.merge(displaced_file).added == 1


@pytest.mark.parametrize("is_reopened", [False, True])
def test_restore_recovers_deleted_file_of_moved_directory(project_file, tmp_path, is_reopened):
    # A newer project with the same file names, and other images.
    write_dataset(tmp_path / "unrelated", seed=1)
    save_labels(tmp_path / "unrelated", {"img0.png": "wrong"})
    project_file.unlink()
    moved_directory = project_file.parent.rename(tmp_path / "moved")
    if is_reopened:
        assert read_labels(moved_directory) == {}
    recover_project(moved_directory)
    assert read_labels(moved_directory) == LABELS


def test_newer_format_is_rejected_unmodified(project_file):
    with closing(sqlite3.connect(project_file)) as database:
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    content = project_file.read_bytes()
    with pytest.raises(LabelerError, match="newer"):
        Project.open(project_file.parent)
    assert project_file.read_bytes() == content


def test_out_of_range_id_is_rejected(project_file):
    with closing(sqlite3.connect(project_file)) as database, database:
        database.execute("UPDATE items SET id = 1 << 60")
    with pytest.raises(LabelerError, match="out of range"):
        Project.open(project_file.parent)


def test_full_disk_saves_nothing_until_save_as(project_file, ground_truth, tmp_path):
    labels = {path: path * 50 for path in ground_truth}
    with Project.open(project_file.parent, wait=False) as project:
        project.services.project_file._database.connection.query_rows("PRAGMA max_page_count = 1")
        with pytest.raises(SaveError, match="full"):
            project.label(labels)
        assert (project.labels, project.classes) == (LABELS, ["a"])
        project.save_as(tmp_path / "elsewhere.llr")
        project.label(labels)
    with Project.open(project_file.parent, wait=False) as project:
        assert project.labels == labels
        assert find_unmerged_files(project) == []


@requires_posix
def test_directory_deleted_while_open_can_be_saved_elsewhere(project_file, tmp_path):
    shutil.copytree(project_file.parent, tmp_path / "copy")
    with Project.open(project_file.parent) as project:
        shutil.rmtree(project_file.parent)
        with pytest.raises(SaveError):
            project.label({"img1.png": "b"})
        assert project.export(tmp_path / "labels.csv") == 1
        project.save_as(tmp_path / "recovered.llr")
        project.label({"img1.png": "b"})
    labels = read_labels(tmp_path / "copy", project_file=tmp_path / "recovered.llr")
    assert labels == LABELS | {"img1.png": "b"}


def test_read_only_directory_keeps_external_project_after_move(project_file, tmp_path, monkeypatch):
    content, moved_directory = project_file.read_bytes(), tmp_path / "moved"
    with monkeypatch.context() as patch:
        patch.setattr(location, "is_writable", lambda directory: False)
        save_labels(project_file.parent, {"img1.png": "b"})
        project_file.parent.rename(moved_directory)
        with Project.open(moved_directory, wait=False) as project:
            assert project.labels == LABELS | {"img1.png": "b"}
            assert find_unmerged_files(project) == []
    assert (moved_directory / "labels.llr").read_bytes() == content
    with Project.open(moved_directory, wait=False) as project:
        (external_file,) = find_unmerged_files(project)
        assert project.merge(external_file).added == 1
        assert find_unmerged_files(project) == []


@pytest.fixture
def saved_file(project_file, tmp_path):
    """The target of `save_as`, which has one more label than `project_file`."""
    with Project.open(project_file.parent, wait=False) as project:
        project.save_as(tmp_path / "drive" / "current.llr")
        project.label({"img1.png": "b"})
        return project.file


def test_saved_file_has_backup(saved_file, image_directory):
    saved_file.write_bytes(b"corrupt")
    Project.restore_backup(saved_file)
    assert len(read_labels(image_directory)) == 2


def test_saved_file_is_found_after_directory_moves(saved_file, image_directory, tmp_path):
    assert len(read_labels(image_directory.rename(tmp_path / "moved"))) == 2


@pytest.mark.parametrize(("remedy", "label_count"), [(recover_project, 2), (forget_saved_file, 1)])
def test_unreachable_saved_file_raises(saved_file, image_directory, remedy, label_count):
    shutil.rmtree(saved_file.parent)
    with pytest.raises(ProjectFileUnavailableError, match=r"current\.llr"):
        Project.open(image_directory)
    remedy(image_directory)
    assert len(read_labels(image_directory)) == label_count
    assert not saved_file.parent.exists()


@pytest.mark.parametrize(
    "overwrite", [shutil.copyfile, pytest.param(os.replace, marks=requires_posix)]
)
@pytest.mark.parametrize("next_call", ["label", "labels", "close"])
def test_overwrite_by_diverged_copy_loses_no_label(project_file, tmp_path, overwrite, next_call):
    directory, remote_file = project_file.parent, tmp_path / "remote.llr"
    save_labels(directory, {"img5.png": "a"})
    shutil.copyfile(project_file, remote_file)
    save_labels(directory, {"img1.png": "remote", "img5.png": "remote"}, project_file=remote_file)
    expected = {
        "img0.png": "local",
        "img1.png": "remote",
        "img2.png": "local",
        "img5.png": "remote",
    }
    with Project.open(directory, wait=False) as project:
        project.label({"img2.png": "local", "img0.png": "local"})
        overwrite(remote_file, project_file)
        if next_call == "label":
            project.label({"img3.png": "local"})
            expected["img3.png"] = "local"
        if next_call != "close":
            assert project.labels == expected
            assert len(project.services.project_file.pop_notices()) == 1
    with Project.open(directory, wait=False) as project:
        assert project.labels == expected
        assert find_unmerged_files(project) == []


def test_overwrite_by_older_copy_is_reverted(project_file):
    with Project.open(project_file.parent, wait=False) as project:
        old_content = project_file.read_bytes()
        project.rename_class("a", "renamed")
        project_file.write_bytes(old_content)
        project.label({"img1.png": "b"})
        assert [project.undo().title, project.undo().title] == ["Label 1 image", "Rename a"]
        project.redo()
    assert read_labels(project_file.parent) == {"img0.png": "renamed"}


@pytest.fixture
def diverged_file(project_file, tmp_path):
    """A copy of `project_file`, which has the classes a and b, with one more label."""
    save_labels(project_file.parent, {"img1.png": "b"})
    file = shutil.copyfile(project_file, tmp_path / "remote.llr")
    save_labels(project_file.parent, {"img5.png": "b"}, project_file=file)
    return file


def test_overwrite_keeps_local_renames_removals_and_skips(project_file, diverged_file):
    with Project.open(project_file.parent, wait=False) as project:
        for name, new_name in [("a", "temporary"), ("b", "a"), ("temporary", "b")]:
            project.rename_class(name, new_name)
        project.label({"img2.png": "b"})
        project.unlabel(["img1.png"])
        project.skip(["img7.png"])
        shutil.copyfile(diverged_file, project_file)
        assert project.labels == {"img0.png": "b", "img2.png": "b", "img5.png": "a"}
        assert project.skipped == ["img7.png"]


def test_edits_after_overwrite_apply_to_merged_labels(project_file, diverged_file):
    with Project.open(project_file.parent, wait=False) as project:
        project.label({"img2.png": "a", "img3.png": "a"})
        shutil.copyfile(diverged_file, project_file)
        project.unlabel(["img3.png"])
        project.rename_class("a", "c")
        expected = {"img0.png": "c", "img1.png": "b", "img2.png": "c", "img5.png": "b"}
        assert project.labels == expected
        assert [step.title for step in iter(project.undo, None)] == ["Rename a", "Unlabel 1 image"]


def test_file_truncated_while_open_raises_save_error(project_file, tmp_path):
    with Project.open(project_file.parent, wait=False) as project:
        project_file.write_bytes(b"")
        with pytest.raises(SaveError):
            project.label({"img0.png": "b"})
        project.save_as(tmp_path / "recovered.llr")
        assert project.labels == LABELS


def test_file_saved_inside_directory_is_found_after_move(project_file, tmp_path):
    with Project.open(project_file.parent, wait=False) as project:
        project.save_as(project_file.with_name("new.llr"))
        project.label({"img0.png": "new"})
    assert read_labels(project_file.parent.rename(tmp_path / "moved")) == {"img0.png": "new"}


def test_unreachable_saved_file_raises_after_move(saved_file, image_directory, tmp_path):
    shutil.rmtree(saved_file.parent)
    moved_directory = image_directory.rename(tmp_path / "moved")
    with pytest.raises(ProjectFileUnavailableError):
        Project.open(moved_directory)
    recover_project(moved_directory)
    assert len(read_labels(moved_directory)) == 2


def test_restored_project_supersedes_the_one_it_displaced(project_file, image_directory):
    project_file.unlink()
    save_labels(image_directory, {"img1.png": "b"})
    recover_project(image_directory)
    with pytest.raises(LabelerError, match="nothing was restored"):
        recover_project(image_directory)
    project_file.unlink()
    recover_project(image_directory)
    assert read_labels(image_directory) == LABELS


def test_backup_of_moved_directory_is_offered_and_survives_new_labels(project_file, tmp_path):
    project_file.unlink()
    moved_directory = project_file.parent.rename(tmp_path / "moved")
    with Project.open(moved_directory, wait=False) as project:
        assert project.services.project_file.lost_backup
        project.label({"img1.png": "b"})
    (moved_directory / "img0.png").rename(moved_directory / "renamed.png")
    recover_project(moved_directory)
    assert read_labels(moved_directory) == {"renamed.png": "a"}
