"""The undo history: the rows of each step, before and after, by table and column name."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from llr_labeler.arrays import Ints
from llr_labeler.domain.classes import LabelClass
from llr_labeler.storage.connection import ID_LIST, Connection, encode_ids

# The tables that undo covers. The first column of each is its integer primary key.
UNDO_TABLES: dict[str, tuple[str, ...]] = {
    "classes": LabelClass._fields,
    "current_annotations": ("item_id", "annotation_id"),
    "checks": ("item_id", "annotation_id"),
    "population_changes": ("id", "sequence_number", "item_count", "cause"),
    "acceptances": ("audit_id", "time", "active"),
}

Row = Sequence[Any] | None  # None where there was, or is to be, no row
RowChange = tuple[Row, Row]  # before, after


class UndoStep(NamedTuple):
    id: int
    title: str


def encode_changes(table: str, changes: Sequence[RowChange]) -> bytes:
    before, after = zip(*changes, strict=True)
    batch = {"columns": UNDO_TABLES[table], "before": before, "after": after}
    return zlib.compress(json.dumps(batch, separators=(",", ":")).encode(), 1)


class UndoWriter:
    """Writes the undoable rows of one transaction, and records what changed."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.encoded_batches: list[tuple[str, bytes]] = []
        self._changed_keys: dict[str, list[Ints]] = defaultdict(list)

    @property
    def changed_tables(self) -> set[str]:
        return set(self._changed_keys)

    def get_changed_keys(self, table: str) -> Ints:
        return np.concatenate([np.empty(0, int), *self._changed_keys.get(table, [])])

    def load_rows(self, table: str, keys: Sequence[int]) -> list[Row]:
        query = f"SELECT * FROM {table} WHERE {UNDO_TABLES[table][0]} IN {ID_LIST}"
        rows = {row[0]: row for row in self._connection.query_rows(query, encode_ids(keys))}
        return list(map(rows.get, keys))

    def write_rows(self, table: str, keys: Sequence[int], rows: Iterable[Row]) -> None:
        """Set the rows with at most BATCH_SIZE distinct `keys`; a row of None is deleted."""
        self.write_changes(table, zip(self.load_rows(table, keys), rows, strict=True))

    def write_changes(self, table: str, changes: Iterable[RowChange]) -> None:
        if changes := [change for change in changes if change[0] != change[1]]:
            self.encoded_batches.append((table, encode_changes(table, changes)))
            self.apply_changes(table, changes)

    def apply_changes(self, table: str, changes: Sequence[RowChange]) -> None:
        """Write `changes` without adding them to the undo history."""
        if not changes:
            return
        self._connection.put_rows(table, [after for _, after in changes if after])
        if deleted_keys := [before[0] for before, after in changes if before and not after]:
            statement = f"DELETE FROM {table} WHERE {UNDO_TABLES[table][0]} IN {ID_LIST}"
            self._connection.execute(statement, encode_ids(deleted_keys))
        self._changed_keys[table].append(np.array(_get_keys(changes), int))


