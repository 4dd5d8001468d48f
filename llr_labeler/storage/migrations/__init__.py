"""The migration runner: one transaction per format version."""

from collections.abc import Callable
from pkgutil import resolve_name

from llr_labeler.storage.connection import Connection
from llr_labeler.storage.schema import FORMAT_VERSION

# The function that converts a file to each version from the previous one, undo history included.
MIGRATIONS = {2: f"{__name__}.version_2:migrate_from_version_1"}


def get_format_version(connection: Connection) -> int:
    return connection.query_value("PRAGMA user_version")


def migrate_database(connection: Connection) -> None:
    """Convert the database to FORMAT_VERSION. A failure or a kill leaves a complete version."""
    for version in range(get_format_version(connection) + 1, FORMAT_VERSION + 1):
        migrate: Callable[[Connection], None] = resolve_name(MIGRATIONS[version])
        with connection.sqlite:  # commits, or rolls back on an exception
            connection.sqlite.execute("BEGIN IMMEDIATE")
            # Another process may have migrated the file while this one waited for the lock.
            if get_format_version(connection) < version:
                migrate(connection)
                connection.execute(f"PRAGMA user_version = {version}")
