"""Rolling copies of project files, in a subdirectory of the data directory per file path.

A backup is named `TIME.llr` or `TIME.PROJECT_ID.llr`. Each project id is rotated separately, so
a project that is created in place of a deleted file never displaces that file's backups.
"""

import os
import shutil
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import xxhash

from llr_labeler.locations import get_data_directory
from llr_labeler.storage.commits import MIGRATED_PROJECT_ID, get_project_id
from llr_labeler.storage.connection import Connection, connect_sqlite

MAX_BACKUPS = 10
_MIGRATION_TAG = "-format-"


def hash_path(path: Path) -> str:
    return xxhash.xxh3_64_hexdigest(os.fsencode(path.resolve()))


def format_timestamp() -> str:
    return datetime.now(UTC).strftime("%Y%m%d-%H%M%S-%f")


def create_backup(connection: Connection, project_file: Path) -> None:
    project_id = get_project_id(connection)
    suffix = ".llr" if project_id == MIGRATED_PROJECT_ID else f".{project_id}.llr"
    connection.copy_to_file(_get_backup_directory(project_file) / f"{format_timestamp()}{suffix}")
    rotated_files = [
        file
        for file in list_backups(project_file)
        if parse_project_id(file) == project_id and _MIGRATION_TAG not in file.name
    ]
    _delete_oldest(rotated_files)


def create_migration_backup(connection: Connection, project_file: Path, version: int) -> None:
    """Keep the file in its old format `version`. Ordinary backups never displace this one."""
    name = f"{format_timestamp()}{_MIGRATION_TAG}{version}.llr"
    connection.copy_to_file(_get_backup_directory(project_file) / name)
    _delete_oldest([file for file in list_backups(project_file) if _MIGRATION_TAG in file.name])


def list_backups(project_file: Path) -> list[Path]:
    """Newest first."""
    return _list_directory(_get_backup_directory(project_file))


def list_latest_backups() -> list[Path]:
    """Return the latest backup of every project file, newest first."""
    directories = (get_data_directory() / "backups").glob("*/")
    files = [file for directory in directories for file in _list_directory(directory)[:1]]
    return sorted(files, key=lambda file: file.name, reverse=True)


def parse_project_id(backup_file: Path) -> int:
    return int(backup_file.stem.partition(".")[2] or MIGRATED_PROJECT_ID)


def restore_backup(backup_file: Path, project_file: Path, displaced_file: Path) -> None:
    """Replace `project_file` by `backup_file`, keeping any existing file as `displaced_file`."""
    if project_file.exists():
        shutil.copy2(project_file, displaced_file)
    # SQLite would roll a journal of the old file back into the restored one.
    journal_file = Path(f"{project_file}-journal")
    if journal_file.exists():
        journal_file.replace(f"{displaced_file}-journal")
    with closing(Connection(connect_sqlite(backup_file))) as backup:
        backup.copy_to_file(project_file)


def _delete_oldest(files: list[Path]) -> None:
    for file in files[MAX_BACKUPS:]:
        file.unlink(missing_ok=True)


def _get_backup_directory(project_file: Path) -> Path:
    return get_data_directory() / "backups" / hash_path(project_file)


def _list_directory(directory: Path) -> list[Path]:
    return sorted(directory.glob("[0-9]*.llr"), reverse=True)
