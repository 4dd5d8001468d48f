"""Audits, their draws and their predictions. Only acceptances are part of undo."""

from collections.abc import Mapping, Sequence
from itertools import count, repeat

import numpy as np

from llr_labeler.arrays import Ints
from llr_labeler.domain.audits import Acceptance, AuditRecord, AuditStatus, DrawOutcome
from llr_labeler.storage.connection import Connection
from llr_labeler.storage.key_value import delete_arrays, load_arrays, save_arrays

Arrays = Mapping[str, np.ndarray]


class AuditRepository:
    """Predictions are the arrays `item_ids`, `class_ids` and `confidence`, by rank.

    An active audit has its frozen predictions, with `cuts`; a passed one has those it accepted.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def get_last_id(self) -> int:
        return self._connection.get_max_id("audits")

    def load_audit(self, audit_id: int) -> AuditRecord | None:
        rows = self._connection.query_rows("SELECT * FROM audits WHERE id = ?", audit_id)
        return AuditRecord._make(rows[0]) if rows else None

    def find_active_id(self) -> int | None:
        return self._connection.query_value("SELECT id FROM audits WHERE status = 'active'")

    def load_predictions(self, audit_id: int) -> dict[str, np.ndarray]:
        return load_arrays(self._connection, f"audit-{audit_id}")

    def load_sample_ranks(self, audit_id: int) -> Ints:
        query = "SELECT rank FROM audit_draws WHERE audit_id = ? ORDER BY position"
        return np.array([rank for (rank,) in self._connection.query_rows(query, audit_id)], int)

    def load_outcomes(self, audit_id: int) -> list[DrawOutcome]:
        query = "SELECT outcome FROM audit_draws WHERE audit_id = ? AND outcome IS NOT NULL"
        return [DrawOutcome(value) for (value,) in self._connection.query_rows(query, audit_id)]

    def load_acceptances(self) -> list[Acceptance]:
        rows = self._connection.query_rows("SELECT * FROM acceptances ORDER BY audit_id")
        return list(map(Acceptance._make, rows))

    def insert_audit(self, record: AuditRecord, predictions: Arrays, sample_ranks: Ints) -> None:
        self._connection.put_rows("audits", [record])
        save_arrays(self._connection, f"audit-{record.id}", predictions)
        item_ids = predictions["item_ids"][sample_ranks].tolist()
        self._connection.put_rows(
            "audit_draws",
            zip(repeat(record.id), count(), sample_ranks.tolist(), item_ids, repeat(None)),
        )

    def finish_audit(
        self,
        audit_id: int,
        status: AuditStatus,
        outcomes: Sequence[DrawOutcome] = (),
        accepted_ranks: Ints | None = None,
    ) -> None:
        """Record the result, and keep only the predictions at `accepted_ranks`."""
        connection, name = self._connection, f"audit-{audit_id}"
        connection.execute("UPDATE audits SET status = ? WHERE id = ?", status.value, audit_id)
        connection.execute_many(
            "UPDATE audit_draws SET outcome = ? WHERE audit_id = ? AND position = ?",
            ((outcome.value, audit_id, position) for position, outcome in enumerate(outcomes)),
        )
        if status == AuditStatus.PASSED:
            frozen = load_arrays(connection, name)
            columns = ("item_ids", "class_ids", "confidence")
            save_arrays(connection, name, {key: frozen[key][accepted_ranks] for key in columns})
        else:
            delete_arrays(connection, name)
