import errno
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from llr_labeler.errors import Cancelled, LabelerError
from llr_labeler.formats import EXPORT_FORMATS
from llr_labeler.locations import EXPORT_MARKER

FILE_FORMATS = [name for name, entry in EXPORT_FORMATS.items() if entry.suffix]
DIRECTORY_FORMATS = [name for name in EXPORT_FORMATS if name not in FILE_FORMATS]
CAT_LABELS = {f"{index}.jpg": "cat" for index in range(20)}
DOG_LABELS = dict.fromkeys(CAT_LABELS, "dog")
FOREIGN_CONTENT = b"sample,temperature\n17,21.5\n"
# Exports DOG_LABELS, and exits without cleanup before the rename or deletion number argv[4].
KILLED_EXPORT_SCRIPT = """
import itertools, os, sys
from pathlib import Path
from llr_labeler.formats import ExportRecord, ExportRequest, write_labels

output_path, image_directory, format, kill_index = sys.argv[1:]
event_indices = itertools.count()

def exit_at_event(event, arguments):
    if event in ("os.rename", "os.remove", "shutil.rmtree"):
        if next(event_indices) == int(kill_index):
            os._exit(9)

records = [ExportRecord(f"{index}.jpg", "dog", "human", None, "manual") for index in range(20)]
sys.addaudithook(exit_at_event)
write_labels(Path(output_path), ExportRequest(Path(image_directory), records, 20), format)
"""


def read_tree(path):
    """Return the content of a file, or {relative path: content} of a directory."""
    if path.is_file():
        return path.read_bytes()
    return {
        entry.relative_to(path): entry.is_file() and entry.read_bytes() for entry in path.rglob("*")
    }


def find_file(output_directory, name):
    return next(output_directory.rglob(name))


def overwrite_with_equal_stat(file):
    stat = file.stat()
    file.write_bytes(file.read_bytes().replace(b"cat", b"cow").replace(b"PNG", b"GNP"))
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))


@pytest.mark.parametrize("format", EXPORT_FORMATS)
@pytest.mark.parametrize(
    ("error", "expected_type"),
    [(Cancelled(), Cancelled), (OSError(errno.ENOSPC, "No space left"), LabelerError)],
)
def test_failed_export_changes_nothing(dataset, tmp_path, format, error, expected_type):
    def raise_at_end(stage, done, total):
        if total and done == total:
            raise error

    dataset.export_labels(format, CAT_LABELS)
    expected = read_tree(tmp_path)
    with pytest.raises(expected_type):
        dataset.export_labels(format, DOG_LABELS, progress=raise_at_end)
    assert read_tree(tmp_path) == expected


@pytest.mark.parametrize("format", ["csv", "imagefolder"])
@pytest.mark.parametrize("failing_index", [0, 1])
def test_failed_rename_restores_previous_output(
    dataset, tmp_path, monkeypatch, format, failing_index
):
    output_path = dataset.export_labels(format, CAT_LABELS)
    overwrite_with_equal_stat(output_path if format == "csv" else find_file(output_path, "*.jsonl"))
    expected = read_tree(tmp_path)
    rename_indices = iter(range(10))

    def rename_or_fail(path, target):
        if next(rename_indices) == failing_index:
            raise PermissionError(errno.EACCES, "In use")
        os.replace(path, target)  # noqa: PTH105

    monkeypatch.setattr(Path, "rename", rename_or_fail)
    monkeypatch.setattr(Path, "replace", rename_or_fail)
    with pytest.raises(LabelerError, match="In use"):
        dataset.export_labels(format, DOG_LABELS)
    assert read_tree(tmp_path) == expected


@pytest.mark.parametrize("format", ["csv", "imagefolder"])
@pytest.mark.parametrize("is_edited", [False, True])
def test_kill_at_any_rename_leaves_complete_outputs(dataset, tmp_path, format, is_edited):
    for kill_index in range(5):
        (tmp_path / str(kill_index)).mkdir()
        output_path = tmp_path / str(kill_index) / "out"
        dataset.export_labels(format, CAT_LABELS, output_path=output_path)
        if is_edited:
            overwrite_with_equal_stat(
                output_path if format == "csv" else find_file(output_path, "*.jsonl")
            )
        previous_content = read_tree(output_path)
        arguments = [output_path, dataset.directory, format, str(kill_index)]
        process = subprocess.run([sys.executable, "-c", KILLED_EXPORT_SCRIPT, *arguments])
        assert process.returncode in (0, 9)
        outputs = [path for path in output_path.parent.glob("out*") if read_tree(path)]
        new_outputs = [path for path in outputs if read_tree(path) != previous_content]
        assert all(dataset.import_labels(path).labels == DOG_LABELS for path in new_outputs)
        assert len(outputs) > len(new_outputs) or (new_outputs and not is_edited)
        if process.returncode == 0:
            assert len(outputs) == 1 + is_edited


