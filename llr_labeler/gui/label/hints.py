"""Prefetched predictions for the upcoming images of the label queue."""

from typing import NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal

from llr_labeler.domain.snapshot import LabelSnapshot
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.progress import ProgressCallback

_JOB_NAME = "hints"
_PREFETCH_COUNT = 20
_REFIT_INTERVAL_MS = 1000


class Hint(NamedTuple):
    class_id: int
    confidence: float


class HintProvider(QObject):
    """Prefetches hints and throttles refits, so that no key press waits for the model."""

    hints_loaded = Signal()

    def __init__(self, session: ProjectSession, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self._hints_by_row: dict[int, Hint] = {}
        self._source_snapshot: LabelSnapshot | None = None
        self._refit_timer = QTimer(self, singleShot=True, interval=_REFIT_INTERVAL_MS)
        self._refit_timer.timeout.connect(self._fetch_hints)
        session.model_changed.connect(self._clear_hints)

    def get_hint(self, row: int) -> Hint | None:
        """Return the cached hint for `row`, and schedule a fetch if it is missing or stale."""
        snapshot, hint = self._session.snapshot, self._hints_by_row.get(row)
        if hint is None:
            self._fetch_hints()
        elif self._source_snapshot is not snapshot and not self._refit_timer.isActive():
            self._refit_timer.start()
        return hint if hint and hint.class_id in snapshot.classes else None

    def _clear_hints(self) -> None:
        self._hints_by_row = {}

    def _fetch_hints(self) -> None:
        session, snapshot = self._session, self._session.snapshot
        if session.jobs.get_job(_JOB_NAME) or sum(map(bool, snapshot.class_counts.values())) < 2:
            return
        prediction_service = session.services.predictions
        rows = [entry.row for entry in session.queue.upcoming_entries[:_PREFETCH_COUNT]]

        def compute_hints(_: ProgressCallback) -> dict[int, Hint]:
            predictions = prediction_service.predict_visible_rows(rows)
            hints = map(Hint, predictions.class_ids.tolist(), predictions.confidence.tolist())
            return dict(zip(rows, hints, strict=True))

        def on_loaded(hints_by_row: dict[int, Hint]) -> None:
            self._hints_by_row, self._source_snapshot = hints_by_row, snapshot
            self.hints_loaded.emit()

        if rows:
            session.jobs.submit(_JOB_NAME, compute_hints, on_loaded)
