"""A read-only table of plain text."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QTableView

from llr_labeler.gui import theme
from llr_labeler.gui.widgets import format_tooltip

ROW_HEIGHT = 26
_ModelIndex = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole
_ROOT_INDEX = QModelIndex()


class TextTable(QTableView):
    """The first `name_column_count` columns stretch; the others hold right-aligned numbers."""

    record_activated = Signal(object)  # the index of a record, on a click or Return

    def __init__(self, headers: Sequence[str], name_column_count: int = 1) -> None:
        super().__init__()
        self._model = _TextTableModel(self, headers, name_column_count)
        self.setModel(self._model)
        self.setProperty("role", "plain")
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(ROW_HEIGHT)
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        for column in range(name_column_count):
            header.setSectionResizeMode(column, QHeaderView.ResizeMode.Stretch)
        self.clicked.connect(self._on_activated)
        self.activated.connect(self._on_activated)

    @property
    def records(self) -> Sequence[Sequence[str]]:
        return self._model.records

    def set_records(self, records: Sequence[Sequence[str]], colors: Sequence[QColor] = ()) -> None:
        """Show `records`, each preceded by a dot in its entry of `colors`, if given."""
        scheme = theme.get_colors()
        self.horizontalHeader().setStyleSheet(
            f"QHeaderView, QHeaderView::section {{ background: {scheme.surface}; }}"
            f"QHeaderView::section {{ color: {scheme.muted}; padding: 4px 3px;"
            f"border: none; border-bottom: 1px solid {scheme.border}; }}"
        )
        scroll_offset = self.verticalScrollBar().value()
        self._model.beginResetModel()
        self._model.records, self._model.colors = records, colors
        self._model.endResetModel()
        self.verticalScrollBar().setValue(scroll_offset)
        for column, texts in enumerate(zip(self._model.headers, *records, strict=True)):
            text_width = self.fontMetrics().horizontalAdvance(max(texts, key=len))
            self.setColumnWidth(column, text_width + 24)

    def _on_activated(self, index: QModelIndex) -> None:
        self.record_activated.emit(index.row())


class _TextTableModel(QAbstractTableModel):
    def __init__(self, parent: TextTable, headers: Sequence[str], name_column_count: int) -> None:
        super().__init__(parent)
        self.headers, self._name_column_count = headers, name_column_count
        self.records: Sequence[Sequence[str]] = ()
        self.colors: Sequence[QColor] = ()

    def rowCount(self, parent: _ModelIndex = _ROOT_INDEX) -> int:
        return len(self.records)

    def columnCount(self, parent: _ModelIndex = _ROOT_INDEX) -> int:
        return len(self.headers)

    def data(self, index: _ModelIndex, role: int = _Role.DisplayRole) -> Any:
        row, column = index.row(), index.column()
        if role == _Role.DisplayRole:
            return self.records[row][column]
        if role == _Role.ToolTipRole and column < self._name_column_count:
            return format_tooltip(self.records[row][column])
        if role == _Role.DecorationRole and column == 0 and self.colors:
            return theme.create_icon("circle-fill", self.colors[row].name())
        return self._get_alignment(column) if role == _Role.TextAlignmentRole else None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if role == _Role.DisplayRole and orientation == Qt.Orientation.Horizontal:
            return self.headers[section]
        return self._get_alignment(section) if role == _Role.TextAlignmentRole else None

    def _get_alignment(self, column: int) -> Qt.AlignmentFlag:
        is_name = column < self._name_column_count
        horizontal = Qt.AlignmentFlag.AlignLeft if is_name else Qt.AlignmentFlag.AlignRight
        return horizontal | Qt.AlignmentFlag.AlignVCenter
