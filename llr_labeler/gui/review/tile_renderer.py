"""Painting of one grid cell, and its text description."""

from PySide6.QtCore import QMargins, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from llr_labeler.domain.annotations import AnnotationValue, Status
from llr_labeler.gui import theme
from llr_labeler.gui.captions import Caption, CaptionProvider
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.pixmap_cache import draw_fitted

CONFIRMATION_TILE_PADDING = 2
_LINE_HEIGHT = 20
_CORNER_RADIUS = 5
_TEXT_FLAGS = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine
# Without the arrow that precedes a class name, so that a class named "junk" looks different.
_STATUS_SUGGESTIONS = {Status.JUNK: "× Mark as junk?", Status.SKIPPED: "Skip it?"}


class TileRenderer:
    """Paints a thumbnail above its caption."""

    def __init__(self, session: ProjectSession) -> None:
        self.session = session
        self.captions = CaptionProvider(session)
        self.suggestions: dict[int, AnnotationValue] = {}  # by row
        self.group_numbers: dict[int, int] = {}  # by row

    @property
    def caption_height(self) -> int:
        return _LINE_HEIGHT * (2 if self.suggestions or self.group_numbers else 1)

    def describe_image(self, row: int) -> str:
        lines = (
            self.session.get_display_path(row),
            self.captions.get_caption(row).description,
            self._get_subcaption(row),
            self.session.thumbnails.get_error(row),
        )
        return "\n".join(filter(None, lines))

    def paint_tile(
        self, painter: QPainter, rect: QRect, row: int, is_selected: bool, is_focused: bool
    ) -> bool:
        """Paint the image of `row` in `rect`, and return whether its thumbnail was available."""
        colors = theme.get_colors()
        background = colors.border if self.group_numbers.get(row, 1) % 2 == 0 else colors.surface
        _fill_rounded_rect(painter, rect, colors.accent_soft if is_selected else background)
        padding = 9 if is_selected else 3
        image_rect = rect - QMargins(padding, padding, padding, self.caption_height + padding - 2)
        is_painted = self._draw_thumbnail(painter, image_rect, row)
        top = rect.bottom() - self.caption_height
        line_rect = QRect(rect.left() + 6, top, rect.width() - 10, _LINE_HEIGHT)
        caption = self.captions.get_caption(row)
        if caption.text:
            _draw_caption(painter, line_rect, caption)
        else:
            file_name = self.session.get_display_path(row).rpartition("/")[2]
            _draw_text(painter, line_rect, file_name, colors.muted)
        if subcaption := self._get_subcaption(row):
            color = colors.muted if self.group_numbers else colors.warning
            _draw_text(painter, line_rect.translated(0, _LINE_HEIGHT - 2), subcaption, color)
        _draw_outlines(painter, rect, colors.accent if is_selected else None, is_focused)
        return is_painted

    def _get_subcaption(self, row: int) -> str:
        if row in self.group_numbers:
            return f"Group {self.group_numbers[row]:,}"
        suggestion = self.suggestions.get(row)
        if suggestion is None or suggestion == self.session.get_annotation(row):
            return ""
        if isinstance(suggestion, str):
            return f"→ {suggestion}?"
        return _STATUS_SUGGESTIONS.get(suggestion, "")

    def _draw_thumbnail(self, painter: QPainter, rect: QRect, row: int) -> bool:
        thumbnails = self.session.thumbnails
        side = max(rect.width(), rect.height()) * painter.device().devicePixelRatioF()
        pixmap = thumbnails.get_pixmap(row, side)
        if pixmap is not None:
            draw_fitted(painter, QRectF(rect), pixmap)
        elif thumbnails.get_error(row):
            painter.setPen(QColor(theme.get_colors().muted))
            painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, "Unreadable")
        return pixmap is not None


class ConfirmationTileRenderer(TileRenderer):
    """Paints only the thumbnail, until the user rejects or annotates the image."""

    @property
    def caption_height(self) -> int:
        return 0

    def paint_tile(
        self, painter: QPainter, rect: QRect, row: int, is_selected: bool, is_focused: bool
    ) -> bool:
        colors, caption = theme.get_colors(), self.captions.get_caption(row)
        _fill_rounded_rect(painter, rect, colors.warning_soft if is_selected else colors.surface)
        painter.setOpacity(0.45 if caption.text and not is_selected else 1)
        image_rect = rect - QMargins(*[CONFIRMATION_TILE_PADDING] * 4)
        is_painted = self._draw_thumbnail(painter, image_rect, row)
        painter.setOpacity(1)
        if caption.text:
            caption_rect = rect.adjusted(0, rect.height() - _LINE_HEIGHT, 0, 0)
            fill_color = caption.color or QColor(colors.muted)
            _fill_rounded_rect(painter, caption_rect, fill_color)
            text_color = theme.get_contrasting_color(fill_color)
            _draw_text(painter, caption_rect.adjusted(6, 0, -4, 0), caption.text, text_color)
        if is_selected:
            badge_rect = QRect(rect.right() - 25, rect.top() + 5, 21, 21)
            _fill_rounded_rect(painter, badge_rect, colors.warning)
            icon = theme.create_icon("x-bold", colors.surface)
            icon.paint(painter, badge_rect.adjusted(3, 3, -3, -3))
        _draw_outlines(painter, rect, colors.warning if is_selected else None, is_focused)
        return is_painted


def _fill_rounded_rect(painter: QPainter, rect: QRect, color: QColor | str) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(color))
    painter.drawRoundedRect(rect, _CORNER_RADIUS, _CORNER_RADIUS)


def _draw_outlines(
    painter: QPainter, rect: QRect, selection_color: str | None, is_focused: bool
) -> None:
    painter.setBrush(Qt.BrushStyle.NoBrush)
    if selection_color:
        painter.setPen(QPen(QColor(selection_color), 3))
        painter.drawRoundedRect(QRectF(rect).adjusted(1, 1, -1, -1), _CORNER_RADIUS, _CORNER_RADIUS)
    if is_focused:
        painter.setPen(QPen(QColor(theme.get_colors().text), 2))
        painter.drawRoundedRect(rect.adjusted(-2, -2, 2, 2), _CORNER_RADIUS + 2, _CORNER_RADIUS + 2)


def _draw_caption(painter: QPainter, rect: QRect, caption: Caption) -> None:
    """A dot denotes a human label, a ring a prediction, and a ringed dot an accepted one."""
    colors, is_human = theme.get_colors(), caption.source == "human"
    if caption.color:
        center = QPointF(rect.left() + 5, rect.center().y() + 1)
        painter.setPen(QPen(caption.color, 1.5))
        painter.setBrush(caption.color if is_human else Qt.BrushStyle.NoBrush)
        painter.drawEllipse(center, 4.2, 4.2)
        if caption.source == "accepted":
            painter.setBrush(caption.color)
            painter.drawEllipse(center, 1.2, 1.2)
        rect = rect.adjusted(14, 0, 0, 0)
    if caption.suffix:
        painter.setPen(QColor(colors.accent if caption.source == "accepted" else colors.muted))
        painter.drawText(rect, _TEXT_FLAGS | Qt.AlignmentFlag.AlignRight, caption.suffix)
        rect = rect.adjusted(0, 0, -painter.fontMetrics().horizontalAdvance(caption.suffix) - 4, 0)
    _draw_text(painter, rect, caption.text, colors.text if is_human else colors.muted)


def _draw_text(painter: QPainter, rect: QRect, text: str, color: QColor | str) -> None:
    painter.setPen(QColor(color))
    text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, rect.width())
    painter.drawText(rect, _TEXT_FLAGS, text)
