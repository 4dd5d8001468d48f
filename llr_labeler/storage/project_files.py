"""Creating, verifying and opening project files, and translating SQLite's errors."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from zipfile import BadZipFile

from filelock import FileLock

from llr_labeler.errors import CorruptProjectError, LabelerError, SaveError
from llr_labeler.locations import get_data_directory
from llr_labeler.storage import backups
from llr_labeler.storage.commits import append_commit
from llr_labeler.storage.connection import Connection, connect_sqlite
from llr_labeler.storage.key_value import save_settings
from llr_labeler.storage.migrations import get_format_version, migrate_database
from llr_labeler.storage.schema import APPLICATION_ID, FORMAT_VERSION, SCHEMA

# Record ids index arrays in memory.
MAX_RECORD_ID = 100_000_000


def create_project_file(file: Path) -> None:
    """Create `file` atomically unless it exists, so that an empty file always means corruption."""
    with (
        translate_errors(file),
        FileLock(get_data_directory() / "create.lock"),
        closing(Connection(connect_sqlite(":memory:"))) as template,
    ):
        if not file.exists():
            for statement in SCHEMA:
                template.execute(statement)
            template.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            template.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            save_settings(template, {"created": backups.format_timestamp()})
            append_commit(template)
            template.copy_to_file(file)


def open_project_file(file: Path) -> Connection:
    """Return a connection to the verified `file`, which is backed up and migrated if it is old."""
    with translate_errors(file), ExitStack() as cleanup:
        connection = cleanup.enter_context(closing(connect_unmigrated(file)))
        _verify_integrity(connection, file)
        # With a rollback journal, FULL can still lose the last commit to a power failure.
        connection.query_rows("PRAGMA synchronous = EXTRA")
        with connection.sqlite:  # no other process can migrate the file during this transaction
            connection.sqlite.execute("BEGIN")
            if (version := get_format_version(connection)) < FORMAT_VERSION:
                backups.create_migration_backup(connection, file, version)
        _migrate_and_verify(connection, file)
        cleanup.pop_all()
    return connection


@contextmanager
def open_migrated_copy(file: Path) -> Iterator[Connection]:
    """Yield a temporary copy of `file` in the current format. `file` is not modified."""
    with ExitStack() as cleanup:
        with translate_errors(file):
            with closing(connect_unmigrated(file)) as source:
                _verify_integrity(source, file)
                copy = cleanup.enter_context(closing(source.create_temporary_copy()))
            _migrate_and_verify(copy, file)
        yield copy


def connect_unmigrated(file: Path) -> Connection:
    """Return a connection to `file` in any supported format, checking only its header."""
    if not file.is_file():
        raise LabelerError(f"There is no project file at {file}.")
    with translate_errors(file), ExitStack() as cleanup:
        connection = cleanup.enter_context(closing(Connection(connect_sqlite(file))))
        version = get_format_version(connection)
        if connection.query_value("PRAGMA application_id") != APPLICATION_ID or version < 1:
            raise _create_corruption_error(file, "it is empty, or not a project file")
        if version > FORMAT_VERSION:
            raise LabelerError(
                f"{file} was saved by a newer LLR Labeler (format {version}). Upgrade to open it."
            )
        cleanup.pop_all()
    return connection


@contextmanager
def translate_errors(file: Path, is_write: bool = False) -> Iterator[None]:
    try:
        yield
    except (sqlite3.DatabaseError, OSError) as error:
        if is_write:
            raise SaveError(f"Could not save to {file}: {error}.") from error
        if getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
            raise _create_corruption_error(file, str(error)) from error
        raise LabelerError(f"Could not use {file}: {error}.") from error


def _verify_integrity(connection: Connection, file: Path) -> None:
    if connection.query_value("PRAGMA quick_check(1)") != "ok":
        raise _create_corruption_error(file, "it fails SQLite's integrity check")


def _migrate_and_verify(connection: Connection, file: Path) -> None:
    try:
        migrate_database(connection)
    except (ValueError, LookupError, TypeError, EOFError, zlib.error, BadZipFile) as error:
        raise _create_corruption_error(file, f"it cannot be migrated: {error!r}") from error
    for table in ("classes", "files", "items"):
        min_id = connection.query_value(f"SELECT min(id) FROM {table}") or 0
        if min_id < 0 or connection.get_max_id(table) > MAX_RECORD_ID:
            raise _create_corruption_error(file, f"its {table} have ids out of range")


def _create_corruption_error(file: Path, reason: str) -> CorruptProjectError:
    return CorruptProjectError(file, reason, next(iter(backups.list_backups(file)), None))
