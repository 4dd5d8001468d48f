"""The accuracy estimate of the status bar, recomputed in the background after each change."""

import time

from PySide6.QtCore import QObject, QTimer, Signal

from llr_labeler.gui.controllers.jobs import report_unexpected_error
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.progress import ProgressCallback
from llr_labeler.services.evaluation import Accuracy

_ACCURACY_JOB = "accuracy"
_MIN_DELAY_MS = 500
_DELAY_FACTOR = 3  # times the last evaluation's duration, which limits the duty cycle to 25%


class AccuracyController(QObject):
    changed = Signal()  # `accuracy` or `uses_reference` changed

    def __init__(self, session: ProjectSession) -> None:
        super().__init__(session)
        self.accuracy: Accuracy | None = None
        self.uses_reference = False
        self._session = session
        self._is_stale = False
        self._timer = QTimer(self, singleShot=True, interval=_MIN_DELAY_MS)
        self._timer.timeout.connect(self._submit_evaluation)
        session.snapshot_changed.connect(self._invalidate_accuracy)
        session.model_changed.connect(self._invalidate_accuracy)
        self._invalidate_accuracy()

    def _invalidate_accuracy(self) -> None:
        self._is_stale = True
        if not self._timer.isActive() and not self._session.jobs.get_job(_ACCURACY_JOB):
            self._timer.start()

    def _submit_evaluation(self) -> None:
        services, start_time = self._session.services, time.monotonic()

        def compute_accuracy(progress: ProgressCallback) -> tuple[Accuracy | None, bool]:
            evaluation = services.evaluation
            result = evaluation.evaluate_model(None, progress) if evaluation.is_measurable else None
            return result.accuracy if result else None, services.reference.get_labels() is not None

        def on_success(result: tuple[Accuracy | None, bool]) -> None:
            self.accuracy, self.uses_reference = result
            delay_ms = int(1000 * _DELAY_FACTOR * (time.monotonic() - start_time))
            self._timer.setInterval(max(delay_ms, _MIN_DELAY_MS))
            if self._is_stale:
                self._timer.start()
            self.changed.emit()

        def on_error(error: Exception) -> None:
            on_success((None, self.uses_reference))
            report_unexpected_error(error)  # `StorageMonitor` displays project file errors

        self._is_stale = False
        self._session.jobs.submit(
            _ACCURACY_JOB, compute_accuracy, on_success, on_error=on_error, priority="idle"
        )
