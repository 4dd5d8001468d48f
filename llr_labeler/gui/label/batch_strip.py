"""The current batch as a strip of thumbnails, each with a badge for its annotation."""

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from llr_labeler.domain.annotations import AnnotationValue, Status
from llr_labeler.gui import theme
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.painting import create_rounded_path, draw_key_badge, draw_square_thumbnail
from llr_labeler.services.label_queue import QueueEntry

_TILE_SIDE, _SPACING, _BADGE_SIDE = 68, 8, 20


class BatchStrip(QWidget):
    entry_clicked = Signal(object)  # a QueueEntry

    def __init__(self, session: ProjectSession) -> None:
        super().__init__()
        self.setFixedHeight(_TILE_SIDE + 2 * _SPACING + 4)
        self._session = session
        self._batch: list[QueueEntry] = []
        self._current_index = 0
        session.thumbnails.loaded.connect(self._schedule_repaint)
        session.annotations_changed.connect(self._schedule_repaint)
        session.snapshot_changed.connect(self._schedule_repaint)

    def set_batch(self, batch: list[QueueEntry], current_index: int) -> None:
        self._batch, self._current_index = batch, current_index
        self.update()

    def get_tiles(self) -> list[tuple[QueueEntry, QRectF]]:
        """Return the visible entries and their rectangles. It pages, so tiles do not shift."""
        pitch = _TILE_SIDE + _SPACING
        page_size = max((self.width() - _SPACING) // pitch, 1)
        start = self._current_index // page_size * page_size
        entries = self._batch[start : start + page_size]
        left = (self.width() - len(entries) * pitch + _SPACING) // 2
        return [
            (entry, QRectF(left + index * pitch, _SPACING, _TILE_SIDE, _TILE_SIDE))
            for index, entry in enumerate(entries)
        ]

    def paintEvent(self, event: QPaintEvent) -> None:
        session, side = self._session, 1.5 * _TILE_SIDE * self.devicePixelRatioF()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for entry, rect in reversed(self.get_tiles()):
                value = session.get_annotation(entry.row)
                is_annotated = value != Status.UNANNOTATED
                is_current = entry == self._batch[self._current_index]
                painter.setOpacity(0.45 if is_annotated and not is_current else 1)
                draw_square_thumbnail(painter, rect, session.thumbnails.get_pixmap(entry.row, side))
                painter.setOpacity(1)
                if is_annotated:
                    badge_rect = QRectF(-3, -3, -_BADGE_SIDE, -_BADGE_SIDE).normalized()
                    badge_rect.translate(rect.bottomRight())
                    draw_key_badge(painter, badge_rect, *self._get_badge_style(value))
                if is_current:
                    outline = create_rounded_path(rect.adjusted(-3, -3, 3, 3), 8)
                    painter.strokePath(outline, QPen(QColor(theme.get_colors().accent), 2.5))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        for entry, rect in self.get_tiles():
            if rect.contains(event.position()) and event.button() == Qt.MouseButton.LeftButton:
                self.entry_clicked.emit(entry)

    def _get_badge_style(self, value: AnnotationValue) -> tuple[QColor, str]:
        if label_class := self._session.find_class(value):
            return theme.get_class_color(label_class.colour), label_class.key.upper() or "✓"
        symbol = "✓" if isinstance(value, str) else "×" if value == Status.JUNK else "→"
        return QColor(theme.get_colors().muted), symbol

    def _schedule_repaint(self) -> None:
        self.update()
