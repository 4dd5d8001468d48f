"""Conversion between cell indices and content coordinates of a grid."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPoint, QRect, Qt

from llr_labeler.arrays import Ints

CELL_SPACING = 6


@dataclass(frozen=True)
class GridGeometry:
    """A horizontal run of cells is called a line, because a row is an image of the listing."""

    column_count: int
    column_width: int  # includes the spacing before the cell, as `line_height` does
    line_height: int

    def get_cell_rect(self, index: int) -> QRect:
        line, column = divmod(index, self.column_count)
        rect = QRect(
            column * self.column_width, line * self.line_height, self.column_width, self.line_height
        )
        return rect.adjusted(CELL_SPACING, CELL_SPACING, 0, 0)

    def find_index_at(self, point: QPoint, cell_count: int) -> int:
        """Return the index of the cell at `point`: -1 between cells and after the last one."""
        index = point.y() // self.line_height * self.column_count + point.x() // self.column_width
        is_hit = 0 <= index < cell_count and self.get_cell_rect(index).contains(point)
        return index if is_hit else -1

    def find_intersecting_indices(self, rect: QRect, cell_count: int) -> Ints:
        def get_span(start: int, end: int, pitch: int) -> Ints:
            return np.arange(max(start // pitch, 0), (end - CELL_SPACING) // pitch + 1)

        columns = get_span(rect.left(), rect.right(), self.column_width)
        columns = columns[columns < self.column_count]
        lines = get_span(rect.top(), rect.bottom(), self.line_height)
        indices = (lines[:, None] * self.column_count + columns).ravel()
        return indices[indices < cell_count]

    def compute_key_target(
        self, index: int, key: int, cell_count: int, lines_per_page: int
    ) -> int | None:
        """Return the index that `key` moves the focus to; None if it is no navigation key."""
        stride = self.column_count
        offsets: dict[int, int] = {
            Qt.Key.Key_Left: -1,
            Qt.Key.Key_Right: 1,
            Qt.Key.Key_Up: -stride * (index >= stride),
            Qt.Key.Key_Down: stride * (index // stride < (cell_count - 1) // stride),
            Qt.Key.Key_PageUp: -stride * lines_per_page,
            Qt.Key.Key_PageDown: stride * lines_per_page,
            Qt.Key.Key_Home: -cell_count,
            Qt.Key.Key_End: cell_count,
        }
        if not cell_count or key not in offsets:
            return None
        return min(max(index + offsets[key], 0), cell_count - 1)
