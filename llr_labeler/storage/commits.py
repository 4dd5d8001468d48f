"""The commit log, which identifies a project and shows where two copies of it diverged."""

import secrets
from typing import NamedTuple

from llr_labeler.storage.connection import Connection

# The id of every project migrated from format version 1, whose backups have no project id.
MIGRATED_PROJECT_ID = 0


class Commit(NamedTuple):
    id: int
    token: int
    last_annotation_id: int
    last_class_id: int


def append_commit(connection: Connection, token: int | None = None) -> Commit:
    commit = Commit(
        connection.get_max_id("commits") + 1,
        secrets.randbits(63) if token is None else token,
        connection.get_max_id("annotations"),
        connection.get_max_id("classes"),
    )
    connection.put_rows("commits", [commit])
    return commit


def get_last_commit(connection: Connection) -> Commit:
    return Commit(*connection.query_rows("SELECT * FROM commits ORDER BY id DESC LIMIT 1")[0])


def get_project_id(connection: Connection) -> int:
    return connection.query_value("SELECT token FROM commits WHERE id = 1")


def contains_commit(connection: Connection, commit: Commit) -> bool:
    query = "SELECT token FROM commits WHERE id = ?"
    return connection.query_value(query, commit.id) == commit.token


def find_common_commit(first: Connection, second: Connection) -> Commit:
    """Return the last commit before two copies diverged; all zeros if they are unrelated."""
    # Separately migrated copies share the first commit's token, but not its ids.
    for batch in first.query_batches("SELECT * FROM commits WHERE id > 1 ORDER BY id DESC"):
        for commit in map(Commit._make, batch):
            if contains_commit(second, commit):
                return commit
    return Commit(0, 0, 0, 0)
