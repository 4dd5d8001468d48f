"""Everything in a project file, behind one object."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from llr_labeler.arrays import Ints, iterate_batches
from llr_labeler.domain.assignments import Assignment
from llr_labeler.domain.change_set import ChangeSet
from llr_labeler.domain.classes import LabelClass
from llr_labeler.storage import key_value
from llr_labeler.storage.annotation_repository import AnnotationRepository
from llr_labeler.storage.assignment_repository import AssignmentRepository
from llr_labeler.storage.audit_repository import AuditRepository
from llr_labeler.storage.connection import Connection
from llr_labeler.storage.file_repository import FileRepository
from llr_labeler.storage.undo_stack import UndoWriter


class ProjectRepository:
    """Its methods run within the caller's transaction."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.files = FileRepository(connection)
        self.annotations = AnnotationRepository(connection)
        self.assignments = AssignmentRepository(connection)
        self.audits = AuditRepository(connection)

    def load_settings(self) -> dict[str, Any]:
        return key_value.load_settings(self._connection)

    def save_settings(self, values: Mapping[str, Any]) -> None:
        key_value.save_settings(self._connection, values)

    def load_arrays(self, name: str) -> dict[str, np.ndarray]:
        return key_value.load_arrays(self._connection, name)

    def save_arrays(self, name: str, arrays: Mapping[str, Any]) -> None:
        key_value.save_arrays(self._connection, name, arrays)

    def load_classes(self) -> dict[int, LabelClass]:
        rows = self._connection.query_rows("SELECT * FROM classes")
        return {row[0]: LabelClass._make(row) for row in rows}

    def load_population_changes(self) -> tuple[tuple[int, int], ...]:
        query = "SELECT sequence_number, item_count FROM population_changes ORDER BY id"
        return tuple(self._connection.query_rows(query))

    def write_changes(self, changes: ChangeSet, item_ids: Ints, writer: UndoWriter) -> None:
        """Write `changes`. `item_ids` gives the item of each row, or 0 if it has none."""
        annotations = self.annotations
        self._write_classes(changes, writer)
        for class_id, target_id in changes.reassigned_classes.items():
            annotations.reassign_class(class_id, target_id, writer)
        for batch in changes.annotation_batches:
            annotations.add_batch(batch, item_ids[batch.rows], writer)
        amended_items = item_ids[[amendment.row for amendment in changes.amendments]]
        fields = [amendment.fields for amendment in changes.amendments]
        annotations.amend_annotations(amended_items, fields, writer)
        annotations.remove_annotations(item_ids[changes.unannotated_rows], writer)
        annotations.record_check_answers(item_ids[changes.answered_checks], writer)
        annotations.retire_checks(np.unique(item_ids[changes.retired_checks]), writer)
        self._write_population_change(changes, writer)
        self._write_acceptances(changes, writer)
        if changes.ends_audit:
            self.assignments.delete_audit_assignments()
        self.assignments.put_assignments(
            {
                item_ids.item(row): assignment
                and Assignment(assignment.kind, tuple(map(item_ids.item, assignment.linked_checks)))
                for row, assignment in changes.assignments.items()
            }
        )

    # Undo leaves a new class as removed and a new acceptance as inactive, so that neither id is
    # used again.

    def _write_classes(self, changes: ChangeSet, writer: UndoWriter) -> None:
        saved_classes = changes.snapshot.all_classes
        for batch in iterate_batches(list(changes.classes.changed_classes.values())):
            before = (saved_classes.get(new.id) or new._replace(removed=True) for new in batch)
            writer.write_changes("classes", zip(before, batch, strict=True))

    def _write_acceptances(self, changes: ChangeSet, writer: UndoWriter) -> None:
        pairs = ((new._replace(active=not new.active), new) for new in changes.acceptances)
        writer.write_changes("acceptances", pairs)

    def _write_population_change(self, changes: ChangeSet, writer: UndoWriter) -> None:
        if changes.population_change:
            item_count, cause = changes.population_change
            # The largest id ever used: a redo may restore a row that is absent now.
            query = "SELECT seq FROM sqlite_sequence WHERE name = 'population_changes'"
            id = (self._connection.query_value(query) or 0) + 1
            row = (id, changes.sequence_number, item_count, cause.value)
            writer.write_changes("population_changes", [(None, row)])
