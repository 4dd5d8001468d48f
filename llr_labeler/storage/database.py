"""Transactions on a project file that other processes and sync clients may change."""

import logging
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from llr_labeler.errors import LabelerError, SaveError
from llr_labeler.storage import backups, commits
from llr_labeler.storage.connection import Connection, StatementLog
from llr_labeler.storage.project_files import open_project_file, translate_errors
from llr_labeler.storage.replica import Replica

BACKUP_INTERVAL_SECONDS = 300

logger = logging.getLogger(__name__)


class Divergence(NamedTuple):
    """The project file was overwritten by a copy that lacks some of this process's commits."""

    conflict_file: Path  # the project as it was before
    common_commit: commits.Commit


class Database:
    """`lock` serialises access to `connection`; both context managers acquire it.

    `load_count` increases whenever a transaction finds changes that another process made, and
    `divergences` lists the overwrites that it has found.
    """

    def __init__(self, file: Path) -> None:
        self.file = file
        self.connection = open_project_file(file)
        self.lock = threading.RLock()
        self.load_count = 0
        self.divergences: list[Divergence] = []
        self._file_id = _get_file_id(file)
        self._replica = Replica()
        self._last_commit: commits.Commit | None = None
        self._next_backup_time = time.monotonic()
        self._needs_backup = False

    @property
    def project_id(self) -> int:
        with self.autocommit():
            return commits.get_project_id(self.connection)

    @contextmanager
    def autocommit(self, is_write: bool = False) -> Iterator[None]:
        """Allow single queries, between which other processes may commit.

        If the queries prepare a write, `is_write` makes a failure raise SaveError.
        """
        with self.lock, translate_errors(self.file, is_write):
            yield

    @contextmanager
    def transaction(self, is_write: bool = True, needs_backup: bool = False) -> Iterator[None]:
        """Run a transaction on `connection`. `needs_backup` marks it as holding a person's work."""
        with self.autocommit(is_write):
            try:
                while not self._begin_if_current(is_write):
                    self._reconnect(is_write)
                log = self.connection.log = StatementLog()
                yield
                commit = commits.append_commit(self.connection) if log.row_count else None
                self.connection.sqlite.execute("COMMIT")
            except BaseException:
                self._roll_back()
                raise
            finally:
                self.connection.log = StatementLog()
            if commit:
                self._last_commit = commit
                self._replica.apply_commit(self.connection, log)
                self._needs_backup |= needs_backup
                if time.monotonic() >= self._next_backup_time:
                    self._create_backup()

    def move_to_file(self, target_file: Path) -> None:
        """Continue in `target_file`, even if the current file is missing or corrupt."""
        with suppress(LabelerError), self.transaction(is_write=False):
            pass
        with self.lock, translate_errors(target_file, is_write=True):
            self._get_reliable_connection().copy_to_file(target_file)
            self._replace_connection(open_project_file(target_file))
            self.file, self._file_id = target_file, _get_file_id(target_file)
        self.request_backup()

    def request_backup(self) -> None:
        self._needs_backup = True

    def close(self) -> None:
        with self.lock:
            self._create_backup()
            self._replica.close()
            self.connection.close()

    def _begin_if_current(self, is_write: bool) -> bool:
        """Begin a transaction, unless the file has changed since this process last used it."""
        # SQLite trusts its page cache while the file's change counter is the same, which it can
        # be in a diverged copy.
        self.connection.query_rows("PRAGMA shrink_memory")
        if _get_file_id(self.file) not in (self._file_id, None):
            return False
        self.connection.sqlite.execute("BEGIN IMMEDIATE" if is_write else "BEGIN")
        try:
            last_commit = commits.get_last_commit(self.connection)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_ERROR":
                raise
            self._roll_back()  # the table is absent: the file is now empty, or of an older format
            return False
        if self._last_commit is None and not is_write:
            self._replica.copy_from(self.connection)
            self._last_commit = last_commit
        if last_commit != self._last_commit:
            self._roll_back()
        return last_commit == self._last_commit

    def _reconnect(self, is_write: bool) -> None:
        """Open the changed file, and make it the state that the next transaction expects."""
        try:
            file_id = _get_file_id(self.file)
            self._replace_connection(open_project_file(self.file))
        except LabelerError as error:
            if is_write:
                raise SaveError(str(error)) from error
            raise
        self._file_id = file_id
        if self._last_commit and not commits.contains_commit(self.connection, self._last_commit):
            self._preserve_lost_commits()
        self.connection.sqlite.execute("BEGIN")
        self._last_commit = commits.get_last_commit(self.connection)
        self._replica.copy_from(self.connection)
        self._roll_back()
        self.load_count += 1

    def _preserve_lost_commits(self) -> None:
        if (replica := self._replica.connection) is None:
            raise SaveError(f"{self.file} was overwritten by another copy. Open it again.")
        if commits.contains_commit(replica, commits.get_last_commit(self.connection)):
            # An older copy of this same history holds nothing new.
            replica.sqlite.backup(self.connection.sqlite)
            return
        name = f"{self.file.stem}.conflict-{backups.format_timestamp()}.llr"
        replica.copy_to_file(conflict_file := self.file.with_name(name))
        common_commit = commits.find_common_commit(replica, self.connection)
        self.divergences.append(Divergence(conflict_file, common_commit))

    def _replace_connection(self, replacement: Connection) -> None:
        # Repositories keep a reference to `self.connection`.
        self.connection.close()
        self.connection.sqlite = replacement.sqlite

    def _roll_back(self) -> None:
        with suppress(sqlite3.Error):  # SQLite has rolled back already if the disk is full
            self.connection.sqlite.execute("ROLLBACK")

    def _get_reliable_connection(self) -> Connection:
        return self._replica.connection or self.connection

    def _create_backup(self) -> None:
        if not self._needs_backup:
            return
        self._next_backup_time = time.monotonic() + BACKUP_INTERVAL_SECONDS
        try:
            backups.create_backup(self._get_reliable_connection(), self.file)
            self._needs_backup = False
        except (OSError, sqlite3.Error) as error:
            logger.warning("Could not back up %s: %s", self.file, error)


def _get_file_id(file: Path) -> tuple[int, int] | None:
    """Return a value that changes when another file is renamed to `file`; None if it is missing."""
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