def test_only_expired_temporary_paths_are_deleted(dataset, tmp_path):
    expired, active = (
        tmp_path / ".llr-unfinished-1000-a",
        tmp_path / ".llr-unfinished-99999999999-a",
    )
    expired.mkdir()
    active.mkdir()
    dataset.export_labels("csv", CAT_LABELS)
    assert (expired.exists(), active.exists()) == (False, True)


@pytest.mark.parametrize("format", ["csv", "folders"])
@pytest.mark.parametrize(
    "name", ["1.jpg", "new.PNG", "image.csv", "labels.llr", "project.db", "sub", ".", "..", "no/x"]
)
def test_images_projects_and_foreign_directories_are_rejected(dataset, tmp_path, format, name):
    dataset.add_images(["1.jpg", "image.csv", "sub/2.jpg"])
    for project_name in ("labels.llr", "project.db"):
        with closing(sqlite3.connect(dataset.directory / project_name)) as database:
            database.execute("create table labels (name)")
    expected = read_tree(tmp_path)
    with pytest.raises(LabelerError):
        dataset.export_labels(format, {"1.jpg": "cat"}, output_path=dataset.directory / name)
    assert read_tree(tmp_path) == expected


@pytest.mark.parametrize("format", EXPORT_FORMATS)
def test_repeated_export_creates_no_copies(dataset, tmp_path, caplog, format):
    for labels in (CAT_LABELS, DOG_LABELS, DOG_LABELS, {"1.jpg": "\0"}, CAT_LABELS):
        output_path = dataset.export_labels(format, labels)
        assert dataset.import_labels(output_path).labels == labels
    assert set(tmp_path.iterdir()) == {dataset.directory, output_path}
    assert not caplog.records


@pytest.mark.parametrize("format", DIRECTORY_FORMATS)
def test_replacing_linked_export_keeps_originals(dataset, format):
    output_directory = dataset.export_labels(format, CAT_LABELS, link=True)
    (output_directory / "Thumbs.db").write_bytes(b"thumbnails")
    expected = read_tree(dataset.directory)
    dataset.export_labels(format, {"1.jpg": "dog"})
    assert [file.name for file in output_directory.rglob("*.jpg")] == ["1.jpg"]
    assert (read_tree(dataset.directory), dataset.preserved_paths) == (expected, [])


@pytest.mark.parametrize("format", FILE_FORMATS)
def test_foreign_and_edited_files_are_preserved_under_distinct_names(
    dataset, tmp_path, caplog, format
):
    output_file = tmp_path / "a.txt"
    output_file.write_bytes(FOREIGN_CONTENT)
    dataset.export_labels(format, CAT_LABELS, output_path=output_file)
    overwrite_with_equal_stat(output_file)
    edited_content = output_file.read_bytes()
    dataset.export_labels(format, DOG_LABELS, output_path=output_file)
    assert {file.name: file.read_bytes() for file in dataset.preserved_paths} == {
        "a (before export).txt": FOREIGN_CONTENT,
        "a (before export 2).txt": edited_content,
    }
    assert all(str(file) in caplog.text for file in dataset.preserved_paths)
    assert dataset.import_labels(output_file).labels == DOG_LABELS


def test_empty_file_and_empty_directory_are_replaced(dataset, tmp_path):
    (tmp_path / "out.csv").touch()
    (tmp_path / "out").mkdir()
    output_paths = {dataset.export_labels(format, CAT_LABELS) for format in ("csv", "folders")}
    assert set(tmp_path.iterdir()) == {dataset.directory, *output_paths}


@pytest.mark.skipif(sys.platform == "win32", reason="symbolic links require a privilege")
def test_symbolic_link_target_is_preserved(dataset, tmp_path):
    (tmp_path / "data.csv").write_bytes(FOREIGN_CONTENT)
    (tmp_path / "out.csv").symlink_to("data.csv")
    assert dataset.export_labels("csv", CAT_LABELS).is_symlink()
    assert [file.read_bytes() for file in dataset.preserved_paths] == [FOREIGN_CONTENT]


