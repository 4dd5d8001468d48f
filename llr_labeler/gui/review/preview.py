"""A large preview of a grid's focused image. The grid keeps the keyboard focus."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from llr_labeler.gui import theme
from llr_labeler.gui.pixmap_cache import draw_fitted
from llr_labeler.gui.review.grid import ThumbnailGrid

_FOOTER_HEIGHT = 40


class ImagePreview(QWidget):
    def __init__(self, grid: ThumbnailGrid) -> None:
        super().__init__()
        self._grid = grid
        session = grid.renderer.session
        grid.selection_changed.connect(self._schedule_repaint)
        session.thumbnails.loaded.connect(self._schedule_repaint)
        session.annotations_changed.connect(self._schedule_repaint)
        self.hide()

    def toggle_visibility(self) -> None:
        self.setVisible(self.isHidden() and self._grid.focused_row is not None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.hide()

    def paintEvent(self, event: QPaintEvent) -> None:
        row, renderer = self._grid.focused_row, self._grid.renderer
        rect = QRectF(self.rect()).adjusted(16, 16, -16, -_FOOTER_HEIGHT)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.get_colors().canvas))
            if row is None:
                return
            side = max(rect.width(), rect.height()) * self.devicePixelRatioF()
            if (pixmap := renderer.session.thumbnails.get_pixmap(row, side)) is not None:
                draw_fitted(painter, rect, pixmap)
            description = renderer.describe_image(row).replace("\n", "   ·   ")
            elide_mode = Qt.TextElideMode.ElideLeft
            text = self.fontMetrics().elidedText(description, elide_mode, int(rect.width()))
            painter.setPen(QColor(theme.get_colors().text))
            footer_rect = QRectF(0, rect.bottom(), self.width(), _FOOTER_HEIGHT)
            painter.drawText(footer_rect, Qt.AlignmentFlag.AlignCenter, text)

    def _schedule_repaint(self, *_: object) -> None:
        self.update()
