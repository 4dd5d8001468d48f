"""Migration never leaves the only copy of a project in a partial state."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from llr_labeler import LabelerError, Project
from llr_labeler.locations import get_data_directory
from llr_labeler.storage.schema import FORMAT_VERSION
from tests.migration.metadata import read_metadata
from tests.migration.observations import observe_project

REPOSITORY_ROOT = Path(__file__).parents[2]
SUBPROCESS_TIMEOUT_SECONDS = 120
KILLED_EXIT_STATUS = 9

# Exits without cleanup at the first SQL statement that contains argv[2]. The one-page cache makes
# SQLite write uncommitted pages to the file, so that the next opening needs the journal.
KILL_SCRIPT = f"""
import os, sqlite3, sys
from llr_labeler import Project

def exit_on_match(statement):
    if sys.argv[2] in statement:
        os._exit({KILLED_EXIT_STATUS})

def connect_with_trace(*arguments, connect=sqlite3.connect, **options):
    connection = connect(*arguments, **options)
    connection.execute("PRAGMA cache_size = 1")
    connection.set_trace_callback(exit_on_match)
    return connection

sqlite3.connect = connect_with_trace
Project.open(sys.argv[1], wait=False)
"""

# Opens the project once a line arrives on stdin, and labels argv[2].
LABEL_SCRIPT = """
import sys
from llr_labeler import Project

print(flush=True)
input()
with Project.open(sys.argv[1]) as project:
    project.label({sys.argv[2]: "fox"})
"""


@pytest.fixture
def version1(create_version1_project):
    return create_version1_project("annotations")


def dump_database(file):
    """Return the format version and the SQL that recreates `file`."""
    with closing(sqlite3.connect(file)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0], list(connection.iterdump())


def find_version1_backups():
    return [file for file in get_data_directory().rglob("*.llr") if dump_database(file)[0] == 1]


def assert_opens_complete(version1):
    with Project.open(version1.directory) as project:
        assert observe_project(project, read_metadata) == version1.expected["facts"]
    assert dump_database(version1.file)[0] == FORMAT_VERSION


def test_backup_is_identical_and_survives_rotation(version1):
    original_dump = dump_database(version1.file)
    for index in range(12):
        with Project.open(version1.directory, wait=False) as project:
            project.add_classes([f"class {index}"])
    assert list(map(dump_database, find_version1_backups())) == [original_dump]


def test_backup_restores_file_corrupted_after_migration(version1):
    Project.open(version1.directory, wait=False).close()
    version1_backups = find_version1_backups()
    for file in set(get_data_directory().rglob("*.llr")) - set(version1_backups):
        file.unlink()
    version1.file.write_bytes(b"corrupt" * 1000)
    Project.restore_backup(version1.file)
    assert_opens_complete(version1)


def test_file_is_not_migrated_if_backup_fails(version1):
    original_content = version1.file.read_bytes()
    (get_data_directory() / "backups").write_text("a file blocks the backup directory")
    with pytest.raises(LabelerError):
        Project.open(version1.directory)
    assert version1.file.read_bytes() == original_content


def test_merge_does_not_modify_version_1_source(version1, tmp_path):
    source_file = version1.file.rename(tmp_path / "source.llr")
    original_content, original_mtime = source_file.read_bytes(), source_file.stat().st_mtime_ns
    with Project.open(version1.directory, "pixels") as project:
        report = project.merge(source_file)
        facts = observe_project(project, read_metadata)
    assert source_file.read_bytes() == original_content
    assert source_file.stat().st_mtime_ns == original_mtime
    assert report.unmatched == version1.expected["deleted_paths"]
    expected = version1.expected["facts"]
    assert facts["junked"] == expected["junked"]
    for path in expected["label order"].split():
        for key in (f"export {path}", f"annotation {path}"):
            assert facts[key] == expected[key]


@pytest.mark.parametrize("denied_action", [sqlite3.SQLITE_INSERT, sqlite3.SQLITE_DROP_TABLE])
def test_sql_error_leaves_version_1_file(version1, monkeypatch, denied_action):
    original_dump, connect = dump_database(version1.file), sqlite3.connect

    def authorize_action(action, table, *_):
        is_denied = action == denied_action and not table.startswith("sqlite_")
        return sqlite3.SQLITE_DENY if is_denied else sqlite3.SQLITE_OK

    def connect_with_authorizer(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_authorizer(authorize_action)
        return connection

    with monkeypatch.context() as patch, pytest.raises(LabelerError):
        patch.setattr(sqlite3, "connect", connect_with_authorizer)
        Project.open(version1.directory)
    assert dump_database(version1.file) == original_dump
    assert_opens_complete(version1)


def test_corrupt_undo_step_raises_labeler_error_and_leaves_version_1_file(version1):
    with closing(sqlite3.connect(version1.file)) as connection, connection:
        connection.execute("UPDATE steps SET changes = x'00' WHERE id = 3")
    original_dump = dump_database(version1.file)
    with pytest.raises(LabelerError):
        Project.open(version1.directory)
    assert dump_database(version1.file) == original_dump


@pytest.mark.parametrize("statement", ["INTO undo_changes", "PRAGMA user_version ="])
def test_kill_during_migration_leaves_version_1_file(version1, statement):
    original_dump = dump_database(version1.file)
    process = subprocess.run(
        [sys.executable, "-c", KILL_SCRIPT, version1.directory, statement],
        cwd=REPOSITORY_ROOT,
        timeout=SUBPROCESS_TIMEOUT_SECONDS,
    )
    assert process.returncode == KILLED_EXIT_STATUS
    assert list(map(dump_database, find_version1_backups())) == [original_dump]
    assert_opens_complete(version1)
    assert all(dump_database(file) == original_dump for file in find_version1_backups())


def test_concurrent_opening_migrates_once_and_keeps_all_edits(version1):
    original_dump, new_paths = dump_database(version1.file), ["086.pgm", "088.pgm"]
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", LABEL_SCRIPT, version1.directory, path],
            cwd=REPOSITORY_ROOT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        for path in new_paths
    ]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
        process.stdin.flush()
    for process in processes:
        process.communicate(timeout=SUBPROCESS_TIMEOUT_SECONDS)
    assert [process.returncode for process in processes] == [0, 0]
    assert original_dump in map(dump_database, find_version1_backups())
    with Project.open(version1.directory) as project:
        assert {*project.undo().paths, *project.undo().paths} == set(new_paths)
        assert observe_project(project, read_metadata) == version1.expected["facts"]
