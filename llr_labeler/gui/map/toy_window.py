"""The paper's two toy figures: the first points that each of four methods selects."""

import numpy as np
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QGridLayout, QMainWindow, QWidget

from llr_labeler.gui import theme
from llr_labeler.gui.actions import Action, ActionRegistry
from llr_labeler.gui.controllers.jobs import JobRunner
from llr_labeler.gui.loading_overlay import LoadingOverlay
from llr_labeler.gui.map.figure_export import export_figure
from llr_labeler.gui.map.panes import MapPane
from llr_labeler.gui.map.rendering import Scene
from llr_labeler.services.toy_demo import ToyDataset, create_toy_dataset


class ToyWindow(QMainWindow):
    def __init__(self, dataset_name: str) -> None:
        super().__init__()
        self.setWindowTitle(f"Two {dataset_name}: the first picks of each method")
        self.resize(900, 680)
        self.jobs = JobRunner(self)
        self.panes: list[MapPane] = []
        figure = QWidget(autoFillBackground=True)
        self._pane_layout = QGridLayout(figure)
        self.overlay = LoadingOverlay(self.jobs, "toy", figure)
        self.setCentralWidget(self.overlay)
        save_action = Action(
            "Save as a picture…",
            lambda: export_figure(self.jobs, figure, dataset_name),
            ("Ctrl+P",),
            "transfer",
            lambda: self.panes,
        )
        close_action = Action("Close", self.close, ("Ctrl+W", "Ctrl+Q"), "quit")
        ActionRegistry(self).set_actions("toy", [save_action, close_action])
        self.overlay.load_content(
            "Choosing", lambda _: create_toy_dataset(dataset_name), self._show_dataset
        )

    def closeEvent(self, event: QCloseEvent) -> None:
        self.jobs.close()

    def _show_dataset(self, dataset: ToyDataset) -> None:
        palette = [theme.get_class_color(index) for index in range(dataset.class_ids.max() + 1)]
        emphasis_mask = np.zeros(len(dataset.points), bool)
        scene = Scene.from_positions(dataset.points, dataset.class_ids, palette, emphasis_mask)
        for index, (title, rows) in enumerate(dataset.selections.items()):
            pane = MapPane(self.jobs)
            pane.title_label.setText(title)
            pane.canvas.set_scene(scene)
            pane.canvas.set_proposal_rows(np.array(rows))
            self._pane_layout.addWidget(pane, *divmod(index, 2))
            self.panes.append(pane)
