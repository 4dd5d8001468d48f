"""A private copy of the project file, which survives its deletion or corruption."""

import logging
import sqlite3

from llr_labeler.storage.connection import Connection, StatementLog

logger = logging.getLogger(__name__)


class Replica:
    """`connection` is None if no current copy exists, as when the temporary directory is full."""

    def __init__(self) -> None:
        self.connection: Connection | None = None

    def copy_from(self, source: Connection) -> None:
        try:
            copy = source.create_temporary_copy()
            copy.query_rows("PRAGMA journal_mode = OFF")  # a failed write discards the copy
        except sqlite3.Error as error:
            logger.warning("Could not keep a temporary copy of the project file: %s", error)
            copy = None
        self.close()
        self.connection = copy

    def apply_commit(self, source: Connection, log: StatementLog) -> None:
        """Repeat the transaction `log`, which `source` has committed."""
        if self.connection is None or log.statements is None:
            self.copy_from(source)
            return
        sqlite = self.connection.sqlite
        try:
            sqlite.execute("BEGIN")
            for statement in log.statements:
                sqlite.executemany(*statement)
            sqlite.execute("COMMIT")
        except sqlite3.Error:
            self.copy_from(source)

    def close(self) -> None:
        if self.connection:
            self.connection.close()
        self.connection = None
