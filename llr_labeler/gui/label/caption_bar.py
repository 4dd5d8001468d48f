"""The text under the image: its annotation, the model's hint, or the reason there is none."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from llr_labeler.domain.classes import LabelClass
from llr_labeler.gui import theme
from llr_labeler.gui.painting import draw_key_badge

_BADGE_SIDE, _SPACING = 22, 8


class CaptionBar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setFixedHeight(30)
        self._segments: tuple[str, LabelClass | None, str] = ("", None, "")

    def set_text(
        self, prefix: str, label_class: LabelClass | None = None, suffix: str = ""
    ) -> None:
        self._segments = (prefix, label_class, suffix)
        self.setAccessibleName(self.get_text())
        self.update()

    def get_text(self) -> str:
        prefix, label_class, suffix = self._segments
        return " ".join(filter(None, (prefix, label_class and label_class.name, suffix)))

    def paintEvent(self, event: QPaintEvent) -> None:
        (prefix, label_class, suffix), colors = self._segments, theme.get_colors()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            left = self._draw_text(painter, 0, prefix, colors.muted)
            if label_class:
                rect = QRectF(left, (self.height() - _BADGE_SIDE) / 2, _BADGE_SIDE, _BADGE_SIDE)
                color = theme.get_class_color(label_class.colour)
                draw_key_badge(painter, rect, color, label_class.key.upper())
                left += _BADGE_SIDE + _SPACING
                left = self._draw_text(painter, left, label_class.name, colors.text)
                self._draw_text(painter, left, suffix, colors.muted)

    def _draw_text(self, painter: QPainter, left: int, text: str, color: str) -> int:
        """Draw `text` at x = `left`, and return the x of the next segment."""
        metrics, rect = self.fontMetrics(), self.rect().adjusted(left, 0, 0, 0)
        text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, rect.width())
        painter.setPen(QColor(color))
        painter.drawText(rect, Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine, text)
        return left + metrics.horizontalAdvance(text) + _SPACING
