"""The status bar: messages, job progress, label counts, accuracy and the save state."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame, QProgressBar, QWidget

from llr_labeler.gui.controllers.jobs import BackgroundJob
from llr_labeler.gui.widgets import (
    ElidedLabel,
    create_button,
    create_label,
    create_row,
    format_count,
    format_tooltip,
    set_progress,
)

if TYPE_CHECKING:
    from llr_labeler.gui.controllers.accuracy import AccuracyController
    from llr_labeler.gui.controllers.session import ProjectSession
    from llr_labeler.services.evaluation import Accuracy

_MESSAGE_TIMEOUT_MS = 6000
_PROGRESS_INTERVAL_MS = 200
_REFERENCE_TOOLTIP = "Exact, on the unlabelled images that have a reference label."
_CHECKS_TOOLTIP = (
    "An estimate for the unlabelled images with its 95% interval, from images drawn at random and "
    "labelled without a hint. More checks narrow it."
)


class StatusBar(QFrame):
    def __init__(
        self,
        session: ProjectSession,
        accuracy_controller: AccuracyController,
        on_accuracy_clicked: Callable[[], None],
        on_skipped_clicked: Callable[[], None],
        on_unreadable_clicked: Callable[[], None],
    ) -> None:
        super().__init__()
        self.setProperty("role", "statusbar")
        self.setFixedHeight(32)
        self._session = session
        self._accuracy_controller = accuracy_controller
        self._transient_message = ""
        self.counts_label, self.stage_label = create_label(), create_label(role="muted")
        self.save_state_label = create_label(role="muted")
        self.save_state_label.setMinimumWidth(self.fontMetrics().horizontalAdvance("NOT SAVED "))
        self.save_state_label.setAlignment(
            Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        )
        self.message_label = ElidedLabel("muted")
        self.accuracy_button = create_button("", on_accuracy_clicked, "flat")
        self.unreadable_button = create_button("", on_unreadable_clicked, "flat", "warning")
        self.skipped_button = create_button("", on_skipped_clicked, "flat", "skip-forward")
        self.skipped_button.setToolTip("Revisit the skipped images")
        self.cancel_button = create_button("", self._cancel_job, "flat", "x")
        self.cancel_button.setToolTip("Cancel")
        self.cancel_button.setAccessibleName("Cancel")
        self._progress_bar = QProgressBar()
        self._progress_bar.setFixedWidth(110)
        self.progress_widget = QWidget()
        self.progress_widget.setLayout(
            create_row(self.stage_label, self._progress_bar, self.cancel_button)
        )
        layout = create_row(
            self.counts_label,
            self.accuracy_button,
            self.skipped_button,
            self.unreadable_button,
            self.message_label,
            self.progress_widget,
            self.save_state_label,
            spacing=12,
            margins=(14, 0),
        )
        layout.setStretchFactor(self.message_label, 1)
        self.setLayout(layout)
        self._message_timer = QTimer(self, singleShot=True, interval=_MESSAGE_TIMEOUT_MS)
        self._message_timer.timeout.connect(lambda: self._set_transient_message(""))
        self._progress_timer = QTimer(self, interval=_PROGRESS_INTERVAL_MS)
        self._progress_timer.timeout.connect(self._update_progress)
        session.status_message_posted.connect(self._set_transient_message)
        session.snapshot_changed.connect(self._update_counts)
        session.model_changed.connect(self._update_progress)
        session.edits.changed.connect(self._update_save_state)
        session.jobs.changed.connect(self._on_jobs_changed)
        accuracy_controller.changed.connect(self._update_accuracy)
        self._update_progress()
        self._update_save_state()
        self._update_accuracy()

    def _set_transient_message(self, message: str) -> None:
        self._transient_message = message
        if message:
            self._message_timer.start()
        self._update_message()

    def _update_message(self) -> None:
        text = self._transient_message or self._session.services.extraction.notice
        if text != self.message_label.text():
            self.message_label.setText(text)
            self.message_label.setToolTip(text and format_tooltip(text))

    def _update_counts(self) -> None:
        snapshot = self._session.snapshot
        unreadable_count = self._session.services.extraction.unreadable_count
        labelled_count = sum(snapshot.class_counts.values())
        text = f"{labelled_count:,} / {len(snapshot) - unreadable_count:,} labelled"
        if snapshot.acceptances:
            text += f", {(snapshot.accepted_class_ids >= 0).sum():,} accepted"
        self.counts_label.setText(text)
        self.skipped_button.setText(f"{snapshot.skipped_count:,} skipped")
        self.skipped_button.setVisible(bool(snapshot.skipped_count))
        self.unreadable_button.setText(f"{unreadable_count:,} unreadable")
        self.unreadable_button.setVisible(bool(unreadable_count))

    def _update_save_state(self) -> None:
        edits = self._session.edits
        self.save_state_label.setText(
            "NOT SAVED" if edits.save_error else "Saving…" if edits.unsaved_count else "Saved"
        )
        tooltip = edits.save_error or str(self._session.services.project_file.file)
        self.save_state_label.setToolTip(format_tooltip(tooltip))

    def _update_accuracy(self) -> None:
        controller = self._accuracy_controller
        if controller.accuracy:
            text = format_accuracy(controller.accuracy)
        elif controller.uses_reference:
            text = "Accuracy: none yet, by reference labels"
        else:
            text = "Accuracy: none yet, by random checks"
        self.accuracy_button.setText(text)
        tooltip = _REFERENCE_TOOLTIP if controller.uses_reference else _CHECKS_TOOLTIP
        self.accuracy_button.setToolTip(format_tooltip(tooltip))

    def _get_displayed_job(self) -> BackgroundJob | None:
        return next((job for job in reversed(self._session.jobs.active_jobs) if job.title), None)

    def _on_jobs_changed(self) -> None:
        job = self._get_displayed_job()
        if job is None and not self.progress_widget.isHidden():
            self._update_progress()
        elif job and not self._progress_timer.isActive():
            self._progress_timer.start()  # a job that ends within one interval is never shown

    def _update_progress(self) -> None:
        job = self._get_displayed_job()
        self.progress_widget.setVisible(job is not None)
        self._update_counts()
        self._update_message()
        if job is None:
            self._progress_timer.stop()
            return
        stage, completed, total = job.progress
        suffix = f" {completed / total:.0%}" if total else "…"
        self.stage_label.setText((stage or job.title) + suffix)
        set_progress(self._progress_bar, completed, total)

    def _cancel_job(self) -> None:
        if job := self._get_displayed_job():
            self._session.jobs.cancel(job.name)


def format_accuracy(accuracy: Accuracy) -> str:
    if accuracy.source == "reference":
        return f"Accuracy {accuracy.value:.1%}, by reference labels"
    return f"Accuracy about {format_interval(accuracy)}, by {format_count(accuracy.n, 'check')}"


def format_interval(accuracy: Accuracy) -> str:
    """The estimate and its interval, as in "91% (84–95%)"."""
    return f"{accuracy.value:.0%} ({accuracy.low * 100:.0f}–{accuracy.high:.0%})"
