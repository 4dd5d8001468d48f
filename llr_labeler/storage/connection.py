"""A SQLite connection with bulk helpers."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from llr_labeler.arrays import BATCH_SIZE, Ints

BUSY_TIMEOUT_SECONDS = 60
# With one parameter from `encode_ids`, `column IN ID_LIST` is not subject to the parameter limit.
ID_LIST = "(SELECT value FROM json_each(?))"

Statement = tuple[str, Sequence[Sequence[Any]]]


def connect_sqlite(file: Path | str) -> sqlite3.Connection:
    """A `file` of "" is a temporary database, which is deleted even if the process is killed."""
    return sqlite3.connect(
        file, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
    )


def encode_ids(ids: Ints | Sequence[int]) -> str:
    return json.dumps(np.asarray(ids).tolist())


class StatementLog:
    """The writes of one transaction. `statements` is None once they exceed MAX_ROWS rows."""

    MAX_ROWS = 5 * BATCH_SIZE

    def __init__(self) -> None:
        self.statements: list[Statement] | None = []
        self.row_count = 0

    def append_statement(self, statement: Statement) -> None:
        self.row_count += len(statement[1])
        if self.statements is not None and self.row_count <= self.MAX_ROWS:
            self.statements.append(statement)
        else:
            self.statements = None


class Connection:
    """Not thread-safe. Every write goes through `execute_many`, and is recorded in `log`."""

    def __init__(self, sqlite: sqlite3.Connection) -> None:
        self.sqlite = sqlite
        self.log = StatementLog()

    def query_rows(self, sql: str, *parameters: Any) -> list[Any]:
        return self.sqlite.execute(sql, parameters).fetchall()

    def query_value(self, sql: str, *parameters: Any) -> Any:
        """Return the first column of the first row, or None."""
        rows = self.query_rows(sql, *parameters)
        return rows[0][0] if rows else None

    def query_batches(self, sql: str, *parameters: Any) -> Iterator[list[Any]]:
        with closing(self.sqlite.execute(sql, parameters)) as cursor:
            while rows := cursor.fetchmany(BATCH_SIZE):
                yield rows

    def query_integers(self, columns: Sequence[str], source: str, *parameters: Any) -> Ints:
        """Return `SELECT columns FROM source` as a (columns, rows) array; no value may be NULL.

        SQLite joins each column into one string, so that no Python object is created per value.
        """
        selection = ", ".join(f"coalesce(group_concat({column}), '')" for column in columns)
        (texts,) = self.query_rows(f"SELECT {selection} FROM {source}", *parameters)
        return np.array([_parse_integers(text) for text in texts])

    def get_max_id(self, table: str) -> int:
        return self.query_value(f"SELECT max(id) FROM {table}") or 0

    def execute(self, sql: str, *parameters: Any) -> None:
        self.execute_many(sql, [parameters])

    def execute_many(self, sql: str, parameter_rows: Iterable[Sequence[Any]]) -> None:
        if parameter_rows := list(parameter_rows):
            self.sqlite.executemany(sql, parameter_rows)
            self.log.append_statement((sql, parameter_rows))

    def put_rows(self, table: str, rows: Iterable[Sequence[Any]]) -> None:
        """Insert or replace complete rows."""
        if rows := list(rows):
            placeholders = ",".join("?" * len(rows[0]))
            self.execute_many(f"INSERT OR REPLACE INTO {table} VALUES ({placeholders})", rows)

    def copy_to_file(self, target_file: Path) -> None:
        """Write the database to `target_file` atomically."""
        target_file.parent.mkdir(parents=True, exist_ok=True)
        partial_file = target_file.with_name(f".{target_file.name}.{os.getpid()}.part")
        try:
            with closing(sqlite3.connect(partial_file)) as target:
                self.sqlite.backup(target)
            partial_file.replace(target_file)
        finally:
            partial_file.unlink(missing_ok=True)

    def create_temporary_copy(self) -> "Connection":
        copy = connect_sqlite("")
        try:
            self.sqlite.backup(copy)
        except BaseException:
            copy.close()
            raise
        return Connection(copy)

    def close(self) -> None:
        self.sqlite.close()


def _parse_integers(text: str) -> Ints:
    # np.fromstring releases the GIL while it parses.
    return np.fromstring(text, np.int64, sep=",")
