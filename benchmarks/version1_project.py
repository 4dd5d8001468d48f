"""A project in format version 1 whose migration lasts long enough to be interrupted.

It is the tests' dump, with more images and with undo steps that each relabel all of those.
"""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from llr_labeler import Project
from llr_labeler.dataset import hash_file

DUMP_FILE = Path(__file__).parents[1] / "tests" / "project" / "version1.sql"
# The dump has images 1 to 7, and seven undo steps of which the last is undone.
DUMP_IMAGE_COUNT = 7
DUMP_APPLIED_STEP_COUNT = 6
DUMP_LABELS = {1: "b", 2: "é", 3: "b", 6: "b"}
DUMP_SKIPPED_ID, DUMP_JUNK_ID = 4, 5
DUMP_UNDONE_LABELS = {7: "d"}
CLASS_NAMES = {2: "é", 3: "b"}
ADDED_STEP_COUNT = 40


def get_class_id(image_id: int, step: int) -> int:
    """Return an added image's class after added `step` (from 1). Each step has its own pattern."""
    return 2 + image_id // step % 2


def create_annotation_record(image_id: int, step: int) -> list[object]:
    """Return the row of the `marks` table after added `step`."""
    value = [image_id, "labelled", get_class_id(image_id, step)]
    sequence_number = 1000 * step + image_id
    return [*value, "manual", "user", 1.8e9, False, sequence_number, False, True, None]


def write_version1_project(image_directory: Path, paths: list[str]) -> None:
    """Write labels.llr for the existing files `paths`; image id i is `paths[i - 1]`."""
    added_ids = range(DUMP_IMAGE_COUNT + 1, len(paths) + 1)
    with closing(sqlite3.connect(image_directory / "labels.llr")) as database:
        database.executescript(DUMP_FILE.read_text("utf-8"))
        for image_id, path in enumerate(paths, 1):
            stat = (file := image_directory / path).stat()
            database.execute(
                "REPLACE INTO images SELECT ?, ?, ?, ?, ?, look FROM images WHERE id = 1",
                (image_id, path.encode(), stat.st_size, stat.st_mtime_ns, hash_file(file).hex()),
            )
        database.execute("UPDATE steps SET id = id + ? WHERE undone", (ADDED_STEP_COUNT,))
        database.execute("UPDATE sqlite_sequence SET seq = seq + ?", (ADDED_STEP_COUNT,))
        for step in range(1, ADDED_STEP_COUNT + 1):
            changes = [
                [
                    "marks",
                    create_annotation_record(image_id, step - 1) if step > 1 else None,
                    create_annotation_record(image_id, step),
                ]
                for image_id in added_ids
            ]
            database.execute(
                "INSERT INTO steps VALUES (?, 'Label images', 0, ?)",
                (DUMP_APPLIED_STEP_COUNT + step, zlib.compress(json.dumps(changes).encode())),
            )
        database.executemany(
            "INSERT INTO marks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [create_annotation_record(image_id, ADDED_STEP_COUNT) for image_id in added_ids],
        )
        database.execute(
            "UPDATE settings SET value = (SELECT max(tick) FROM marks) WHERE name = 'tick'"
        )
        database.commit()


def verify_migrated_project(project: Project, paths: list[str]) -> Iterator[str]:
    """Yield the faults in the labels and history of a project from `write_version1_project`."""

    def get_expected_labels(step: int) -> dict[str, str]:
        labels = {paths[image_id - 1]: label for image_id, label in DUMP_LABELS.items()}
        for image_id in range(DUMP_IMAGE_COUNT + 1, len(paths) + 1) if step else ():
            labels[paths[image_id - 1]] = CLASS_NAMES[get_class_id(image_id, step)]
        return labels

    if project.labels != get_expected_labels(ADDED_STEP_COUNT):
        yield "the labels differ from those of version 1"
    if (project.skipped, project.junked) != (
        [paths[DUMP_SKIPPED_ID - 1]],
        [paths[DUMP_JUNK_ID - 1]],
    ):
        yield "the skipped or junk images differ from those of version 1"
    redone_labels = {paths[image_id - 1]: label for image_id, label in DUMP_UNDONE_LABELS.items()}
    project.redo()
    if project.labels != get_expected_labels(ADDED_STEP_COUNT) | redone_labels:
        yield "the undone step cannot be redone"
    for step in range(ADDED_STEP_COUNT, -1, -1):
        project.undo()
        if project.labels != get_expected_labels(step):
            yield f"undo does not restore the labels of added step {step}"
            return
    if len(list(iter(project.undo, None))) != DUMP_APPLIED_STEP_COUNT or project.labels:
        yield "undoing the dump's steps does not leave an empty project"
