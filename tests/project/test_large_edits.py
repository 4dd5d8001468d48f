"""Edits of more rows than one batch or the statement log holds."""

import numpy as np
import pytest
from PIL import Image

from llr_labeler import Project
from llr_labeler.arrays import BATCH_SIZE
from llr_labeler.errors import Cancelled
from llr_labeler.storage.connection import StatementLog


@pytest.fixture(scope="module")
def large_directory(tmp_path_factory):
    directory, rng = tmp_path_factory.mktemp("large"), np.random.default_rng(0)
    for index in range(BATCH_SIZE + 50):
        Image.fromarray(rng.integers(0, 256, (4, 4), np.uint8)).save(directory / f"{index}.pgm")
    return directory


def test_edits_that_span_batches_are_saved_undone_and_merged(large_directory, tmp_path):
    file = tmp_path / "labels.llr"
    with Project.open(large_directory, project_file=file) as project:
        labels = {
            path: "a" if index % 100 else "b" for index, path in enumerate(project.paths[::-1])
        }
        project.label(labels)
        project.merge_classes("a", "b")
    with Project.open(large_directory, project_file=file) as project:
        assert set(project.labels.values()) == {"b"}
        project.undo()
        assert list(project.labels.items()) == list(labels.items())
        assert project.undo().paths == list(labels)
        assert (project.labels, project.classes) == ({}, [])
        project.redo()
    with Project.open(large_directory, project_file=tmp_path / "other.llr") as other_project:
        assert other_project.merge(file).added == len(labels)
        assert list(other_project.labels.items()) == list(labels.items())


def test_cancelled_import_adds_no_labels(large_directory, tmp_path):
    def cancel_in_second_batch(stage, done, total):
        if stage == "Recording images" and done >= BATCH_SIZE:
            raise Cancelled

    with Project.open(large_directory, project_file=tmp_path / "labels.llr") as project:
        label_file = tmp_path / "labels.csv"
        label_file.write_text("path,label\n" + "".join(f"{path},a\n" for path in project.paths))
        with pytest.raises(Cancelled):
            project.import_labels(label_file, progress=cancel_in_second_batch)
        assert (project.labels, project.undo()) == ({}, None)
        assert project.import_labels(label_file).added == len(project.paths)


def test_replica_is_current_after_statement_log_overflows(
    project, ground_truth, tmp_path, monkeypatch
):
    monkeypatch.setattr(StatementLog, "MAX_ROWS", 50)
    project.label(ground_truth)
    project.unlabel(["img0.png"])
    project.file.write_bytes(b"corrupt")
    project.save_as(tmp_path / "recovered.llr")
    assert project.labels == dict(list(ground_truth.items())[1:])
    assert project.undo().paths == ["img0.png"]