@pytest.mark.parametrize("format", ["csv", "folders"])
def test_edit_during_export_is_preserved(dataset, format):
    output_path = dataset.export_labels(format, CAT_LABELS)
    edited_file = output_path if format == "csv" else output_path / "notes.txt"

    def edit_at_end(stage, done, total):
        if total and done == total:
            edited_file.write_bytes(FOREIGN_CONTENT)

    dataset.export_labels(format, DOG_LABELS, progress=edit_at_end)
    (preserved_path,) = dataset.preserved_paths
    preserved_file = preserved_path if format == "csv" else preserved_path / "notes.txt"
    assert preserved_file.read_bytes() == FOREIGN_CONTENT


MODIFICATIONS = {
    "added file": lambda export, _: (export / "train/notes.txt").write_text("notes"),
    "added metadata": lambda export, _: (export / "metadata.jsonl").write_text("{}"),
    "edited image": lambda export, _: overwrite_with_equal_stat(find_file(export, "1.jpg")),
    "moved image": lambda export, _: find_file(export, "1.jpg").rename(export / "1.jpg"),
    "deleted original": lambda _, image_directory: (image_directory / "1.jpg").unlink(),
    "damaged manifest": lambda export, _: (export / EXPORT_MARKER).write_text("["),
}


@pytest.mark.parametrize("format", DIRECTORY_FORMATS)
@pytest.mark.parametrize("modification", MODIFICATIONS)
def test_modified_directory_is_preserved(dataset, caplog, format, modification):
    output_directory = dataset.export_labels(format, CAT_LABELS, val_fraction=0.2)
    MODIFICATIONS[modification](output_directory, dataset.directory)
    expected = read_tree(output_directory)
    for label in ("dog", "cow"):
        dataset.export_labels(format, {"2.jpg": label})
    assert list(map(read_tree, dataset.preserved_paths)) == [expected]
    assert "out (before export)" in caplog.text


def test_export_containing_project_file_is_rejected(dataset, tmp_path):
    (dataset.export_labels("folders", CAT_LABELS) / "labels.llr").write_bytes(b"project")
    expected = read_tree(tmp_path)
    with pytest.raises(LabelerError, match="contains the project file"):
        dataset.export_labels("folders", DOG_LABELS)
    assert read_tree(tmp_path) == expected


@pytest.mark.parametrize("format", EXPORT_FORMATS)
def test_without_history_only_reproducible_exports_are_deleted(dataset, isolated_home, format):
    dataset.export_labels(format, CAT_LABELS)
    for labels, expected_count in ((CAT_LABELS, 0), (DOG_LABELS, format != "folders")):
        shutil.rmtree(isolated_home, ignore_errors=True)
        dataset.export_labels(format, labels)
        assert len(dataset.preserved_paths) == expected_count


@pytest.mark.parametrize("format", EXPORT_FORMATS)
def test_empty_export_warns_and_preserves_previous_export(dataset, caplog, format):
    expected = read_tree(dataset.export_labels(format, CAT_LABELS))
    for _ in range(2):
        dataset.export_labels(format, {})
    assert list(map(read_tree, dataset.preserved_paths)) == [expected]
    assert caplog.text.count("no labels to export") == 2


def test_missing_image_is_named_in_error(dataset, tmp_path):
    dataset.paths.append("missing.jpg")
    with pytest.raises(LabelerError, match=r"missing\.jpg is missing"):
        dataset.export_labels("folders", {"1.jpg": "cat", "missing.jpg": "cat"})
    assert list(tmp_path.iterdir()) == [dataset.directory]


@pytest.mark.parametrize(
    ("format", "options"),
    [("xml", {}), ("csv", {"val_fraction": 0.2}), ("folders", {"val_fraction": 1})],
)
def test_invalid_options_are_rejected(dataset, tmp_path, format, options):
    with pytest.raises(LabelerError):
        dataset.export_labels(format, CAT_LABELS, output_path=tmp_path / "out", **options)


def test_registry_imports_no_reader_or_writer():
    code = "import sys; from llr_labeler.formats import EXPORT_FORMATS; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in modules if ".formats." in name] == ["llr_labeler.formats.registry"]
    assert "numpy" not in modules
