"""The base class and the helpers that the tabs of the Results page share."""

from functools import partial

from PySide6.QtWidgets import QFrame, QLayout, QWidget

from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.loading_overlay import LoadingOverlay
from llr_labeler.gui.page import Page
from llr_labeler.gui.widgets import (
    ButtonSpec,
    LayoutItem,
    create_column,
    create_frame,
    format_count,
)
from llr_labeler.services.evaluation import Accuracy
from llr_labeler.services.label_queue import QueueEntry
from llr_labeler.services.review import Query

_REQUESTED_CHECK_COUNT = 20


class ResultsTab(Page):
    overlay: LoadingOverlay

    def set_content(self, job_name: str, layout: QLayout) -> None:
        content = QWidget()
        layout.setContentsMargins(12, 12, 12, 12)
        content.setLayout(layout)
        self.overlay = LoadingOverlay(self.session.jobs, job_name, content)
        self.setLayout(create_column(self.overlay))

    def on_hidden(self) -> None:
        if self.overlay.cancel():
            self.invalidate()


def create_card(*items: LayoutItem, spacing: int = 6) -> QFrame:
    return create_frame("card", create_column(*items, spacing=spacing, margins=(14, 12)))


def describe_accuracy_source(accuracy: Accuracy) -> str:
    if accuracy.source == "checks":
        return f"Estimated from {format_count(accuracy.n, 'blind check')}"
    return f"Exact, from {format_count(accuracy.n, 'reference label')}"


def get_unmeasured_message(session: ProjectSession) -> tuple[str, str, ButtonSpec]:
    """Return the title, text and button that explain why there is no accuracy."""
    snapshot, label_button = session.snapshot, ("Go to Label", session.open_label_page)
    if not len(snapshot):
        return "No images", "This folder has nothing to measure.", label_button
    if not len(snapshot.labelled_rows):
        text = "Label a few proposals, and the model's accuracy on the other images appears here."
        return "No results yet", text, label_button
    if not snapshot.unlabelled_mask.any():
        text = "No prediction is left to measure. Review can list the labels that the model doubts."
        button = ("Find suspected mistakes", partial(session.open_review, Query("suspects")))
        return "Every image has a label", text, button
    text = (
        "Accuracy is measured on random images that you label without a hint, or on reference "
        "labels. Checks stop counting once they no longer speak for the images that remain."
    )
    button = (f"Answer {_REQUESTED_CHECK_COUNT} checks", partial(_request_checks, session))
    return "Accuracy is not measured yet", text, button


def _request_checks(session: ProjectSession) -> None:
    queue = session.queue

    def on_fetched(entries: list[QueueEntry]) -> None:
        queue.insert_entries(entries)
        session.open_label_page()

    session.jobs.submit("checks", lambda _: queue.fetch_checks(_REQUESTED_CHECK_COUNT), on_fetched)
