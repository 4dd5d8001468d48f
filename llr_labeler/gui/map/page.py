"""The Map page."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from llr_labeler.arrays import Ints
from llr_labeler.gui.actions import Action
from llr_labeler.gui.captions import CaptionProvider, revalidate_predictions
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.legend import Legend
from llr_labeler.gui.loading_overlay import LoadingOverlay
from llr_labeler.gui.map.color_modes import (
    COLOR_MODE_TITLES,
    NEUTRAL_COLOR_INDEX,
    MapContent,
    compute_map_content,
)
from llr_labeler.gui.map.figure_export import export_figure
from llr_labeler.gui.map.panes import MapPane, StrategyComparisonBar
from llr_labeler.gui.page import Page
from llr_labeler.gui.queries import LinkedQuery
from llr_labeler.gui.toolbar import ValueComboBox, create_toggle_button, create_toolbar
from llr_labeler.gui.widgets import create_button, create_column, create_label, create_row

_ZOOM_STEP = 1.6
_HELP_TEXT = "Scroll to zoom. Drag to pan. Shift-drag to lasso. Double-click for similar images."


class MapPage(Page):
    def __init__(self, session: ProjectSession) -> None:
        super().__init__(session)
        self.captions = CaptionProvider(session)
        self._proposal_rows: Ints = np.empty(0, int)
        self._displayed_mode = ""  # the color mode on screen; empty before the first layout
        self._is_refresh_deferred = False
        self.panes = [MapPane(session.jobs, self.captions) for _ in range(2)]
        self.canvas = self.panes[0].canvas
        self.comparison_bar = StrategyComparisonBar(session, self.panes)
        self.legend = Legend()
        self.figure = QWidget(autoFillBackground=True)
        pane_layout = create_row(*self.panes, spacing=2)
        self.figure.setLayout(create_column(pane_layout, self.legend, spacing=0))
        self.overlay = LoadingOverlay(session.jobs, "map", self.figure)

        self.mode_combo_box = ValueComboBox("Colour by", COLOR_MODE_TITLES)
        self.mode_combo_box.activated.connect(self._on_mode_changed)
        self.badges_button = create_toggle_button("Picks", self._update_badges, "list-numbers")
        self.badges_button.setChecked(True)
        self.lasso_button = create_toggle_button("Lasso", self._on_lasso_toggled, "selection-plus")
        self.lasso_button.setToolTip(_HELP_TEXT)
        self.compare_button = create_toggle_button("Compare", self._on_compare_toggled, "columns")
        buttons = create_row(
            *(self.badges_button, self.lasso_button, self.compare_button),
            create_button("Fit", self.canvas.reset_view, "flat", "arrows-out"),
            create_button("Save…", self._export_figure, "flat", "download-simple"),
            spacing=4,
        )
        mode_label = create_label("Colour by", "muted")
        toolbar = create_toolbar(mode_label, self.mode_combo_box, None, buttons)
        self.setLayout(create_column(toolbar, self.comparison_bar, self.overlay, spacing=0))
        self.setFocusProxy(self.canvas)

        for pane, other_pane in zip(self.panes, self.panes[::-1], strict=True):
            pane.canvas.view_changed.connect(other_pane.canvas.set_view)
            pane.canvas.rows_selected.connect(self._on_rows_selected)
            pane.canvas.row_double_clicked.connect(self._on_row_double_clicked)
        session.model_changed.connect(self._on_model_changed)
        session.assignments_changed.connect(self._revalidate_predictions)
        self._on_compare_toggled()

    def refresh(self) -> None:
        # The layout is slow and independent of the labels, so a label change does not restart it.
        self._is_refresh_deferred = self.overlay.is_loading
        if not self._is_refresh_deferred:
            mode = self.mode_combo_box.value
            self.overlay.load_content(
                "" if mode == self._displayed_mode else "Drawing the map",
                partial(compute_map_content, self.session.services, mode),
                partial(self._show_content, mode),
            )

    def showEvent(self, event: QShowEvent) -> None:
        self._revalidate_predictions()
        super().showEvent(event)

    def on_hidden(self) -> None:
        """The first layout keeps running, so that the map is ready when the user returns."""
        if self._displayed_mode:
            self.overlay.cancel()
        self.comparison_bar.cancel_jobs()
        self.invalidate()  # proposals and checks may be drawn while the page is hidden

    def create_actions(self) -> list[Action]:
        zoom_by, is_map_shown = self.canvas.zoom_by, self.overlay.empty_state.isHidden
        create_map_action = partial(Action, is_enabled=is_map_shown)
        create_zoom_action = partial(create_map_action, group="view", auto_repeat=True)
        return [
            create_zoom_action("Zoom in", partial(zoom_by, _ZOOM_STEP), ("Ctrl++", "Ctrl+=")),
            create_zoom_action("Zoom out", partial(zoom_by, 1 / _ZOOM_STEP), ("Ctrl+-",)),
            create_map_action("Fit the map", self.canvas.reset_view, ("Ctrl+0",), "view"),
            Action("Show or hide the picks' numbers", self.badges_button.click, group="view"),
            *(
                Action(f"Colour by {title.lower()}", partial(self.set_color_mode, mode), (), "view")
                for mode, title in COLOR_MODE_TITLES.items()
            ),
            create_map_action("Lasso images for Review", self.lasso_button.click, ("Ctrl+L",)),
            create_map_action("Compare two strategies' picks", self.compare_button.click),
            create_map_action(
                "Save the map as a picture…", self._export_figure, ("Ctrl+P",), "transfer"
            ),
        ]

    def set_color_mode(self, mode: str) -> None:
        self.mode_combo_box.set_value(mode)
        self._on_mode_changed()

    def _on_mode_changed(self) -> None:
        if self._displayed_mode:
            self.overlay.cancel()
        self.refresh()

    def _on_model_changed(self) -> None:
        self._displayed_mode = ""
        self.overlay.cancel()
        self.comparison_bar.clear_cache()

    def _show_content(self, mode: str, content: MapContent) -> None:
        self._displayed_mode, self._proposal_rows = mode, content.proposal_rows
        self.captions.predictions = content.predictions
        self.legend.set_entries(content.legend_entries)
        for pane in self.panes:
            pane.canvas.set_scene(content.scene)
        self._revalidate_predictions()
        self._update_badges()
        if self._is_refresh_deferred:
            self.invalidate()
        if len(content.scene.draw_order):
            return
        if self.session.services.extraction.is_complete:
            text = "This folder has no images to show."
            self.overlay.show_message("Nothing to map", text, icon="map-trifold")
        else:
            text = "The map appears once the first images have been read."
            reload_button = ("Look again", self.refresh)
            self.overlay.show_message("Not ready yet", text, reload_button, icon="hourglass")

    def _revalidate_predictions(self) -> None:
        """Apply the service's current visibility to the cached captions and point colors."""
        scene, predictions = self.canvas.scene, self.captions.predictions
        if scene is None or predictions is None or not self.isVisible():
            return
        self.captions.predictions, hidden_rows = revalidate_predictions(self.session, predictions)
        if len(hidden_rows):
            scene = replace(scene, color_indices=scene.color_indices.copy())
            scene.color_indices[hidden_rows] = NEUTRAL_COLOR_INDEX
            for pane in self.panes:
                pane.canvas.set_scene(scene)

    def _update_badges(self) -> None:
        if self.compare_button.isChecked():
            self.comparison_bar.update_panes()
        else:
            rows = self._proposal_rows
            self.canvas.set_proposal_rows(rows if self.badges_button.isChecked() else rows[:0])

    def _on_compare_toggled(self) -> None:
        is_comparing = self.compare_button.isChecked()
        title_labels = (pane.title_label for pane in self.panes)
        for widget in (self.comparison_bar, self.panes[1], *title_labels):
            widget.setVisible(is_comparing)
        self.badges_button.setEnabled(not is_comparing)
        self.comparison_bar.cancel_jobs()
        self._update_badges()

    def _on_lasso_toggled(self) -> None:
        is_enabled = self.lasso_button.isChecked()
        cursor = Qt.CursorShape.CrossCursor if is_enabled else Qt.CursorShape.ArrowCursor
        for pane in self.panes:
            pane.canvas.is_lasso_enabled = is_enabled
            pane.canvas.setCursor(cursor)

    def _on_rows_selected(self, rows: Ints) -> None:
        if len(rows):
            self._open_review("selected", rows)
        else:
            self.session.show_status_message("The lasso holds no images.")

    def _on_row_double_clicked(self, row: int) -> None:
        self._open_review("similar", np.array([row]))

    def _open_review(self, view: str, rows: Ints) -> None:
        predictions = self.captions.predictions
        revealed_rows = rows[predictions.class_ids[rows] >= 0] if predictions else rows[:0]
        self.session.open_review(LinkedQuery(view, rows, revealed_rows=revealed_rows))

    def _export_figure(self) -> None:
        session = self.session
        directory, index = session.project.folder, session.services.images.index

        def is_dataset_file(file: Path) -> bool:
            is_inside = file.is_relative_to(directory)
            return is_inside and index.find_row(file.relative_to(directory).as_posix()) >= 0

        def on_saved(file: Path) -> None:
            session.show_status_message(f"Saved {file}.")

        if self.overlay.empty_state.isHidden():
            export_figure(session.jobs, self.figure, "map", on_saved, is_dataset_file)
