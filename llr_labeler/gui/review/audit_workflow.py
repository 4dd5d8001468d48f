"""The dialogs of "Accept the rest", from the target precision to the outcome."""

from functools import partial

from PySide6.QtWidgets import QWidget

from llr_labeler.domain.audits import AuditStatus
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.dialogs.basic import show_dialog
from llr_labeler.gui.review.precision_dialog import PrecisionDialog
from llr_labeler.gui.widgets import format_count
from llr_labeler.services.audit import Audit
from llr_labeler.services.review import Query


def advance_audit(session: ProjectSession, parent: QWidget) -> None:
    """Plan an audit, offer to resume the active one, or conclude it if it is fully answered."""
    audit = session.audit
    if audit is None:
        PrecisionDialog(parent, session).open()
    elif unanswered_count := len(audit.unanswered_rows):
        _show_resume_dialog(session, parent, audit, unanswered_count)
    else:
        session.submit_edit(
            lambda: len(audit.accept()),
            partial(_show_outcome, session, parent, audit),
            partial(_on_accept_failed, session, audit),
        )


def _show_resume_dialog(
    session: ProjectSession, parent: QWidget, audit: Audit, unanswered_count: int
) -> None:
    def on_abandoned(_: None) -> None:
        session.end_audit()
        session.show_status_message("The checks were abandoned. Your answers stay, as labels.")

    text = (
        f"Showing {audit.precision * 100:g}% precision takes "
        f"{format_count(len(audit.rows), 'check')}, and you have answered "
        f"{len(audit.rows) - unanswered_count:,}. If you abandon them, your answers stay as labels "
        "and nothing is accepted."
    )
    resume_button = ("Go on", partial(session.run_audit, audit))
    abandon_button = ("Abandon", partial(session.submit_edit, audit.abandon, on_abandoned))
    show_dialog(parent, "The checks are under way", text, resume_button, abandon_button)


def _on_accept_failed(session: ProjectSession, audit: Audit, error: Exception) -> None:
    if audit.status == AuditStatus.ACTIVE:
        session.report_edit_error(error)
    elif session.audit is audit:  # another process abandoned it
        session.end_audit()
        session.show_status_message(str(error))


def _show_outcome(
    session: ProjectSession, parent: QWidget, audit: Audit, accepted_count: int
) -> None:
    if session.audit is not audit:
        return
    session.end_audit()
    if accepted_count:
        review_button = ("Show them", partial(session.open_review, Query("accepted")))
        show_dialog(parent, "Predictions accepted", audit.outcome, review_button)
    else:
        show_dialog(parent, "Nothing was accepted", audit.outcome)
