"""The mode in which the result of a query is selected from and annotated."""

from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox

from llr_labeler.arrays import Ints
from llr_labeler.domain.annotations import AnnotationValue, Status
from llr_labeler.domain.predictions import PredictionArrays
from llr_labeler.gui.captions import revalidate_predictions
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.queries import LinkedQuery
from llr_labeler.gui.review.empty_messages import EMPTY_MESSAGES, VIEWS_REQUIRING_LABELS
from llr_labeler.gui.review.filter_bar import FilterBar
from llr_labeler.gui.review.grid import ThumbnailGrid
from llr_labeler.gui.review.mode import ReviewMode
from llr_labeler.gui.review.tile_renderer import TileRenderer
from llr_labeler.gui.widgets import (
    create_button,
    create_column,
    create_label,
    create_row,
    format_count,
)
from llr_labeler.progress import ProgressCallback
from llr_labeler.services.review import Query, QueryResult

_DEFAULT_THUMBNAIL_SIDE = 118
_PREDICTION_JOB = "review-predictions"


class BrowseMode(ReviewMode):
    """An annotated image keeps its cell until the user refreshes or returns to this mode."""

    def __init__(self, session: ProjectSession) -> None:
        grid = ThumbnailGrid(TileRenderer(session), _DEFAULT_THUMBNAIL_SIDE)
        super().__init__(session, grid, "review")
        self.filter_bar = FilterBar(session)
        self.toolbar_widget = self.filter_bar.toolbar_widget
        self.count_label = create_label()
        self.predictions_checkbox = QCheckBox("Predictions")
        self.predictions_checkbox.setChecked(True)
        self.predictions_checkbox.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.accept_button = create_button("Take suggestion", self.accept_suggestions, "primary")
        self.reject_button = create_button("Keep my label", self.reject_suggestions)
        self._query = Query()
        self._linked_query = LinkedQuery()
        self._query_predictions: PredictionArrays | None = None  # those that selected the rows
        self._is_result_stale = True
        self._class_names: set[str] = set()  # when the result was loaded
        self._upheld_values: dict[int, AnnotationValue] = {}  # rows with a rejected suggestion
        footer = create_row(
            self.count_label,
            self.help_label,
            None,
            self.reject_button,
            self.accept_button,
            self.predictions_checkbox,
            self.size_slider,
            spacing=12,
            margins=(12, 7),
        )
        self.setLayout(create_column(self.filter_bar, self.overlay, footer, spacing=0))
        self.filter_bar.changed.connect(self._on_query_changed)
        self.predictions_checkbox.toggled.connect(self._load_predictions)
        grid.selection_changed.connect(self._update_footer)
        grid.cell_double_clicked.connect(self.preview.toggle_visibility)
        session.classes_changed.connect(self._on_classes_changed)
        session.assignments_changed.connect(self._revalidate_predictions)
        self._update_footer()

    def show_query(self, query: Query) -> None:
        self._linked_query = query if isinstance(query, LinkedQuery) else LinkedQuery()
        self.filter_bar.set_query(query)
        self._on_query_changed()

    def refresh(self) -> None:
        if self._is_result_stale or not (len(self.grid.rows) or self.overlay.is_loading):
            self.reload_images()
        self._load_predictions()

    def showEvent(self, event: QShowEvent) -> None:
        self._revalidate_predictions()
        super().showEvent(event)

    def on_hidden(self) -> None:
        self._is_result_stale = True
        self.overlay.cancel()
        self.session.jobs.cancel(_PREDICTION_JOB)
        self.grid.renderer.captions.predictions = None
        self.preview.hide()
        self.invalidate()

    def reload_images(self) -> None:
        review_service, query = self.session.services.review, self._query
        upheld_rows = [
            row
            for row, value in self._upheld_values.items()
            if query.view == "suspects" and value == self.session.get_annotation(row)
        ]

        def run_query(progress: ProgressCallback) -> tuple[QueryResult, Ints | None]:
            result = review_service.run_query(query, progress)
            if upheld_rows:
                result = replace(result, rows=result.rows[~np.isin(result.rows, upheld_rows)])
            if not result.group_numbers:
                return result, None
            return result, np.fromiter((result.group_numbers[row] for row in result.rows), int)

        self._is_result_stale = False
        self.overlay.load_content(
            "Finding images", run_query, lambda args: self._show_result(*args)
        )

    def assign_class(self, class_name: str) -> None:
        session, rows = self.session, self.consume_selection()
        if not len(rows):
            return
        class_ids, label_class = session.snapshot.class_ids[rows], session.find_class(class_name)
        relabelled_mask = (class_ids >= 0) & (class_ids != (label_class.id if label_class else -1))
        session.label_rows(rows, class_name, prediction_shown=self._is_prediction_shown(rows))
        message = f"Labelling as {class_name}: {format_count(len(rows), 'image')}"
        if relabelled_count := np.count_nonzero(relabelled_mask):
            message += f", {relabelled_count:,} of which had another class"
        session.show_status_message(f"{message}.")

    def consume_selection(self) -> Ints:
        """Also select the next image or group, if the user is stepping through the grid."""
        grid, indices = self.grid, np.flatnonzero(self.grid.selection.mask)
        is_grouped = grid.group_ids is not None
        is_stepping = is_grouped or grid.renderer.suggestions or grid.is_keyboard_active
        is_single_unit = len(indices) == 1 or (is_grouped and len(indices))
        rows = super().consume_selection()
        if is_stepping and is_single_unit and indices[-1] + 1 < len(grid.rows):
            grid.select_cell(int(indices[-1]) + 1)
        return rows

    def accept_suggestions(self) -> None:
        if suggestions := self.grid.renderer.suggestions:
            rows = self.consume_selection().tolist()
            self._save_values({row: suggestions[row] for row in rows if row in suggestions})

    def reject_suggestions(self) -> None:
        """Save the current values again, which clears their conflicts."""
        if suggestions := self.grid.renderer.suggestions:
            rows = self.consume_selection().tolist()
            values = {row: self.session.get_annotation(row) for row in rows}
            self._upheld_values.update(values)
            suggestions.update(dict.fromkeys(rows, Status.UNANNOTATED))  # neither shown nor saved
            self._save_values(values)

    def _save_values(self, values: dict[int, AnnotationValue]) -> None:
        if values := {row: value for row, value in values.items() if value != Status.UNANNOTATED}:
            prediction_shown = self._is_prediction_shown(np.array(list(values)))
            annotate_values = self.session.services.annotations.annotate_values
            self.session.submit_edit(partial(annotate_values, values, prediction_shown))

    def _is_prediction_shown(self, rows: Ints) -> bool:
        """Return whether a caption, a suggestion or the query reveals a prediction of `rows`.

        The suggestion of a disagreement is another person's annotation, not a prediction.
        """
        view, predictions = self._query.view, self._query_predictions
        linked_query = self._linked_query
        return bool(
            view == "suspects"
            or self.grid.renderer.captions.shows_any_prediction(rows)
            or (predictions is not None and (predictions.class_ids[rows] >= 0).any())
            or (view == linked_query.view and np.isin(rows, linked_query.revealed_rows).any())
        )

    def _on_query_changed(self) -> None:
        self._query = self.filter_bar.query
        self._discard_result()

    def _on_classes_changed(self) -> None:
        """A suggestion holds a class name: after a rename or removal it would create a class."""
        if self.grid.renderer.suggestions and not self._class_names <= self._get_class_names():
            self._discard_result()

    def _get_class_names(self) -> set[str]:
        return {label_class.name for label_class in self.session.snapshot.classes.values()}

    def _discard_result(self) -> None:
        self._is_result_stale, self._query_predictions = True, None
        self.grid.set_rows(np.empty(0, int))
        self.preview.hide()
        if self.isVisible():
            self.reload_images()

    def _show_result(self, result: QueryResult, group_ids: Ints | None) -> None:
        grid = self.grid
        self._class_names = self._get_class_names()
        self._query_predictions = result.predictions if self._query.uses_predictions else None
        grid.group_ids, grid.renderer.group_numbers = group_ids, result.group_numbers
        grid.renderer.suggestions = result.suggestions
        grid.set_rows(result.rows, preserve_state=True)
        self._revalidate_predictions()
        if not len(grid.rows):
            self._show_empty_message()

    def _show_empty_message(self) -> None:
        view, session = self._query.view, self.session
        if self.filter_bar.has_filters:
            clear_button = ("Clear the filters", self.filter_bar.clear_filters)
            text = "The filters leave none."
            self.overlay.show_message("No images match", text, clear_button, icon="funnel")
            return
        buttons = [] if view == "all" else [("Show all images", lambda: self.show_query(Query()))]
        if view in VIEWS_REQUIRING_LABELS and session.snapshot.unlabelled_mask.any():
            buttons.insert(0, ("Go to Label", session.open_label_page))
        self.overlay.show_message(*EMPTY_MESSAGES[view], *buttons, icon="image")

    def _load_predictions(self) -> None:
        jobs, prediction_service = self.session.jobs, self.session.services.predictions
        if self.predictions_checkbox.isChecked():
            jobs.submit(_PREDICTION_JOB, prediction_service.predict_visible, self._set_predictions)
        else:
            jobs.cancel(_PREDICTION_JOB)
            self._set_predictions(None)

    def _set_predictions(self, predictions: PredictionArrays | None) -> None:
        if predictions is not None:
            predictions = self.session.services.predictions.hide_blind_rows(predictions)
        self.grid.renderer.captions.predictions = predictions
        self.grid.schedule_repaint()

    def _revalidate_predictions(self) -> None:
        """Apply the service's current visibility to the captions and rows that are cached here."""
        grid = self.grid
        if not self.isVisible():
            return
        self._set_predictions(grid.renderer.captions.predictions)
        if self._query_predictions is None:
            return
        self._query_predictions, hidden_rows = revalidate_predictions(
            self.session, self._query_predictions
        )
        if len(hidden_rows):
            visible_mask = ~np.isin(grid.rows, hidden_rows)
            grid.group_ids = None if grid.group_ids is None else grid.group_ids[visible_mask]
            grid.set_rows(grid.rows[visible_mask], preserve_state=True)

    def _update_footer(self) -> None:
        grid, selected_count = self.grid, int(np.count_nonzero(self.grid.selection.mask))
        total_text = format_count(len(grid.rows), "image")
        self.count_label.setText(
            f"{selected_count:,} of {total_text} selected" if selected_count else total_text
        )
        has_suggestions = bool(grid.renderer.suggestions and len(grid.rows))
        for button in (self.accept_button, self.reject_button):
            button.setVisible(has_suggestions)
            button.setEnabled(selected_count > 0)
        self.predictions_checkbox.setVisible(not has_suggestions)
        if has_suggestions and not selected_count:
            text = "Select images, to take their suggestion or keep your label."
        elif has_suggestions:
            text = "Enter takes the suggestion. Backspace keeps your label."
        elif grid.group_ids is not None:
            text = "A click selects a whole group. A class key labels it."
        elif selected_count:
            text = "A class key labels the selection. Space shows an image large."
        else:
            text = "Click, Shift-click or drag to select." if len(grid.rows) else ""
        self.help_label.setText(text)
