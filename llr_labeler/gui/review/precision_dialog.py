"""The dialog that shows the cost of an audit for a target precision, before it is started."""

from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QDoubleSpinBox, QWidget

from llr_labeler.gui.controllers.jobs import report_unexpected_error
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.dialogs.basic import Dialog
from llr_labeler.gui.widgets import create_label, create_row, format_count
from llr_labeler.services.audit import MAX_PRECISION, Audit

_PLAN_JOB = "plan-audit"
_DEBOUNCE_INTERVAL_MS = 200
_INTRODUCTION = (
    "In this audit you label a random sample of the images, with the model’s guess hidden. The "
    "largest set of predictions that the sample vouches for, with 95% confidence, is then "
    "accepted. They never train the model, stay marked as predicted in exports, and can be "
    "withdrawn."
)


class PrecisionDialog(Dialog):
    def __init__(self, parent: QWidget, session: ProjectSession) -> None:
        super().__init__(parent, "Accept the rest", _INTRODUCTION)
        self._session = session
        self._planned_audit: Audit | None = None
        self.precision_field = QDoubleSpinBox(decimals=1, minimum=50, suffix="%")
        self.precision_field.setMaximum(MAX_PRECISION * 100)
        self.precision_field.setValue(98)
        self.precision_field.setAccessibleName("Precision")
        self.cost_label = create_label(wrap=True)
        self.cost_label.setMinimumHeight(4 * self.fontMetrics().lineSpacing())
        self.text_label.setProperty("role", "muted")
        prefix, suffix = create_label("At least"), create_label("of them must be right.")
        self.body.addLayout(create_row(prefix, self.precision_field, suffix, None))
        self.body.addWidget(self.cost_label)
        self.add_button("Start the checks", self._start_audit)
        self.start_button = self.button_box.buttons()[0]
        self.add_button("Cancel", self.reject, rejects=True)

        self._debounce_timer = QTimer(self, singleShot=True, interval=_DEBOUNCE_INTERVAL_MS)
        self._debounce_timer.timeout.connect(self._plan_audit)
        self.precision_field.valueChanged.connect(self._on_precision_changed)
        self.finished.connect(self._cancel_planning)
        self.precision_field.setFocus()
        self.precision_field.selectAll()
        self._on_precision_changed()

    def _start_audit(self) -> None:
        if self._planned_audit:
            self._session.submit_edit(self._planned_audit.begin, self._session.run_audit)
            self.accept()

    def _on_precision_changed(self) -> None:
        self._cancel_planning()
        self._show_plan("Working out how many checks this takes…")
        self._debounce_timer.start()

    def _plan_audit(self) -> None:
        precision = round(self.precision_field.value() / 100, 3)
        plan_audit = partial(self._session.project.plan_audit, precision)
        self._session.jobs.submit(_PLAN_JOB, plan_audit, self._on_planned, on_error=self._on_error)

    def _cancel_planning(self) -> None:
        self._debounce_timer.stop()
        self._session.jobs.cancel(_PLAN_JOB)

    def _on_planned(self, audit: Audit) -> None:
        if not audit.most:
            self._show_plan(
                "So few predictions are left that the checks would cover them all, which leaves "
                "nothing to accept. Confirm the rest by the page."
            )
            return
        check_count = len(audit.rows)
        text = (
            f"This takes {format_count(check_count, 'check')}, and accepts at most "
            f"{format_count(audit.most, 'prediction')}. If the checks find too many mistakes, it "
            "accepts fewer or none."
        )
        if audit.most < check_count:
            text += " So few are not worth the checks: label more first, or lower the precision."
        self._show_plan(text, audit)

    def _on_error(self, error: Exception) -> None:
        self._show_plan(str(error))
        report_unexpected_error(error)

    def _show_plan(self, text: str, planned_audit: Audit | None = None) -> None:
        self._planned_audit = planned_audit
        self.cost_label.setText(text)
        self.start_button.setEnabled(planned_audit is not None)
