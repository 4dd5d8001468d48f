"""The migration from format version 1, whose tables are:

    classes      id, name, colour, key, former_names, removed, merged_into
    images       id, path, size, mtime, fingerprint (hexadecimal), look
    marks        id (the image's), state, class_id, origin, author, time, hinted, tick, sampled,
                 steered, disputed
    acceptances  id, precision, time, active
    steps        id, title, undone, changes (zlib; each line is a JSON list of
                 [table, row before, row after])
    settings     name, value (JSON)
    arrays       name, npz

Its queue, audit, acceptances and reference labels name a file by path key and perhaps size. Such a
file gets a record without hashes, which is completed when it is first matched.
"""

import io
import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from xxhash import xxh3_128_intdigest

from llr_labeler.arrays import Ints, Mask, find_indices, iterate_batches
from llr_labeler.domain.annotations import Origin, Status
from llr_labeler.domain.assignments import Assignment, AssignmentKind
from llr_labeler.domain.audits import AuditRecord, AuditStatus
from llr_labeler.domain.change_set import PopulationChangeCause
from llr_labeler.domain.files import compute_path_key
from llr_labeler.storage.annotation_repository import insert_annotations
from llr_labeler.storage.commits import MIGRATED_PROJECT_ID, append_commit
from llr_labeler.storage.connection import Connection
from llr_labeler.storage.repository import ProjectRepository
from llr_labeler.storage.schema import SCHEMA
from llr_labeler.storage.undo_stack import RowChange, encode_changes

_OLD_TABLES = ("classes", "images", "marks", "acceptances", "steps", "settings", "arrays")
_ALPHA = 0.05  # of every version 1 audit
_CENSUS_SIZE_FACTOR = 2654435761
_SAMPLED_COLUMN = 8
_NEW_CLASS_FIELDS = ("", 0, None)  # description, sequence_number, split_from


def migrate_from_version_1(connection: Connection) -> None:
    for table in _OLD_TABLES:
        connection.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    for statement in SCHEMA:
        connection.execute(statement)
    _Migration(connection).convert_tables()
    for table in _OLD_TABLES:
        connection.execute(f"DROP TABLE old_{table}")
    append_commit(connection, MIGRATED_PROJECT_ID)
    append_commit(connection)


