"""The message of the Label page when the queue has no current image."""

from collections.abc import Callable

from llr_labeler.gui.controllers.extraction import EXTRACTION_JOB, ExtractionController
from llr_labeler.gui.empty_state import EmptyState
from llr_labeler.gui.label.queue_controller import QueueController
from llr_labeler.gui.widgets import format_count
from llr_labeler.services.review import Query


def show_empty_message(
    empty_state: EmptyState,
    extraction_controller: ExtractionController,
    queue_controller: QueueController,
    export_callback: Callable[[], object],
    rescan_callback: Callable[[], object],
) -> None:
    session, show_message = extraction_controller.session, empty_state.show_message
    extraction, snapshot = session.services.extraction, session.snapshot
    export_button, rescan_button = ("Export…", export_callback), ("Rescan", rescan_callback)
    if not len(snapshot):
        directory = session.project.folder
        text = f"There are none in {directory} or its subfolders. Add some, then rescan."
        show_message("No images here", text, rescan_button, icon="image")
    elif extraction.unreadable_count == len(snapshot):
        text = "The status bar lists each file with the reason."
        show_message("None of the images can be read", text, rescan_button, icon="warning")
    elif error := queue_controller.fetch_error:
        retry_button = ("Try again", queue_controller.retry_fetch)
        show_message("The next images could not be chosen", error, retry_button, icon="warning")
    elif extraction_controller.is_paused:
        text = "More images have to be read before any can be proposed."
        resume_button = ("Resume", extraction_controller.start_extraction)
        show_message("Reading is paused", text, resume_button, icon="pause-circle")
    elif not extraction.is_complete:
        job = session.jobs.get_job(EXTRACTION_JOB)
        stage, completed, total = job.progress if job else ("", 0, 0)
        text = "Labelling starts after the first few hundred images."
        show_message(stage or "Reading the images", text)
        empty_state.show_progress(completed, total)
    elif not queue_controller.is_exhausted:
        show_message("Choosing the next images")
        empty_state.show_progress()
    elif snapshot.skipped_count:
        count_text = format_count(snapshot.skipped_count, "image")
        text = f"Nothing is left to propose, and {count_text} can be revisited."
        buttons = (("Revisit skipped images", queue_controller.revisit_skipped), export_button)
        show_message("Only skipped images are left", text, *buttons, icon="skip-forward")
    else:
        text = "Export the labels, or look them over first."
        review_button = ("Review", lambda: session.open_review(Query("labelled")))
        show_message("Every image is done", text, export_button, review_button, icon="check-circle")