class UndoStack:
    """Covers the steps that were in the file on opening, and those made by this process."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.undo_steps: list[UndoStep] = []
        self.redo_steps: list[UndoStep] = []

    def load_steps(self) -> None:
        query = "SELECT id, title FROM undo_steps WHERE undone = ? ORDER BY id"
        self.undo_steps = list(map(UndoStep._make, self._connection.query_rows(query, False)))
        self.redo_steps = list(map(UndoStep._make, self._connection.query_rows(query, True)))[::-1]

    def insert_step(self, title: str, writer: UndoWriter) -> UndoStep:
        """Store the changes of `writer` and delete the redo steps. Call `push_step` on commit."""
        connection, redo_ids = self._connection, [(step.id,) for step in self.redo_steps]
        connection.execute_many("DELETE FROM undo_changes WHERE step_id = ?", redo_ids)
        connection.execute_many("DELETE FROM undo_steps WHERE id = ?", redo_ids)
        connection.execute("INSERT INTO undo_steps VALUES (NULL, ?, 0)", title)
        step = UndoStep(connection.get_max_id("undo_steps"), title)
        rows = ((None, step.id, *batch) for batch in writer.encoded_batches)
        connection.put_rows("undo_changes", rows)
        return step

    def push_step(self, step: UndoStep) -> None:
        self.undo_steps.append(step)
        self.redo_steps = []

    def replay_step(self, step: UndoStep, is_undo: bool, writer: UndoWriter) -> None:
        """Undo or redo `step`, except in rows that another process has changed since.

        No annotation is left with a removed class, and no two classes with one name.
        """
        connection = self._connection
        if connection.query_value("SELECT undone FROM undo_steps WHERE id = ?", step.id) != (
            not is_undo
        ):
            return  # another process has replayed or deleted it
        connection.execute("UPDATE undo_steps SET undone = ? WHERE id = ?", is_undo, step.id)
        removals: list[RowChange] = []
        for _, changes in self._load_applicable(step, is_undo, writer, "table_name = 'classes'"):
            removals += self._restore_classes(changes, writer)
        for table, changes in self._load_applicable(
            step, is_undo, writer, "table_name != 'classes'"
        ):
            if table == "current_annotations":
                changes = self._exclude_removed_classes(changes)
            writer.apply_changes(table, changes)
        if removals:
            query = """SELECT DISTINCT class_id
                FROM current_annotations JOIN annotation_classes USING (annotation_id)"""
            used_ids = {class_id for (class_id,) in connection.query_rows(query)}
            pairs = zip(_get_keys(removals), removals, strict=True)
            writer.apply_changes("classes", [change for id, change in pairs if id not in used_ids])

    def _load_applicable(
        self, step: UndoStep, is_undo: bool, writer: UndoWriter, condition: str
    ) -> Iterator[tuple[str, list[RowChange]]]:
        """Yield batches of the changes whose row is in the state that they start from."""
        order = "DESC" if is_undo else "ASC"
        query = f"""SELECT table_name, batch FROM undo_changes
            WHERE step_id = ? AND {condition} ORDER BY id {order}"""
        for table, encoded_batch in self._connection.query_rows(query, step.id):
            batch = json.loads(zlib.decompress(encoded_batch))
            sides = ("after", "before") if is_undo else ("before", "after")
            starts, ends = ([row and tuple(row) for row in batch[side]] for side in sides)
            changes = list(zip(starts, ends, strict=True))
            pairs = zip(writer.load_rows(table, _get_keys(changes)), changes, strict=True)
            yield table, [change for current, change in pairs if current == change[0]]

    def _restore_classes(self, changes: list[RowChange], writer: UndoWriter) -> list[RowChange]:
        """Apply the changes that leave a class in use, and return those that remove one."""
        query = "SELECT name, id FROM classes WHERE NOT removed"
        ids_by_name = dict(self._connection.query_rows(query))
        restorations, removals = [], []
        for change in changes:
            record = LabelClass._make(change[1] or ())
            if record.removed:
                removals.append(change)
            elif ids_by_name.get(record.name, record.id) == record.id:
                restorations.append(change)
        writer.apply_changes("classes", restorations)
        return removals

    def _exclude_removed_classes(self, changes: list[RowChange]) -> list[RowChange]:
        query = f"""SELECT annotation_id FROM annotation_classes WHERE annotation_id IN {ID_LIST}
            AND +class_id IN (SELECT id FROM classes WHERE removed)"""
        annotation_ids = encode_ids([after[1] for _, after in changes if after])
        excluded_ids = {id for (id,) in self._connection.query_rows(query, annotation_ids)}
        return [change for change in changes if not change[1] or change[1][1] not in excluded_ids]


def _get_keys(changes: Sequence[RowChange]) -> list[int]:
    return [(after or before or ())[0] for before, after in changes]