class _Migration:
    """Each image keeps its id as a file id and an item id, and each acceptance as an audit id."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._repository = ProjectRepository(connection)
        rows = connection.query_rows("SELECT * FROM old_settings")
        self._settings = {name: json.loads(value) for name, value in rows}
        # Version 1 stored a conflicting junk mark as the class name "junk".
        query = "SELECT count(*) FROM old_classes WHERE name = 'junk' AND NOT removed"
        self._has_junk_class = bool(connection.query_value(query))
        self._annotation_ids: dict[int, int] = {}  # by a hash of the annotation's fields

    def convert_tables(self) -> None:
        connection = self._connection
        connection.execute(
            "INSERT INTO classes SELECT *, ?, ?, ? FROM old_classes", *_NEW_CLASS_FIELDS
        )
        self._convert_images()
        self._convert_steps()
        for marks in connection.query_batches("SELECT * FROM old_marks"):
            for table, rows in zip(
                ("current_annotations", "checks"), self._convert_marks(marks), strict=True
            ):
                connection.put_rows(table, filter(None, rows))
        connection.put_rows(
            "population_changes",
            (
                (None, *change, PopulationChangeCause.UNKNOWN.value)
                for change in self._settings.get("turnover", [])
            ),
        )
        self._convert_acceptances()
        self._convert_settings()
        # Last, because assignments have no sizes and so can reuse any record with their path key.
        self._convert_assignments(self._convert_audit())

    def _convert_images(self) -> None:
        for images in self._connection.query_batches("SELECT * FROM old_images"):
            paths = (image[1].decode("utf-8", "surrogateescape") for image in images)
            keys = np.fromiter(map(compute_path_key, paths), np.uint64).view(np.int64).tolist()
            self._insert_files(
                (id, path, key, size, mtime, None, False, bytes.fromhex(fingerprint), b"")
                for (id, path, size, mtime, fingerprint, _), key in zip(images, keys, strict=True)
            )

    def _insert_files(self, rows: Iterable[tuple[Any, ...]]) -> None:
        rows = list(rows)
        self._connection.put_rows("files", rows)
        ids = [row[0] for row in rows]
        self._repository.files.insert_items(ids, ids)

    def _resolve_items(self, path_keys: Ints, sizes: Ints | None = None) -> Ints:
        """Return the newest item with each path key and size, creating those that do not exist."""
        path_keys = np.asarray(path_keys, np.uint64).view(np.int64)
        columns = self._connection.query_integers(
            ("id", "path_key", "coalesce(size, -1)", "coalesce(mtime, 0)", "mtime IS NOT NULL"),
            "files WHERE id IN (SELECT max(id) FROM files GROUP BY path_key)",
        )
        ids, stored_keys, stored_sizes, *_ = columns[:, ~self._find_replaced(*columns[1:])]
        indices = find_indices(stored_keys, path_keys)
        item_ids = np.append(ids, 0)[indices]
        if sizes is not None:
            item_ids[np.append(stored_sizes, -1)[indices] != sizes] = 0
        new_indices = np.flatnonzero(item_ids == 0)
        item_ids[new_indices] = (
            self._connection.get_max_id("files") + 1 + np.arange(len(new_indices))
        )
        for batch in iterate_batches(new_indices):
            batch_sizes = [None] * len(batch) if sizes is None else sizes[batch].tolist()
            values = (item_ids[batch].tolist(), path_keys[batch].tolist(), batch_sizes)
            self._insert_files(
                (id, b"", key, size, None, None, False, b"", b"")
                for id, key, size in zip(*values, strict=True)
            )
        return item_ids

    def _find_replaced(self, path_keys: Ints, sizes: Ints, mtimes: Ints, has_mtime: Ints) -> Mask:
        """Return which records' paths held another file when the project was last opened."""
        if not (census := self._load_old_arrays("census")):
            return np.zeros(len(path_keys), bool)
        names = path_keys.astype(np.uint32)
        stamps = (mtimes + (mtimes >> 32) + sizes * _CENSUS_SIZE_FACTOR).astype(np.uint32)
        is_listed = np.isin(names ^ stamps, census["names"] ^ census["stamps"])
        return (has_mtime != 0) & np.isin(names, census["names"]) & ~is_listed

    def _convert_marks(self, marks: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        """Store the versions of `marks`; return their `current_annotations` and `checks` rows."""
        new_versions = []
        pointers: list[tuple[int, int] | None] = []
        for mark in marks:
            if mark is None:
                pointers.append(None)
                continue
            fields = self._convert_mark(*mark)
            digest = xxh3_128_intdigest(repr(fields).encode())
            if digest not in self._annotation_ids:
                self._annotation_ids[digest] = len(self._annotation_ids) + 1
                new_versions.append((self._annotation_ids[digest], *fields))
            pointers.append((mark[0], self._annotation_ids[digest]))
        insert_annotations(self._connection, new_versions)
        pairs = zip(marks, pointers, strict=True)
        return pointers, [row if mark and mark[_SAMPLED_COLUMN] else None for mark, row in pairs]

    def _convert_mark(self, *mark: Any) -> tuple[Any, ...]:
        """Return the fields of `Annotation` after its id."""
        id, state, class_id, origin, author, time, hinted, tick, _, steered, disputed = mark
        conflict: tuple[int | None, str | None] = (None, None)
        if disputed == "junk" and state != "junk" and not self._has_junk_class:
            conflict = (Status.JUNK.value, None)
        elif disputed is not None:
            conflict = (Status.LABELLED.value, disputed)
        return (
            *(id, Status[state.upper()].value, Origin[origin.upper()].value, author, float(time)),
            *(tick, bool(hinted), bool(steered), *conflict, class_id),
        )

    def _convert_steps(self) -> None:
        connection = self._connection
        connection.execute("INSERT INTO undo_steps SELECT id, title, undone FROM old_steps")
        for (step_id,) in connection.query_rows("SELECT id FROM old_steps ORDER BY id"):
            content = connection.query_value("SELECT changes FROM old_steps WHERE id = ?", step_id)
            for line in io.BytesIO(zlib.decompress(content)):
                connection.put_rows(
                    "undo_changes",
                    (
                        (None, step_id, table, encode_changes(table, changes))
                        for table, changes in self._convert_changes(json.loads(line)).items()
                    ),
                )

    def _convert_changes(self, old_changes: list[Any]) -> dict[str, list[RowChange]]:
        changes: dict[str, list[RowChange]] = defaultdict(list)
        marks = []
        for table, *rows in old_changes:
            if table == "marks":
                marks += rows
            elif table == "classes":
                before, after = ((*row, *_NEW_CLASS_FIELDS) for row in rows)
                changes[table].append((before, after))
            else:
                before, after = ((id, time, active) for id, _, time, active in rows)
                changes[table].append((before, after))
        for table, rows in zip(
            ("current_annotations", "checks"), self._convert_marks(marks), strict=True
        ):
            for before, after in zip(rows[::2], rows[1::2], strict=True):
                if before != after:
                    changes[table].append((before, after))
        return changes

    def _load_old_arrays(self, name: str) -> dict[str, np.ndarray]:
        content = self._connection.query_value("SELECT npz FROM old_arrays WHERE name = ?", name)
        return {} if content is None else dict(np.load(io.BytesIO(content)))

    def _convert_predictions(self, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        item_ids = self._resolve_items(arrays["keys"], arrays["sizes"])
        return {"item_ids": item_ids} | {key: arrays[key] for key in ("class_ids", "confidence")}

    def _convert_acceptances(self) -> None:
        for id, precision, time, active in self._connection.query_rows(
            "SELECT * FROM old_acceptances"
        ):
            if arrays := self._load_old_arrays(f"accepted-{id}"):
                record = AuditRecord(id, precision, _ALPHA, AuditStatus.PASSED.value, time, 0)
                predictions = self._convert_predictions(arrays)
                self._repository.audits.insert_audit(record, predictions, np.empty(0, int))
                self._connection.put_rows("acceptances", [(id, time, active)])

    def _convert_audit(self) -> list[int]:
        """Convert the running audit, if there is one, and return the items that it drew."""
        arrays = self._load_old_arrays("audit") if self._settings.get("auditing") else {}
        if not arrays:
            return []
        id = self._connection.get_max_id("old_acceptances") + 1
        # Its start is unknown, so an answer with a prediction shown counts whenever it was given.
        record = AuditRecord(id, float(arrays["precision"]), _ALPHA, AuditStatus.ACTIVE.value, 0, 0)
        predictions = self._convert_predictions(arrays) | {"cuts": arrays["cuts"]}
        self._repository.audits.insert_audit(record, predictions, arrays["sample"])
        return predictions["item_ids"][arrays["sample"]].tolist()

    def _convert_assignments(self, audit_items: list[int]) -> None:
        offers = self._settings.get("offers", [])
        keys = list({key for own_key, _, linked_keys in offers for key in (own_key, *linked_keys)})
        items = dict(
            zip(keys, self._resolve_items(np.array(keys, np.uint64)).tolist(), strict=True)
        )
        assignments = {
            items[key]: Assignment(AssignmentKind(kind), tuple(map(items.__getitem__, linked_keys)))
            for key, kind, linked_keys in offers
            if kind != AssignmentKind.AUDIT or audit_items
        }
        # Version 1 could turn an audit's draw into a proposal.
        for item_id in audit_items:
            kind, linked_items = assignments.pop(item_id, Assignment(AssignmentKind.AUDIT))
            is_draw = kind == AssignmentKind.AUDIT
            assignments[item_id] = Assignment(AssignmentKind.AUDIT, linked_items if is_draw else ())
        self._repository.assignments.put_assignments(assignments)

    def _convert_settings(self) -> None:
        old_settings = self._settings
        names = {
            "settings": "options",
            "folder": "image_directory",
            "tick": "sequence_number",
            "merged": "merged_files",
        }
        settings = {new: old_settings[old] for old, new in names.items() if old in old_settings}
        if reference := old_settings.get("reference"):
            if reference.get("subfolders"):
                settings["reference"] = {"source": "subdirectories"}
            elif arrays := self._load_old_arrays("reference"):
                settings["reference"] = {"source": "stored", "names": reference["names"], "id": 0}
                item_ids = self._resolve_items(arrays["keys"], arrays["sizes"])
                self._repository.save_arrays(
                    "reference", {"item_ids": item_ids, "name_indices": arrays["codes"]}
                )
        self._repository.save_settings(settings)
        if census := self._load_old_arrays("census"):
            self._repository.save_arrays("listing_digest", census)
