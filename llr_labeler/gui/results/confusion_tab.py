"""The confusion matrix and its most frequent errors."""

from functools import partial
from typing import NamedTuple

import numpy as np

from llr_labeler.arrays import Ints
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.queries import LinkedQuery
from llr_labeler.gui.results.matrix_view import ConfusionMatrixView, MatrixCell
from llr_labeler.gui.results.tab import (
    ResultsTab,
    create_card,
    describe_accuracy_source,
    get_unmeasured_message,
)
from llr_labeler.gui.results.table import TextTable
from llr_labeler.gui.widgets import ElidedLabel, create_label, create_row, format_count
from llr_labeler.progress import ProgressCallback
from llr_labeler.services.container import Services
from llr_labeler.services.evaluation import EvaluationResult

_MAX_ERROR_CELL_COUNT = 100


class _ConfusionData(NamedTuple):
    evaluation: EvaluationResult
    counts: Ints  # (true classes, predicted classes)
    error_cells: list[MatrixCell]  # off-diagonal, by descending count


class ConfusionTab(ResultsTab):
    def __init__(self, session: ProjectSession) -> None:
        super().__init__(session)
        self.matrix_view, self.status_label = ConfusionMatrixView(), ElidedLabel("muted")
        self.table = TextTable(("True class", "Predicted", "Images"), name_column_count=2)
        self._data: _ConfusionData | None = None
        heading = create_label("True class (rows) against prediction (columns)", "heading")
        matrix_card = create_card(heading, self.matrix_view, self.status_label)
        errors_card = create_card(create_label("Commonest mistakes", "heading"), self.table)
        errors_card.setFixedWidth(330)
        self.set_content("confusion", create_row(matrix_card, errors_card, spacing=12))
        self.setFocusProxy(self.matrix_view)
        self.matrix_view.current_cell_changed.connect(self._update_status)
        self.matrix_view.cell_activated.connect(self._review_cell)
        self.table.record_activated.connect(self._on_record_activated)

    def refresh(self) -> None:
        compute_data = partial(_compute_confusion_data, self.session.services)
        self.overlay.load_content("" if self._data else "Measuring", compute_data, self._show_data)

    def _show_data(self, data: _ConfusionData | None) -> None:
        self._data = data
        if data is None:
            self.matrix_view.set_counts([], np.zeros((0, 0), int))
            self.overlay.show_message(*get_unmeasured_message(self.session), icon="grid-four")
            return
        names = list(data.evaluation.class_names.values())
        self.matrix_view.set_counts(names, data.counts)
        self.table.set_records(
            [
                (names[cell[0]], names[cell[1]], f"{data.counts[cell]:,}")
                for cell in data.error_cells
            ]
        )
        self._update_status(None)

    def _update_status(self, cell: MatrixCell | None) -> None:
        if cell:
            self.status_label.setText(self._describe_cell(cell))
        elif self._data:
            source = describe_accuracy_source(self._data.evaluation.accuracy)
            self.status_label.setText(f"{source}. Click a cell to see its images.")

    def _describe_cell(self, cell: MatrixCell) -> str:
        true_name, predicted_name = (self.matrix_view.class_names[index] for index in cell)
        count_text = format_count(int(self.matrix_view.counts[cell]), "image")
        return f"{count_text} of {true_name} predicted as {predicted_name}"

    def _on_record_activated(self, index: int) -> None:
        if self._data:
            self._review_cell(self._data.error_cells[index])

    def _review_cell(self, cell: MatrixCell) -> None:
        if self._data is None or not self._data.counts[cell]:
            return
        session, evaluation = self.session, self._data.evaluation
        class_ids, description = list(evaluation.class_names), self._describe_cell(cell)
        true_id, predicted_id = (class_ids[index] for index in cell)
        rows = session.services.evaluation.get_confusion_rows(evaluation, true_id, predicted_id)
        session.open_review(LinkedQuery("selected", rows, revealed_rows=rows))
        session.show_status_message(f"{description}.")


def _compute_confusion_data(
    services: Services, progress: ProgressCallback
) -> _ConfusionData | None:
    evaluation = services.evaluation.evaluate_model(progress=progress)
    if evaluation is None:
        return None
    counts = evaluation.compute_confusion_matrix()
    cells = np.argwhere(counts)
    cells = cells[cells[:, 0] != cells[:, 1]]
    cells = cells[np.argsort(-counts[*cells.T], kind="stable")[:_MAX_ERROR_CELL_COUNT]]
    return _ConfusionData(evaluation, counts, list(map(tuple, cells.tolist())))
