"""The mode in which predictions are confirmed one page at a time."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtWidgets import QWidget

from llr_labeler.arrays import Ints
from llr_labeler.domain.annotations import Status
from llr_labeler.domain.classes import LabelClass
from llr_labeler.gui import theme
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.review.confirmation_grid import ConfirmationGrid
from llr_labeler.gui.review.confirmation_history import ConfirmationHistory, ConfirmationRecord
from llr_labeler.gui.review.mode import ReviewMode
from llr_labeler.gui.review.tile_renderer import ConfirmationTileRenderer
from llr_labeler.gui.toolbar import ValueComboBox
from llr_labeler.gui.widgets import (
    ElidedLabel,
    create_button,
    create_column,
    create_label,
    create_row,
    format_count,
)
from llr_labeler.progress import ProgressCallback
from llr_labeler.services.confirmation import ConfirmationPage
from llr_labeler.services.store import UndoResult

_DEFAULT_THUMBNAIL_SIDE = 90
_PREFETCH_JOB = "confirm-prefetch"
_HELP_TEXT = "Point at an odd one and press its class’s key, or click to mark several."


class ConfirmMode(ReviewMode):
    refresh_delay_ms = 100
    grid: ConfirmationGrid

    def __init__(self, session: ProjectSession) -> None:
        grid = ConfirmationGrid(ConfirmationTileRenderer(session), _DEFAULT_THUMBNAIL_SIDE)
        super().__init__(session, grid, "confirm")
        self.page: ConfirmationPage | None = None
        self.next_page: ConfirmationPage | None = None
        self._service = session.services.create_confirmation()
        self._unsaved_pages: list[ConfirmationPage] = []
        self._history = ConfirmationHistory(session)
        self._reload_if_unedited = False  # applies to the next `refresh`

        self.color_label = create_label(role="heading")
        self.question_label = ElidedLabel("heading")
        self.class_combo_box = ValueComboBox("The class to confirm", {None: ""}, width_chars=13)
        self.toolbar_widget = QWidget()
        self.toolbar_widget.setLayout(
            create_row(self.color_label, self.question_label, None, self.class_combo_box, spacing=6)
        )
        self.count_label = create_label()
        self.confirm_button = create_button("", self.accept_suggestions, "primary")
        self.confirm_button.setMinimumWidth(170)
        items = (self.count_label, self.help_label, None, self.size_slider, self.confirm_button)
        footer = create_row(*items, spacing=12, margins=(12, 7))
        self.setLayout(create_column(self.overlay, footer, spacing=0))

        self.class_combo_box.activated.connect(self.reload_images)
        grid.selection_changed.connect(self._update_labels)
        session.annotations_changed.connect(self._update_labels)
        session.snapshot_changed.connect(self._update_labels)
        session.classes_changed.connect(self._on_classes_changed)
        session.history_step_applied.connect(self._on_history_step)
        session.assignments_changed.connect(self._on_assignments_changed)
        self._on_classes_changed()

    def refresh(self) -> None:
        reload_if_unedited, self._reload_if_unedited = self._reload_if_unedited, False
        if self.page is None:
            if not self._unsaved_pages:
                self._load_page()
        elif not self._is_page_valid(self.page) or (reload_if_unedited and not self._has_edits()):
            self.reload_images()
        else:
            self._prefetch_page()

    def on_hidden(self) -> None:
        self.overlay.cancel()
        self.preview.hide()
        self._schedule_reload()

    def reload_images(self) -> None:
        self._set_page(None)
        self._discard_next_page()
        self._load_page()

    def resize_thumbnails(self, size_index: int) -> None:
        super().resize_thumbnails(size_index)
        self._schedule_reload()

    def assign_class(self, class_name: str) -> None:
        self.session.label_rows(self.consume_selection(), class_name, prediction_shown=True)

    def consume_selection(self) -> Ints:
        """Without a selection, the target is the outlined or previewed image."""
        selection = self.grid.selection
        has_target = self.grid.is_focus_active or self.preview.isVisible()
        if self.page and has_target and not selection.mask.any():
            selection.toggle_cell(selection.focus_index)
        return super().consume_selection()

    def reject_suggestions(self) -> None:
        """Toggle the rejection of the focused image."""
        if self.page:
            self.grid.is_keyboard_active |= not self.grid.is_focus_active
            self.grid.selection.toggle_cell(self.grid.selection.focus_index)
            self.grid.notify_selection_changed()

    def accept_suggestions(self) -> None:
        """Confirm the page, and show the next one."""
        page, visible_rows = self.page, self.grid.get_confirmable_rows()
        if self.preview.isVisible():  # it covers the page
            self.preview.hide()
            self.grid.reset_paint_times()
            return
        if page is None or not len(visible_rows) or self.session.pending_history_count:
            return
        rejected_rows = np.intersect1d(self.grid.selected_rows, visible_rows)
        confirmed_rows = np.array([row for row in self._get_pending_rows() if row in visible_rows])
        self._unsaved_pages.append(page)
        self._history.add_record(
            ConfirmationRecord(page, confirmed_rows.astype(int), rejected_rows)
        )
        self.session.submit_edit(
            partial(
                self._service.confirm_page, page, visible_rows.tolist(), rejected_rows.tolist()
            ),
            partial(self._on_saved, page),
            partial(self._on_save_failed, page),
        )
        next_page = self.next_page
        self._discard_next_page()
        self._set_page(next_page)
        self.invalidate()

    def _on_saved(self, page: ConfirmationPage, confirmed_count: int) -> None:
        self._unsaved_pages.remove(page)
        if (label_class := self._resolve_class(page)) and confirmed_count:
            count_text = format_count(confirmed_count, "image")
            self.session.show_status_message(f"Confirmed {count_text} as {label_class.name}.")
        if self.page is None and self.isVisible():
            self.refresh()

    def _on_save_failed(self, page: ConfirmationPage, error: Exception) -> None:
        self._on_saved(page, 0)
        self.session.report_edit_error(error)

    def _create_page_loader(self) -> Callable[[ProgressCallback], ConfirmationPage | None]:
        pages = [*self._unsaved_pages, *filter(None, [self.page])]
        excluded_rows = [row for page in pages for row in page.rows.tolist()]
        service, size = self._service, self.grid.compute_capacity()
        class_id = self.class_combo_box.value
        return lambda _: service.get_next_page(size, class_id, excluded_rows)

    def _load_page(self) -> None:
        loader = self._create_page_loader()
        self.overlay.load_content("Choosing a page", loader, self._on_page_loaded)

    def _on_page_loaded(self, page: ConfirmationPage | None) -> None:
        self._set_page(page)
        if page is None:
            self._show_empty_message()
        elif self.page is None:  # it became invalid while it was loading
            self.invalidate()
        else:
            self._prefetch_page()

    def _prefetch_page(self) -> None:
        """Repeated after every correction, so that the next page reflects it."""
        self.session.jobs.submit(_PREFETCH_JOB, self._create_page_loader(), self._set_next_page)

    def _set_next_page(self, page: ConfirmationPage | None) -> None:
        self.next_page = page
        if page and len(self.grid.get_painted_rows()) == self.grid.cell_count:
            self.grid.request_thumbnails(page.rows)

    def _discard_next_page(self) -> None:
        self.next_page = None
        self.session.jobs.cancel(_PREFETCH_JOB)

    def _schedule_reload(self) -> None:
        self._discard_next_page()
        self._reload_if_unedited = True
        self.invalidate()

    def _set_page(self, page: ConfirmationPage | None) -> None:
        """Show `page`, or an empty grid if it is None or no longer valid."""
        self.page = page if page and self._is_page_valid(page) else None
        self.preview.hide()
        if self.page:
            self.overlay.cancel()
            self.overlay.show_content()
        self.grid.set_rows(self.page.rows if self.page else np.empty(0, int))

    def _on_history_step(self, step: UndoResult) -> None:
        if not self._history.apply_step(step):
            return
        record = self._history.last_undone_record
        self._discard_next_page()
        self._set_page(record.page if record else None)
        if record:
            self.grid.selection.mask[:] = np.isin(self.grid.rows, record.rejected_rows)
            self.grid.notify_selection_changed()
        self.invalidate()

    def _on_classes_changed(self) -> None:
        classes = self.session.snapshot.classes
        titles = {class_id: label_class.name for class_id, label_class in classes.items()}
        self.class_combo_box.set_options({None: "Best class next"} | titles)
        if self.page and not self._resolve_class(self.page):
            self._set_page(None)
        self._update_labels()

    def _on_assignments_changed(self) -> None:
        if self.isVisible() and self.page and not self._is_page_valid(self.page):
            self.reload_images()

    def _is_page_valid(self, page: ConfirmationPage) -> bool:
        """A cached page expires when its class is deleted or a check is drawn from it."""
        return self._resolve_class(page) is not None and self._service.is_page_current(page)

    def _resolve_class(self, page: ConfirmationPage) -> LabelClass | None:
        """Return the class of `page` after merges, or None if it was deleted."""
        snapshot = self.session.snapshot
        return snapshot.classes.get(int(snapshot.resolve_class_ids(np.array([page.class_id]))[0]))

    def _get_pending_rows(self) -> list[int]:
        """Return the displayed rows that are neither rejected nor annotated."""
        cell_count = self.grid.cell_count
        rows = self.grid.rows[:cell_count][~self.grid.selection.mask[:cell_count]].tolist()
        return [row for row in rows if self.session.get_annotation(row) == Status.UNANNOTATED]

    def _has_edits(self) -> bool:
        is_partly_annotated = 0 < len(self._get_pending_rows()) < self.grid.cell_count
        return is_partly_annotated or bool(self.grid.selection.mask.any())

    def _update_labels(self) -> None:
        label_class = self._resolve_class(self.page) if self.page else None
        color, question, button_text, help_text = "transparent", "", "Confirm", ""
        if label_class:
            color = theme.get_class_color(label_class.colour).name()
            question, help_text = f"Are these all “{label_class.name}”?", _HELP_TEXT
            pending_count = len(self._get_pending_rows())
            button_text = f"Confirm {pending_count:,}" if pending_count else "Next page"
        if count := len(self.grid.selected_rows):
            help_text = f"{count:,} marked: press their class’s key, or Enter to leave them out."
        self.color_label.setPixmap(theme.create_icon("circle-fill", color).pixmap(16))
        self.question_label.setText(question)
        self.help_label.setText(help_text)
        self.confirm_button.setEnabled(label_class is not None)
        self.confirm_button.setText(f"{button_text}  ↵")
        unlabelled_count = np.count_nonzero(self.session.snapshot.unlabelled_mask)
        self.count_label.setText(f"{unlabelled_count:,} unlabelled")

    def _show_empty_message(self) -> None:
        snapshot, extraction = self.session.snapshot, self.session.services.extraction
        show_message = self.overlay.show_message
        label_button = ("Go to Label", self.session.open_label_page)
        remaining_mask = snapshot.unlabelled_mask & (snapshot.accepted_class_ids < 0)
        remaining_count = int(np.count_nonzero(remaining_mask)) - extraction.unreadable_count
        if not len(snapshot):
            show_message("No images", "This folder has no images to confirm.", icon="image")
        elif remaining_count <= 0:
            text = "Nothing is left to confirm. Export the labels from the File menu."
            show_message("Every image has a class", text, icon="check-circle")
        elif not len(snapshot.labelled_rows):
            text = "Label a few dozen proposals first. Then the model guesses, and you confirm."
            show_message("No predictions yet", text, label_button, icon="checks")
        elif self.class_combo_box.value is not None:
            text = f"No other image is predicted as {self.class_combo_box.currentText()}."
            continue_button = ("Go on with the others", self._clear_class_filter)
            show_message("This class is done", text, continue_button, icon="checks")
        elif not extraction.is_complete:
            text = "More images are still being read. Their pages will appear here."
            reload_button = ("Look again", self.reload_images)
            show_message("Nothing to confirm yet", text, reload_button, icon="hourglass")
        else:
            title = f"{format_count(remaining_count, 'image')} left for the Label page"
            text = "These are blind checks, skipped images, or images that fit no page."
            show_message(title, text, label_button, icon="checks")

    def _clear_class_filter(self) -> None:
        self.class_combo_box.set_value(None)
        self.reload_images()
