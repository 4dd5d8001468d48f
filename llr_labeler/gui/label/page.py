"""The Label page."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QSlider, QStackedLayout, QWidget

from llr_labeler.domain.annotations import Status
from llr_labeler.gui import preferences
from llr_labeler.gui.actions import Action
from llr_labeler.gui.controllers.extraction import ExtractionController
from llr_labeler.gui.empty_state import EmptyState
from llr_labeler.gui.label.batch_strip import BatchStrip
from llr_labeler.gui.label.caption_bar import CaptionBar
from llr_labeler.gui.label.empty_message import show_empty_message
from llr_labeler.gui.label.hints import Hint, HintProvider
from llr_labeler.gui.label.queue_controller import QueueController
from llr_labeler.gui.label.viewer import CONTRAST_CUTOFFS, ZOOM_STEP, ImageViewer
from llr_labeler.gui.page import Page
from llr_labeler.gui.widgets import (
    ElidedLabel,
    create_action_button,
    create_column,
    create_label,
    create_row,
)
from llr_labeler.services.label_queue import QueueEntry
from llr_labeler.services.review import Query
from llr_labeler.services.store import UndoResult

_PREFETCH_COUNT = 6
_KIND_TITLES = {"proposal": "Proposed", "check": "Random check", "revisit": "Revisiting"}


class LabelPage(Page):
    accepts_annotations = True

    def __init__(
        self,
        extraction_controller: ExtractionController,
        export_callback: Callable[[], None],
        rescan_callback: Callable[[], None],
    ) -> None:
        super().__init__(session := extraction_controller.session)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.queue_controller = QueueController(session, self)
        self.viewer, self.batch_strip = ImageViewer(session), BatchStrip(session)
        self.caption_bar, self.empty_state = CaptionBar(), EmptyState()
        self.position_label, self.path_label = create_label(), ElidedLabel("muted")
        self.contrast_slider = _create_contrast_slider()
        self._extraction_controller = extraction_controller
        self._export_callback, self._rescan_callback = export_callback, rescan_callback
        self._hint_provider = HintProvider(session, self)
        self._are_hints_enabled: bool = preferences.get_preference("hints")
        self._shown_hint: Hint | None = None  # displayed since the current image appeared
        self._stack = QStackedLayout(self)
        self._stack.addWidget(self._create_content())
        self._stack.addWidget(self.empty_state)
        self.contrast_slider.valueChanged.connect(self.viewer.set_contrast)
        self.batch_strip.entry_clicked.connect(self.queue_controller.move_to_entry)
        self.queue_controller.changed.connect(self.refresh)
        self._hint_provider.hints_loaded.connect(self._update_caption)
        session.annotations_changed.connect(self._update_caption)
        session.step_undone.connect(self._on_step_undone)
        extraction_controller.changed.connect(self.invalidate)

    def create_actions(self) -> list[Action]:
        zoom_by, step_contrast = self.viewer.zoom_by, self.contrast_slider.triggerAction
        increase_contrast = partial(step_contrast, QSlider.SliderAction.SliderSingleStepAdd)
        decrease_contrast = partial(step_contrast, QSlider.SliderAction.SliderSingleStepSub)
        create_view_action = partial(Action, group="view", auto_repeat=True)
        return [
            self._create_back_action(),
            Action("Next image", self._show_next_image, ("Right",), "select"),
            create_view_action("Zoom in", partial(zoom_by, ZOOM_STEP), ("Ctrl++", "Ctrl+=")),
            create_view_action("Zoom out", partial(zoom_by, 1 / ZOOM_STEP), ("Ctrl+-",)),
            self._create_fit_action(),
            create_view_action("More contrast", increase_contrast, ("Up",)),
            create_view_action("Less contrast", decrease_contrast, ("Down",)),
            Action("Show or hide hints", self._toggle_hints, ("Ctrl+T",), "view"),
            Action(
                "Find similar images",
                self._find_similar_images,
                ("Ctrl+L",),
                is_enabled=self._can_find_similar_images,
            ),
        ]

    def assign_class(self, class_name: str) -> None:
        session = self.session
        if entry := self._get_displayed_entry(allow_unreadable=False):
            prediction_shown = self._shown_hint is not None
            session.label_rows([entry.row], class_name, prediction_shown=prediction_shown)
            self.queue_controller.move_to_unannotated()
        elif not session.find_class(class_name):
            session.submit_edit(partial(session.project.add_classes, [class_name]))

    def skip_images(self) -> None:
        if entry := self._get_displayed_entry():
            if self.session.get_annotation(entry.row) == Status.UNANNOTATED:
                self.session.skip_rows([entry.row])
            self.queue_controller.move_to_unannotated()

    def junk_images(self) -> None:
        if entry := self._get_displayed_entry():
            self.session.junk_rows([entry.row])
            self.queue_controller.move_to_unannotated()

    def unlabel_images(self) -> None:
        if entry := self._get_displayed_entry():
            self.session.unlabel_rows([entry.row])

    def refresh(self) -> None:
        if not self.isVisible():
            self.invalidate()
            return
        queue, entry = self.session.queue, self.session.queue.current_entry
        row = entry.row if entry else None
        if row != self.viewer.row:
            self._shown_hint = None
        self._stack.setCurrentIndex(0 if entry else 1)
        next_entries = queue.upcoming_entries[1 : _PREFETCH_COUNT + 1]
        self.viewer.show_row(row, [next_entry.row for next_entry in next_entries])
        if entry is None:
            show_empty_message(
                self.empty_state,
                self._extraction_controller,
                self.queue_controller,
                self._export_callback,
                self._rescan_callback,
            )
            return
        batch = queue.current_batch
        index = batch.index(entry)
        self.batch_strip.set_batch(batch, index)
        self.position_label.setText(self._format_position(entry, index, len(batch)))
        # A path may contain the class name, and a check must be answered from the image alone.
        path = "" if queue.is_blind(entry) else self.session.get_display_path(entry.row)
        self.path_label.setText(path)
        self._update_caption()

    def showEvent(self, event: QShowEvent) -> None:
        self.invalidate()
        super().showEvent(event)

    def _create_back_action(self) -> Action:
        move_to_previous = self.queue_controller.move_to_previous
        return Action("Previous image", move_to_previous, ("Left", "Backspace"), "select")

    def _create_fit_action(self) -> Action:
        return Action("Fit image", self.viewer.reset_view, ("Ctrl+0",), "view")

    def _create_content(self) -> QWidget:
        header = create_row(
            self.position_label,
            self.path_label,
            create_label("Contrast", "muted"),
            self.contrast_slider,
            create_action_button(self._create_fit_action(), "Fit", "flat", "corners-out"),
            spacing=12,
            margins=(16, 3),
        )
        header.setStretchFactor(self.path_label, 1)
        skip_action = Action("Skip for now", self.skip_images, ("Space",))
        junk_action = Action("Never use this image", self.junk_images, ("Delete",))
        footer = create_row(
            self.caption_bar,
            create_action_button(self._create_back_action(), "Back", "flat", "arrow-left"),
            create_action_button(skip_action, "Skip", "flat", "skip-forward"),
            create_action_button(junk_action, "Junk", "flat", "trash"),
            spacing=4,
        )
        footer.setContentsMargins(16, 8, 16, 0)
        layout = create_column(header, self.viewer, footer, self.batch_strip, spacing=0)
        layout.setStretchFactor(self.viewer, 1)
        content = QWidget()
        content.setLayout(layout)
        return content

    def _format_position(self, entry: QueueEntry, index: int, batch_size: int) -> str:
        audit = self.session.audit
        if entry.kind == "audit" and audit:
            kinds = [upcoming.kind for upcoming in self.session.queue.upcoming_entries]
            return f"Audit check {len(audit.rows) - kinds.count('audit') + 1} of {len(audit.rows)}"
        return f"{_KIND_TITLES.get(entry.kind, _KIND_TITLES['check'])}, {index + 1} of {batch_size}"

    def _update_caption(self) -> None:
        session, entry = self.session, self.session.queue.current_entry
        if entry is None or entry.row != self.viewer.row:
            return
        value, set_text = session.get_annotation(entry.row), self.caption_bar.set_text
        if isinstance(value, str):
            suffix = "" if session.is_saved(entry.row) else "(not saved yet)"
            set_text("Labelled", session.find_class(value), suffix)
        elif value == Status.JUNK:
            set_text("Marked as junk. A class brings it back.")
        elif session.queue.is_blind(entry):
            set_text("No hint here: your answer measures how often the model is right.")
        elif hint := self._select_hint(entry.row):
            self._shown_hint = hint
            label_class = session.snapshot.classes[hint.class_id]
            set_text("The model guesses", label_class, f"{hint.confidence:.0%}")
        elif value == Status.SKIPPED:
            set_text("Skipped earlier.")
        elif session.snapshot.classes:
            set_text("Press a class’s key, click it, or type its name.")
        else:
            set_text("Type a name for this image, and press Enter.")

    def _select_hint(self, row: int) -> Hint | None:
        """Return the hint to display. One that is already displayed does not change."""
        if not self._are_hints_enabled:
            return None
        if self._shown_hint and self._shown_hint.class_id in self.session.snapshot.classes:
            return self._shown_hint
        return self._hint_provider.get_hint(row) if self.isVisible() else None

    def _get_displayed_entry(self, allow_unreadable: bool = True) -> QueueEntry | None:
        """Return the current entry, or None if the key press preceded the paint of its image."""
        session, viewer, entry = self.session, self.viewer, self.session.queue.current_entry
        if entry is None:
            return None
        shows_error = allow_unreadable and viewer.pixmap_cache.get_error(entry.row)
        is_displayed = viewer.row == entry.row and (viewer.is_painted or shows_error)
        # A pending undo is about to change the current entry, unless saving is blocked.
        if is_displayed and (not session.pending_history_count or session.edits.save_error):
            return entry
        session.show_status_message(
            "That came before the image was on screen, so nothing was marked."
        )
        return None

    def _show_next_image(self) -> None:
        entry = self.session.queue.current_entry
        if entry and self.session.get_annotation(entry.row) == Status.UNANNOTATED:
            self.skip_images()
        else:
            self.queue_controller.move_to_next()

    def _on_step_undone(self, step: UndoResult) -> None:
        if self.isVisible() and len(step.paths) == 1:
            row = self.session.services.images.index.find_row(step.paths[0])
            if row >= 0:
                self.queue_controller.move_to_row(row)

    def _toggle_hints(self) -> None:
        self._are_hints_enabled = is_enabled = not self._are_hints_enabled
        preferences.set_preference("hints", is_enabled)
        self.session.show_status_message(f"Hints are {'on' if is_enabled else 'off'}.")
        self._update_caption()

    def _can_find_similar_images(self) -> bool:
        """The labels of its neighbors would be a hint for a check."""
        entry = self.session.queue.current_entry
        return bool(entry and not self.session.queue.is_blind(entry))

    def _find_similar_images(self) -> None:
        if entry := self.session.queue.current_entry:
            self.session.open_review(Query("similar", [entry.row]))


def _create_contrast_slider() -> QSlider:
    slider = QSlider(Qt.Orientation.Horizontal)
    slider.setMaximum(len(CONTRAST_CUTOFFS) - 1)
    slider.setPageStep(1)
    slider.setFixedWidth(96)
    slider.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    slider.setAccessibleName("Contrast")
    slider.setToolTip("Contrast (Up, Down)")
    return slider
