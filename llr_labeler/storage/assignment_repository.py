"""Pending proposals, checks and audit draws: a row each, so that processes do not conflict."""

from collections import defaultdict
from collections.abc import Mapping

from llr_labeler.domain.assignments import Assignment, AssignmentKind
from llr_labeler.storage.connection import Connection


class AssignmentRepository:
    """Keys and `Assignment.linked_checks` are item ids here, not rows."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def load_assignments(self) -> dict[int, Assignment]:
        """Oldest first."""
        linked_checks = defaultdict(list)
        for item_id, check_item_id in self._connection.query_rows("SELECT * FROM linked_checks"):
            linked_checks[item_id].append(check_item_id)
        rows = self._connection.query_rows("SELECT item_id, kind FROM assignments ORDER BY id")
        return {
            item_id: Assignment(AssignmentKind(kind), tuple(linked_checks.get(item_id, ())))
            for item_id, kind in rows
        }

    def put_assignments(self, assignments: Mapping[int, Assignment | None]) -> None:
        """Append `assignments`, replacing those of the same items. None only deletes."""
        for table in ("linked_checks", "assignments"):
            statement = f"DELETE FROM {table} WHERE item_id = ?"
            self._connection.execute_many(statement, zip(assignments))
        added = {item_id: assignment for item_id, assignment in assignments.items() if assignment}
        self._connection.put_rows(
            "assignments",
            ((None, item_id, assignment.kind.value) for item_id, assignment in added.items()),
        )
        self._connection.put_rows(
            "linked_checks",
            (
                (item_id, check_item_id)
                for item_id, assignment in added.items()
                for check_item_id in assignment.linked_checks
            ),
        )

    def delete_audit_assignments(self) -> None:
        """Those of missing files included."""
        query = "SELECT item_id FROM assignments WHERE kind = 'audit'"
        self.put_assignments({item_id: None for (item_id,) in self._connection.query_rows(query)})
