"""A scrollable confusion matrix with fixed headers, which paints only its visible cells."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPoint, QRect, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame

from llr_labeler.arrays import Ints
from llr_labeler.gui import theme

MatrixCell = tuple[int, int]  # index of the true class, index of the predicted class
_MIN_CELL_SIDE, _MAX_CELL_SIDE = 17, 64
_MAX_HEADER_TEXT_WIDTH = 110
_OFFSET_BY_KEY = {
    Qt.Key.Key_Left: (0, -1),
    Qt.Key.Key_Right: (0, 1),
    Qt.Key.Key_Up: (-1, 0),
    Qt.Key.Key_Down: (1, 0),
}


class ConfusionMatrixView(QAbstractScrollArea):
    """Opacity encodes a cell's fraction of its true class. The diagonal has the accent color."""

    current_cell_changed = Signal(object)  # a MatrixCell, or None
    cell_activated = Signal(object)  # a MatrixCell

    def __init__(self) -> None:
        super().__init__()
        self.class_names: Sequence[str] = ()
        self.counts: Ints = np.zeros((0, 0), int)
        self.current_cell: MatrixCell | None = None
        self._cell_side, self._header_size = _MIN_CELL_SIDE, 0
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("Confusion matrix")
        self.viewport().setMouseTracking(True)

    def set_counts(self, class_names: Sequence[str], counts: Ints) -> None:
        """Show `counts`, of shape (true classes, predicted classes)."""
        self.class_names, self.counts, self.current_cell = class_names, counts, None
        text_width = max(map(self.fontMetrics().horizontalAdvance, class_names), default=0)
        self._header_size = min(text_width, _MAX_HEADER_TEXT_WIDTH) + 14
        self._update_layout()

    def get_cell_rect(self, cell: MatrixCell) -> QRect:
        """Return the rectangle of `cell` in viewport coordinates."""
        corner = self._get_origin() + QPoint(cell[1], cell[0]) * self._cell_side
        return QRect(corner.x(), corner.y(), self._cell_side - 1, self._cell_side - 1)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_layout()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, area = theme.get_colors(), self.viewport().rect()
        true_indices = self._get_visible_range(self.verticalScrollBar().value(), area.height())
        columns = self._get_visible_range(self.horizontalScrollBar().value(), area.width())
        with QPainter(self.viewport()) as painter:
            painter.fillRect(area, QColor(colors.surface))
            self._paint_header(painter, 0, true_indices)
            self._paint_header(painter, 1, columns)
            painter.setClipRect(area.adjusted(self._header_size, self._header_size, 0, 0))
            if self._cell_side < 30:
                font = painter.font()
                font.setPixelSize(9)
                painter.setFont(font)
            for true_index in true_indices:
                counts = self.counts[true_index]
                first_rect = self.get_cell_rect((true_index, 0))
                last_rect = self.get_cell_rect((true_index, len(counts) - 1))
                painter.fillRect(first_rect.united(last_rect), QColor(colors.window))
                nonzero_offsets = np.flatnonzero(counts[columns.start : columns.stop])
                for column in (nonzero_offsets + columns.start).tolist():
                    self._paint_cell(painter, (true_index, column), counts[column] / counts.sum())
            if self.current_cell:
                painter.setPen(QPen(QColor(colors.text), 2))
                painter.drawRect(self.get_cell_rect(self.current_cell))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        offset = point - self._get_origin()
        cell = (offset.y() // self._cell_side, offset.x() // self._cell_side)
        is_on_header = min(point.x(), point.y()) < self._header_size
        self._set_current_cell(None if is_on_header or max(cell) >= len(self.class_names) else cell)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)
        if self.current_cell:
            self.cell_activated.emit(self.current_cell)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.current_cell and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.cell_activated.emit(self.current_cell)
        elif self.class_names and (offset := _OFFSET_BY_KEY.get(Qt.Key(event.key()))):
            target = np.add(self.current_cell, offset) if self.current_cell else np.zeros(2, int)
            true_index, predicted_index = target.clip(0, len(self.class_names) - 1).tolist()
            self._scroll_to_cell((true_index, predicted_index))
            self._set_current_cell((true_index, predicted_index))
        else:
            event.ignore()

    def _scroll_to_cell(self, cell: MatrixCell) -> None:
        scroll_bars = (self.verticalScrollBar(), self.horizontalScrollBar())
        for scroll_bar, index in zip(scroll_bars, cell, strict=True):
            min_value = (index + 1) * self._cell_side - scroll_bar.pageStep()
            scroll_bar.setValue(min(max(scroll_bar.value(), min_value), index * self._cell_side))

    def _set_current_cell(self, cell: MatrixCell | None) -> None:
        if cell != self.current_cell:
            self.current_cell = cell
            self.viewport().update()
            self.current_cell_changed.emit(cell)

    def _paint_cell(self, painter: QPainter, cell: MatrixCell, fraction: float) -> None:
        colors, rect = theme.get_colors(), self.get_cell_rect(cell)
        fill_color = QColor(colors.accent if cell[0] == cell[1] else colors.warning)
        fill_color.setAlphaF(0.14 + 0.86 * fraction)
        painter.fillRect(rect, fill_color)
        painter.setPen(QColor(colors.on_accent if fraction > 0.6 else colors.text))
        text = str(self.counts[cell])
        if painter.fontMetrics().horizontalAdvance(text) <= rect.width():
            painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)

    def _paint_header(self, painter: QPainter, axis: int, indices: range) -> None:
        """Paint the names of the true classes (`axis` 0) or, rotated, the predicted ones (1)."""
        colors, size = theme.get_colors(), self._header_size
        alignment = Qt.AlignmentFlag.AlignLeft if axis else Qt.AlignmentFlag.AlignRight
        flags = alignment | Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine
        painter.save()
        painter.setClipRect(self.viewport().rect().adjusted(size * axis, size * (1 - axis), 0, 0))
        if axis:
            painter.translate(0, size)
            painter.rotate(-90)
        for index in indices:
            cell_rect = self.get_cell_rect((index, index))
            top = cell_rect.left() if axis else cell_rect.top()
            rect = QRect(6, top, size - 12, self._cell_side)
            is_current = self.current_cell is not None and self.current_cell[axis] == index
            painter.setPen(QColor(colors.accent if is_current else colors.text))
            text = self.fontMetrics().elidedText(
                self.class_names[index], Qt.TextElideMode.ElideRight, rect.width()
            )
            painter.drawText(rect, flags, text)
        painter.restore()

    def _update_layout(self) -> None:
        max_size, size = self.maximumViewportSize(), self.viewport().size()
        class_count = len(self.class_names)
        available_side = min(max_size.width(), max_size.height()) - self._header_size
        fitted_side = available_side // max(class_count, 1)
        self._cell_side = int(np.clip(fitted_side, _MIN_CELL_SIDE, _MAX_CELL_SIDE))
        content_length = class_count * self._cell_side + self._header_size
        for scroll_bar, length in (
            (self.horizontalScrollBar(), size.width()),
            (self.verticalScrollBar(), size.height()),
        ):
            scroll_bar.setRange(0, max(content_length - length, 0))
            scroll_bar.setSingleStep(self._cell_side)
            scroll_bar.setPageStep(length - self._header_size)
        self.viewport().update()

    def _get_visible_range(self, scroll_offset: int, length: int) -> range:
        stop = (scroll_offset + length - self._header_size) // self._cell_side + 1
        return range(scroll_offset // self._cell_side, min(stop, len(self.class_names)))

    def _get_origin(self) -> QPoint:
        scroll_offset = QPoint(self.horizontalScrollBar().value(), self.verticalScrollBar().value())
        return QPoint(self._header_size, self._header_size) - scroll_offset
