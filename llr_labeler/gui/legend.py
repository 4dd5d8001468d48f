"""A single-line color legend for the map and the charts."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QLinearGradient, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from llr_labeler.gui import theme

# A title and its colors: one color is drawn as a dot, several as a gradient, none as plain text.
LegendEntry = tuple[str, Sequence[QColor]]
_DOT_SIZE = 10
_GRADIENT_WIDTH = 110
_ENTRY_SPACING = 16
_MAX_TITLE_WIDTH = 260
_OVERFLOW_TEXT_WIDTH = 90


class Legend(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.entries: Sequence[LegendEntry] = ()
        self.setFixedHeight(self.fontMetrics().height() + 12)

    def set_entries(self, entries: Sequence[LegendEntry]) -> None:
        self.entries = entries
        self.setAccessibleDescription(", ".join(title for title, _ in entries))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        metrics, left = self.fontMetrics(), 12
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for index, (title, colors) in enumerate(self.entries):
                text = metrics.elidedText(title, Qt.TextElideMode.ElideRight, _MAX_TITLE_WIDTH)
                swatch_width = (0, _DOT_SIZE, _GRADIENT_WIDTH)[min(len(colors), 2)]
                right = left + swatch_width + 6 + metrics.horizontalAdvance(text)
                is_last = index == len(self.entries) - 1
                if right > self.width() - (0 if is_last else _OVERFLOW_TEXT_WIDTH):
                    self._draw_text(painter, left, f"and {len(self.entries) - index:,} more")
                    break
                top = (self.height() - _DOT_SIZE) / 2
                _draw_swatch(painter, QRectF(left, top, swatch_width, _DOT_SIZE), colors)
                self._draw_text(painter, left + swatch_width + 6, text)
                left = right + _ENTRY_SPACING

    def _draw_text(self, painter: QPainter, left: int, text: str) -> None:
        painter.setPen(QColor(theme.get_colors().muted))
        flags = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine
        painter.drawText(self.rect().adjusted(left, 0, 0, 0), flags, text)


def _draw_swatch(painter: QPainter, rect: QRectF, colors: Sequence[QColor]) -> None:
    gradient = QLinearGradient(rect.topLeft(), rect.topRight())
    for index, color in enumerate(colors):
        gradient.setColorAt(index / max(len(colors) - 1, 1), color)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(gradient)
    painter.drawRoundedRect(rect, _DOT_SIZE / 2, _DOT_SIZE / 2)
