"""Annotation versions, the current version of each item, and the evaluation sample."""

import sys
from collections.abc import Iterator, Sequence
from itertools import count, repeat
from typing import Any

import numpy as np

from llr_labeler.arrays import BATCH_SIZE, Ints, Mask, iterate_batches
from llr_labeler.domain.annotations import NO_CLASS, Annotation, AnnotationBatch
from llr_labeler.domain.snapshot import AnnotationColumns
from llr_labeler.storage.connection import ID_LIST, Connection, encode_ids
from llr_labeler.storage.undo_stack import UndoWriter

# Joins `annotations` to a table with the alias `pointer`.
_JOINS = """AS pointer JOIN annotations ON annotations.id = pointer.annotation_id
    LEFT JOIN annotation_classes ON annotation_classes.annotation_id = annotations.id"""
_SELECT_CURRENT = f"SELECT annotations.*, class_id FROM current_annotations {_JOINS}"
# In the order of `AnnotationColumns`.
_MEMORY_COLUMNS = (
    "status",
    f"coalesce(class_id, {NO_CLASS})",
    "origin",
    "sequence_number",
    "outside_sampling",
    "conflict_status IS NOT NULL",
)
_LOAD_BATCH_SIZE = 5 * BATCH_SIZE


def insert_annotations(connection: Connection, annotations: Sequence[Sequence[Any]]) -> None:
    """Store versions, given as tuples with the fields of `Annotation`."""
    connection.put_rows("annotations", (annotation[:-1] for annotation in annotations))
    connection.put_rows(
        "annotation_classes",
        ((id, class_id) for id, *_, class_id in annotations if class_id not in (None, NO_CLASS)),
    )


class AnnotationRepository:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def get_last_id(self) -> int:
        return self._connection.get_max_id("annotations")

    def load_annotated_items(self, last_annotation_id: int = sys.maxsize) -> Ints:
        """Return the items whose current annotation has an id of at most `last_annotation_id`."""
        source = "current_annotations WHERE annotation_id <= ?"
        return self._connection.query_integers(["item_id"], source, last_annotation_id)[0]

    def load_columns(self, item_ids: Ints) -> Iterator[tuple[Ints, AnnotationColumns]]:
        """Yield (item ids, columns) in batches, for those of `item_ids` that are annotated."""
        source = f"current_annotations {_JOINS} WHERE pointer.item_id IN {ID_LIST}"
        for batch in iterate_batches(item_ids, _LOAD_BATCH_SIZE):
            yield self._query_columns(source, encode_ids(batch))

    def load_check_answers(self) -> tuple[Ints, AnnotationColumns]:
        annotated = "pointer.item_id IN (SELECT item_id FROM current_annotations)"
        return self._query_columns(f"checks {_JOINS} WHERE +{annotated}")

    def load_annotations(self, item_ids: Ints) -> Iterator[Annotation]:
        """Yield the current annotations in the order of `item_ids`, which must be annotated."""
        query = f"{_SELECT_CURRENT} WHERE pointer.item_id IN {ID_LIST}"
        for batch in iterate_batches(item_ids):
            rows = {row[1]: row for row in self._connection.query_rows(query, encode_ids(batch))}
            yield from (Annotation._make(rows[id]) for id in batch.tolist())

    def find_exposed_mask(self, item_ids: Ints, last_annotation_id: int = 0) -> Mask:
        """Return which items were annotated with a prediction shown, after `last_annotation_id`.

        Versions that were corrected or undone count too: the prediction was still seen.
        """
        source = f"annotations WHERE item_id IN {ID_LIST} AND prediction_shown AND +id > ?"
        (exposed_items,) = self._connection.query_integers(
            ["item_id"], source, encode_ids(item_ids), last_annotation_id
        )
        return np.isin(item_ids, exposed_items)

    def add_batch(self, batch: AnnotationBatch, item_ids: Ints, writer: UndoWriter) -> None:
        """Store `batch`, whose rows correspond to `item_ids`."""
        values = vars(batch) | {
            "item_id": item_ids,
            "conflict_status": None,
            "conflict_class": None,
        }
        for start in range(0, len(item_ids), BATCH_SIZE):
            columns = [
                value[start : start + BATCH_SIZE].tolist()
                if isinstance(value, np.ndarray)
                else repeat(int(value) if isinstance(value, int) else value)
                for value in map(values.get, Annotation._fields[1:])
            ]
            self._add_versions(list(zip(count(self.get_last_id() + 1), *columns)), writer)

    def amend_annotations(
        self, item_ids: Ints, fields: Sequence[dict[str, Any]], writer: UndoWriter
    ) -> None:
        """Add a version for each item, in which its element of `fields` is applied."""
        for id_batch, field_batch in zip(
            iterate_batches(item_ids), iterate_batches(fields), strict=True
        ):
            ids, versions = count(self.get_last_id() + 1), []
            for current, values in zip(self.load_annotations(id_batch), field_batch, strict=True):
                if any(getattr(current, name) != value for name, value in values.items()):
                    versions.append(current._replace(id=next(ids), **values))
            self._add_versions(versions, writer)

    def reassign_class(self, class_id: int, target_id: int | None, writer: UndoWriter) -> None:
        """Relabel the items of `class_id`, those of missing files included, or unlabel them."""
        source = "current_annotations JOIN annotation_classes USING (annotation_id)"
        (item_ids,) = self._connection.query_integers(
            ["item_id"], f"{source} WHERE class_id = ?", class_id
        )
        if target_id is None:
            self.remove_annotations(item_ids, writer)
        else:
            self.amend_annotations(item_ids, [{"class_id": target_id}] * len(item_ids), writer)

    def remove_annotations(self, item_ids: Ints, writer: UndoWriter) -> None:
        for batch in iterate_batches(item_ids):
            writer.write_rows("current_annotations", batch.tolist(), [None] * len(batch))
        self.retire_checks(item_ids, writer)

    def record_check_answers(self, item_ids: Ints, writer: UndoWriter) -> None:
        """Make the current annotation of each item its answer in the evaluation sample."""
        for batch in iterate_batches(item_ids):
            keys = batch.tolist()
            writer.write_rows("checks", keys, writer.load_rows("current_annotations", keys))

    def retire_checks(self, item_ids: Ints, writer: UndoWriter) -> None:
        for batch in iterate_batches(item_ids):
            writer.write_rows("checks", batch.tolist(), [None] * len(batch))

    def _add_versions(self, annotations: Sequence[Sequence[Any]], writer: UndoWriter) -> None:
        insert_annotations(self._connection, annotations)
        pointers = [(annotation[1], annotation[0]) for annotation in annotations]
        writer.write_rows("current_annotations", [item_id for item_id, _ in pointers], pointers)

    def _query_columns(self, source: str, *parameters: Any) -> tuple[Ints, AnnotationColumns]:
        item_ids, *values = self._connection.query_integers(
            ("pointer.item_id", *_MEMORY_COLUMNS), source, *parameters
        )
        pairs = zip(values, AnnotationColumns.create_empty(0), strict=True)
        return item_ids, AnnotationColumns._make(
            column.astype(template.dtype) for column, template in pairs
        )
