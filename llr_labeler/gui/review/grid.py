"""A scrolling thumbnail grid that paints only its visible cells."""

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QRect, Qt, QTimer, Signal
from PySide6.QtGui import (
    QColor,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QApplication, QFrame, QToolTip

from llr_labeler.arrays import Ints
from llr_labeler.gui import theme
from llr_labeler.gui.review.grid_geometry import CELL_SPACING, GridGeometry
from llr_labeler.gui.review.selection import GridSelection
from llr_labeler.gui.review.tile_renderer import TileRenderer
from llr_labeler.gui.widgets import format_tooltip

_SHIFT, _CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier
_AUTO_SCROLL_INTERVAL_MS = 30


class ThumbnailGrid(QAbstractScrollArea):
    """An `index` identifies a cell, and `rows[index]` is the listing row of its image."""

    selection_changed = Signal()
    cell_double_clicked = Signal()

    def __init__(self, renderer: TileRenderer, thumbnail_side: int) -> None:
        super().__init__()
        self.renderer = renderer
        self.thumbnail_side = thumbnail_side
        self.rows: Ints = np.empty(0, int)
        self.group_ids: Ints | None = None  # per cell; the cells of a group are selected together
        self.selection = GridSelection()
        self.grid_geometry = GridGeometry(1, thumbnail_side, thumbnail_side)
        self.is_keyboard_active = False
        self._press_position: QPoint | None = None  # content coordinates, like `_rubber_band`
        self._pointer_position = QPoint()  # viewport coordinates
        self._rubber_band = QRect()
        self._mask_before_drag = self.selection.mask
        self._auto_scroll_timer = QTimer(self, interval=_AUTO_SCROLL_INTERVAL_MS)
        self._auto_scroll_timer.timeout.connect(self._update_rubber_band)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setAccessibleName("Images")
        session = renderer.session
        session.thumbnails.loaded.connect(self.schedule_repaint)
        session.annotations_changed.connect(self.schedule_repaint)
        session.snapshot_changed.connect(self.schedule_repaint)

    @property
    def cell_count(self) -> int:
        return len(self.rows)

    @property
    def selected_rows(self) -> Ints:
        return self.rows[self.selection.mask]

    @property
    def focused_row(self) -> int | None:
        return int(self.rows[self.selection.focus_index]) if len(self.rows) else None

    @property
    def is_focus_outlined(self) -> bool:
        return self.is_keyboard_active

    def set_rows(self, rows: Ints, preserve_state: bool = False) -> None:
        """Show `rows`. With `preserve_state`, keep the selection and the scroll position."""
        if preserve_state:
            self.selection = self.selection.remap_rows(self.rows, rows)
        else:
            self.selection, self.is_keyboard_active = GridSelection(len(rows)), False
            self.verticalScrollBar().setValue(0)
        self.rows, self._press_position = rows, None
        self.update_layout()
        self.notify_selection_changed()

    def set_thumbnail_side(self, side: int) -> None:
        self.thumbnail_side = side
        self.update_layout()

    def select_all(self) -> None:
        self.selection.mask[: self.cell_count] = True
        self.notify_selection_changed()

    def clear_selection(self) -> None:
        self.selection.mask[:] = False
        self.notify_selection_changed()

    def select_cell(self, index: int) -> None:
        """Select only the cell at `index`, or its group, and scroll to it."""
        self.selection.select_only(index)
        if self.group_ids is not None:
            self.selection.mask = self.group_ids == self.group_ids[index]
        self._scroll_to_cell(index)
        self.notify_selection_changed()

    def get_cell_rect(self, index: int) -> QRect:
        """Return the rectangle of cell `index` in viewport coordinates."""
        return self.grid_geometry.get_cell_rect(index).translated(-self._get_scroll_offset())

    def find_index_at(self, point: QPoint) -> int:
        """Return the index of the cell at `point` of the viewport, or -1."""
        return self.grid_geometry.find_index_at(point + self._get_scroll_offset(), self.cell_count)

    def get_visible_indices(self) -> Ints:
        visible_rect = self.viewport().rect().translated(self._get_scroll_offset())
        return self.grid_geometry.find_intersecting_indices(visible_rect, self.cell_count)

    def schedule_repaint(self, *_: object) -> None:
        self.viewport().update()

    def notify_selection_changed(self) -> None:
        self.schedule_repaint()
        self.selection_changed.emit()

    def update_layout(self) -> None:
        """Fit the columns to the viewport. The first visible image stays visible."""
        scroll_bar, size = self.verticalScrollBar(), self.viewport().size()
        old_geometry = self.grid_geometry
        first_index = scroll_bar.value() // old_geometry.line_height * old_geometry.column_count
        available_width = size.width() - CELL_SPACING
        column_count = max(available_width // (self.thumbnail_side + CELL_SPACING), 1)
        column_width = max(available_width // column_count, 2 * CELL_SPACING)
        line_height = column_width + self.renderer.caption_height
        self.grid_geometry = GridGeometry(column_count, column_width, line_height)
        line_count = -(-len(self.rows) // column_count)
        scroll_bar.setRange(0, max(line_count * line_height + CELL_SPACING - size.height(), 0))
        scroll_bar.setSingleStep(line_height // 3)
        scroll_bar.setPageStep(size.height())
        if old_geometry != self.grid_geometry:
            scroll_bar.setValue(first_index // column_count * line_height)
        self.schedule_repaint()

    def handle_click(self, index: int, modifiers: Qt.KeyboardModifier) -> None:
        if index < 0:
            self.selection.mask &= bool(modifiers)
        elif modifiers & _SHIFT:
            self.selection.select_range(index, additive=bool(modifiers & _CONTROL))
        elif modifiers & _CONTROL:
            self.selection.toggle_cell(index)
        else:
            self.select_cell(index)

    def move_focus(self, index: int, modifiers: Qt.KeyboardModifier) -> None:
        if modifiers & _SHIFT:
            self.selection.select_range(index, additive=False)
        elif modifiers & _CONTROL:
            self.selection.focus_index = index
        else:
            self.select_cell(index)

    def is_drag_additive(self, modifiers: Qt.KeyboardModifier) -> bool:
        return bool(modifiers & (_SHIFT | _CONTROL))

    def paint_cell(self, painter: QPainter, index: int) -> bool:
        """Paint cell `index`, and return whether its thumbnail was available."""
        return self.renderer.paint_tile(
            painter,
            self.get_cell_rect(index),
            int(self.rows[index]),
            bool(self.selection.mask[index]),
            index == self.selection.focus_index and self.is_focus_outlined,
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), QColor(theme.get_colors().canvas))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            # In reverse order, because the cache serves the most recent request first.
            for index in self.get_visible_indices()[::-1].tolist():
                self.paint_cell(painter, index)
            if not self._rubber_band.isNull():
                accent = QColor(theme.get_colors().accent)
                painter.setPen(accent)
                accent.setAlpha(40)
                painter.setBrush(accent)
                painter.drawRect(self._rubber_band.translated(-self._get_scroll_offset()))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.update_layout()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        lines_per_page = max(self.viewport().height() // self.grid_geometry.line_height, 1)
        index = self.grid_geometry.compute_key_target(
            self.selection.focus_index, event.key(), self.cell_count, lines_per_page
        )
        if index is None:
            event.ignore()
            return
        is_arrow_key = Qt.Key.Key_Left <= event.key() <= Qt.Key.Key_Down
        if is_arrow_key and not self.is_focus_outlined and not self.selection.mask.any():
            index = int(self.get_visible_indices()[0])
        while event.key() == Qt.Key.Key_Right and self._is_in_focused_group(index):
            index += 1
        self.is_keyboard_active = True
        self.move_focus(index, event.modifiers())
        self._scroll_to_cell(index)
        self.notify_selection_changed()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            point = event.position().toPoint()
            self._press_position = point + self._get_scroll_offset()
            self._mask_before_drag = self.selection.mask & self.is_drag_additive(event.modifiers())
            self.is_keyboard_active = False
            self.handle_click(self.find_index_at(point), event.modifiers())
            self.notify_selection_changed()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer_position = event.position().toPoint()
        if self._press_position is None:
            return
        displacement = self._pointer_position + self._get_scroll_offset() - self._press_position
        is_drag = displacement.manhattanLength() > QApplication.startDragDistance()
        if is_drag or self._auto_scroll_timer.isActive():
            self._auto_scroll_timer.start()
            self._update_rubber_band()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._press_position, self._rubber_band = None, QRect()
        self._auto_scroll_timer.stop()
        self.schedule_repaint()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.modifiers():
            self.mousePressEvent(event)
        elif self.find_index_at(event.position().toPoint()) >= 0:
            self.cell_double_clicked.emit()

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (index := self.find_index_at(event.pos())) >= 0:
            text = format_tooltip(self.renderer.describe_image(int(self.rows[index])))
            QToolTip.showText(event.globalPos(), text, self.viewport(), self.get_cell_rect(index))
            return True
        return super().viewportEvent(event)

    def _is_in_focused_group(self, index: int) -> bool:
        if self.group_ids is None or index >= self.cell_count - 1:
            return False
        focused_group_id = self.group_ids[self.selection.focus_index]
        return bool(self.selection.mask[index] and self.group_ids[index] == focused_group_id)

    def _update_rubber_band(self) -> None:
        if self._press_position is None:
            return
        scroll_bar, y = self.verticalScrollBar(), self._pointer_position.y()
        scroll_bar.setValue(scroll_bar.value() + min(y, 0) + max(y - self.viewport().height(), 0))
        corner = self._pointer_position + self._get_scroll_offset()
        self._rubber_band = QRect.span(self._press_position, corner)
        indices = self.grid_geometry.find_intersecting_indices(self._rubber_band, self.cell_count)
        self.selection.mask = self._mask_before_drag.copy()
        self.selection.mask[indices] = True
        self.notify_selection_changed()

    def _scroll_to_cell(self, index: int) -> None:
        scroll_bar, rect = self.verticalScrollBar(), self.grid_geometry.get_cell_rect(index)
        min_value = rect.bottom() + CELL_SPACING - self.viewport().height()
        scroll_bar.setValue(min(max(scroll_bar.value(), min_value), rect.top() - CELL_SPACING))

    def _get_scroll_offset(self) -> QPoint:
        return QPoint(0, self.verticalScrollBar().value())
