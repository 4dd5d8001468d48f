"""The non-scrolling grid of a confirmation page, which tracks how long each image was displayed."""

import time

import numpy as np
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QGuiApplication, QHideEvent, QMouseEvent, QPainter, QPixmap

from llr_labeler.arrays import Ints
from llr_labeler.gui.review.grid import ThumbnailGrid
from llr_labeler.gui.review.grid_geometry import CELL_SPACING, GridGeometry
from llr_labeler.gui.review.tile_renderer import CONFIRMATION_TILE_PADDING, TileRenderer

# Display time before an image can be confirmed. It exceeds the interval of a doubled key press.
MIN_DISPLAY_SECONDS = 0.5
_DEFAULT_ASPECT_RATIO = 1.2  # cell width / height, until thumbnails have been loaded
_MAX_CELL_HEIGHT = 260
_MIN_THUMBNAIL_SCALE = 0.7  # a shrinking window scales cells to this factor before dropping any


class ConfirmationGrid(ThumbnailGrid):
    """A selected cell is one that the user rejects for the class of the page."""

    def __init__(self, renderer: TileRenderer, thumbnail_side: int) -> None:
        super().__init__(renderer, thumbnail_side)
        self._hovered_index = -1
        self._cell_count = 0
        self._aspect_ratio = _DEFAULT_ASPECT_RATIO
        self._paint_times = np.empty(0)  # per cell: monotonic time of the first paint, or inf
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.viewport().setMouseTracking(True)

    @property
    def cell_count(self) -> int:
        """The number of leading `rows` that fit in the viewport."""
        return self._cell_count

    @property
    def is_focus_active(self) -> bool:
        """The focus follows the pointer or the arrow keys, whichever moved last."""
        return self.is_keyboard_active or self._hovered_index >= 0

    @property
    def is_focus_outlined(self) -> bool:
        """The hover outline indicates the target of a class key, so a selection suppresses it."""
        is_hover_target = self._hovered_index >= 0 and not self.selection.mask.any()
        return self.is_keyboard_active or is_hover_target

    def compute_capacity(self, scale: float = 1) -> int:
        """Return the number of cells that fit if the thumbnail side is multiplied by `scale`."""
        size, side = self.viewport().size(), self.thumbnail_side * scale
        column_width = side * _DEFAULT_ASPECT_RATIO + CELL_SPACING
        column_count = (size.width() - CELL_SPACING) // column_width
        line_count = (size.height() - CELL_SPACING) // (side + CELL_SPACING)
        return int(max(column_count, 1) * max(line_count, 1))

    def get_painted_rows(self) -> Ints:
        return self.rows[np.isfinite(self._paint_times)]

    def get_confirmable_rows(self) -> Ints:
        """Return the rows that are fully on screen, painted at least MIN_DISPLAY_SECONDS ago."""
        deadline = time.monotonic() - MIN_DISPLAY_SECONDS
        indices = np.flatnonzero(self._paint_times <= deadline).tolist()
        return self.rows[[index for index in indices if self._is_on_screen(index)]]

    def reset_paint_times(self) -> None:
        self._paint_times[:] = np.inf
        self.schedule_repaint()

    def request_thumbnails(self, rows: Ints) -> list[QPixmap]:
        """Request the thumbnails of `rows`, and return those that are already loaded."""
        thumbnails, rect = self.renderer.session.thumbnails, self.grid_geometry.get_cell_rect(0)
        side = max(rect.width(), rect.height()) - 2 * CONFIRMATION_TILE_PADDING
        device_side = side * self.devicePixelRatioF()
        pixmaps = (thumbnails.get_pixmap(row, device_side) for row in rows[::-1].tolist())
        return [pixmap for pixmap in pixmaps if pixmap is not None]

    def set_rows(self, rows: Ints, preserve_state: bool = False) -> None:
        recent_rows = self.renderer.session.snapshot.labelled_rows[-3:]
        if pixmaps := self.request_thumbnails(np.concatenate([rows, recent_rows])):
            aspect_ratios = [pixmap.width() / pixmap.height() for pixmap in pixmaps]
            self._aspect_ratio = float(np.clip(np.median(aspect_ratios), 0.6, 1.8))
        self._paint_times = np.full(len(rows), np.inf)
        self._hovered_index = -1  # a stationary pointer does not target an image of a new page
        super().set_rows(rows, preserve_state)

    def update_layout(self) -> None:
        """Use the column count that maximizes the thumbnail size."""
        size = self.viewport().size()
        cell_count = min(len(self.rows), self.compute_capacity(_MIN_THUMBNAIL_SCALE))
        self._cell_count = cell_count
        self._paint_times[cell_count:] = np.inf
        self.selection.mask[cell_count:] = False
        self.selection.focus_index = min(self.selection.focus_index, max(cell_count - 1, 0))
        column_counts = np.arange(1, max(cell_count, 1) + 1)
        line_counts = -(-column_counts[-1] // column_counts)
        max_width = int(_MAX_CELL_HEIGHT * self._aspect_ratio)
        widths = np.minimum((size.width() - CELL_SPACING) // column_counts, max_width)
        heights = np.minimum((size.height() - CELL_SPACING) // line_counts, _MAX_CELL_HEIGHT)
        thumbnail_heights = np.minimum(widths / self._aspect_ratio, heights)
        best_index = thumbnail_heights.argmax()
        line_height = min(heights[best_index], thumbnail_heights[best_index] * 1.25)
        self.grid_geometry = GridGeometry(
            int(column_counts[best_index]),
            max(int(widths[best_index]), 2 * CELL_SPACING),
            max(int(line_height), 2 * CELL_SPACING),
        )
        self.notify_selection_changed()

    def handle_click(self, index: int, modifiers: Qt.KeyboardModifier) -> None:
        if index >= 0 and modifiers & Qt.KeyboardModifier.ShiftModifier:
            self.selection.select_range(index, additive=True)
        elif index >= 0:
            self.selection.toggle_cell(index)

    def move_focus(self, index: int, modifiers: Qt.KeyboardModifier) -> None:
        if modifiers & Qt.KeyboardModifier.ShiftModifier:
            self.selection.select_range(index, additive=True)
        else:
            self.selection.focus_index = self.selection.anchor_index = index

    def is_drag_additive(self, modifiers: Qt.KeyboardModifier) -> bool:
        return True

    def paint_cell(self, painter: QPainter, index: int) -> bool:
        is_painted = super().paint_cell(painter, index)
        first_paint_time = min(self._paint_times[index], time.monotonic())
        self._paint_times[index] = first_paint_time if is_painted else np.inf
        return is_painted

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        self._set_hovered_index(self.find_index_at(event.position().toPoint()))

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self._set_hovered_index(-1)
        return super().viewportEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def hideEvent(self, event: QHideEvent) -> None:
        self.reset_paint_times()

    def _set_hovered_index(self, index: int) -> None:
        if index != self._hovered_index:
            self._hovered_index = index
            if index >= 0:
                self.selection.focus_index, self.is_keyboard_active = index, False
            self.notify_selection_changed()

    def _is_on_screen(self, index: int) -> bool:
        rect = self.get_cell_rect(index)
        if not self.viewport().rect().contains(rect):
            return False
        if QGuiApplication.platformName() == "offscreen":  # its screen geometry is nominal
            return True
        corners = (rect.topLeft(), rect.topRight(), rect.bottomLeft(), rect.bottomRight())
        return all(
            QGuiApplication.screenAt(self.viewport().mapToGlobal(corner)) for corner in corners
        )
