"""Side-by-side maps, each with the proposals of one strategy."""

from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSpinBox, QWidget

from llr_labeler.gui.captions import CaptionProvider
from llr_labeler.gui.controllers.jobs import JobRunner, report_error
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.map.canvas import MapCanvas
from llr_labeler.gui.map.overlays import MAX_BADGE_COUNT
from llr_labeler.gui.titles import STRATEGY_TITLES
from llr_labeler.gui.toolbar import ValueComboBox
from llr_labeler.gui.widgets import ElidedLabel, create_column, create_label, create_row

_PreviewKey = tuple[int, str]  # proposal count, strategy
_JOB_PREFIX = "map-preview "


class MapPane(QWidget):
    def __init__(self, jobs: JobRunner, captions: CaptionProvider | None = None) -> None:
        super().__init__()
        self.title_label = ElidedLabel("heading")
        self.title_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.title_label.setFixedHeight(32)
        self.canvas = MapCanvas(jobs, captions)
        self.setLayout(create_column(self.title_label, self.canvas, spacing=0))


class StrategyComparisonBar(QWidget):
    """Selects the strategy of each pane. The previews neither read nor change labels."""

    def __init__(self, session: ProjectSession, panes: list[MapPane]) -> None:
        super().__init__()
        self._session, self._panes = session, panes
        self._cached_rows: dict[_PreviewKey, list[int]] = {}
        self.strategy_combo_boxes = [ValueComboBox("Strategy", STRATEGY_TITLES) for _ in panes]
        for combo_box, strategy in zip(self.strategy_combo_boxes, ("llr", "random"), strict=True):
            combo_box.set_value(strategy)
            combo_box.activated.connect(self.update_panes)
        self.count_field = QSpinBox(minimum=1, maximum=MAX_BADGE_COUNT, value=20)
        self.count_field.setKeyboardTracking(False)
        self.count_field.setAccessibleName("Picks")
        self.count_field.valueChanged.connect(self.update_panes)
        layout = create_row(
            *(create_label("The first"), self.count_field, create_label("picks of")),
            *(self.strategy_combo_boxes[0], create_label("and"), self.strategy_combo_boxes[1]),
            *(create_label("if nothing were labelled"), None),
            margins=(12, 6),
        )
        self.setLayout(layout)

    def update_panes(self) -> None:
        for index, pane in enumerate(self._panes):
            combo_box = self.strategy_combo_boxes[index]
            key = (self.count_field.value(), combo_box.value)
            rows = self._cached_rows.get(key)
            pane.title_label.setText(combo_box.currentText() + ": choosing…" * (rows is None))
            pane.canvas.set_proposal_rows(np.array(rows or [], int))
            if rows is None:
                self._request_preview(f"{_JOB_PREFIX}{index} ", key)

    def cancel_jobs(self, prefix: str = _JOB_PREFIX) -> None:
        for job in self._session.jobs.active_jobs:
            if job.name.startswith(prefix):
                self._session.jobs.cancel(job.name)

    def clear_cache(self) -> None:
        self.cancel_jobs()
        self._cached_rows.clear()

    def _request_preview(self, pane_prefix: str, key: _PreviewKey) -> None:
        jobs, job_name = self._session.jobs, f"{pane_prefix}{key}"
        if jobs.get_job(job_name):
            return
        preview_rows = self._session.services.selection.preview_rows
        self.cancel_jobs(pane_prefix)
        jobs.submit(
            job_name,
            lambda _: preview_rows(*key),
            partial(self._on_loaded, key),
            on_error=partial(self._on_error, key),
            priority="long",
        )

    def _on_loaded(self, key: _PreviewKey, rows: list[int]) -> None:
        self._cached_rows[key] = rows
        self.update_panes()

    def _on_error(self, key: _PreviewKey, error: Exception) -> None:
        self._on_loaded(key, [])
        report_error(error)
