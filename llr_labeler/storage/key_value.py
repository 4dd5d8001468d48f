"""Named JSON settings and named groups of arrays."""

import io
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from llr_labeler.storage.connection import Connection


def load_settings(connection: Connection) -> dict[str, Any]:
    rows = connection.query_rows("SELECT name, value FROM settings")
    return {name: json.loads(value) for name, value in rows}


def save_settings(connection: Connection, values: Mapping[str, Any]) -> None:
    connection.put_rows("settings", ((name, json.dumps(value)) for name, value in values.items()))


def load_arrays(connection: Connection, name: str) -> dict[str, np.ndarray]:
    """Return an empty dictionary if there is no group `name`."""
    content = connection.query_value("SELECT npz FROM arrays WHERE name = ?", name)
    return {} if content is None else dict(np.load(io.BytesIO(content)))


def save_arrays(connection: Connection, name: str, arrays: Mapping[str, Any]) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    connection.put_rows("arrays", [(name, buffer.getvalue())])


def delete_arrays(connection: Connection, name: str) -> None:
    connection.execute("DELETE FROM arrays WHERE name = ?", name)
