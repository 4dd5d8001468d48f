"""The layers that are painted above the points of the map."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPen, QPolygonF

from llr_labeler.arrays import Floats, Ints
from llr_labeler.gui import theme
from llr_labeler.gui.captions import CaptionProvider
from llr_labeler.gui.map.rendering import Scene, Viewport
from llr_labeler.gui.pixmap_cache import PixmapCache, draw_fitted

THUMBNAIL_SIDE = 48
MAX_BADGE_COUNT = 150  # more would cover the map; zooming in reveals the other numbers
_BADGE_SIZE = 19
_MAX_SEPARATED_BADGES = 40
_CARD_IMAGE_SIDE, _CARD_MAX_TEXT_WIDTH, _CARD_LINE_HEIGHT = 168, 320, 18


def find_badge_indices(viewport: Viewport, scene: Scene, proposal_rows: Ints) -> Ints:
    """Return the indices into `proposal_rows` that get a badge: the latest visible ones."""
    points = viewport.map_to_screen(scene.positions[proposal_rows])
    return np.flatnonzero(viewport.contains_points(points))[-MAX_BADGE_COUNT:]


def draw_proposal_badges(
    painter: QPainter, viewport: Viewport, scene: Scene, proposal_rows: Ints, has_thumbnails: bool
) -> None:
    """Number `proposal_rows`. With `has_thumbnails`, a badge moves to its thumbnail's corner."""
    colors, original_font = theme.get_colors(), painter.font()
    badge_font = QFont(original_font)
    badge_font.setPixelSize(10)
    badge_font.setBold(True)
    painter.setFont(badge_font)
    indices = find_badge_indices(viewport, scene, proposal_rows)[::-1]  # the earliest is on top
    points = viewport.map_to_screen(scene.positions[proposal_rows[indices]])
    points -= has_thumbnails * THUMBNAIL_SIDE / 2.5
    if len(points) <= _MAX_SEPARATED_BADGES:
        _separate_badges(points[::-1])
    for index, point in zip(indices.tolist(), points.tolist(), strict=True):
        row, text = proposal_rows[index], str(index + 1)
        fill_color = scene.get_color(row) if scene.emphasis_mask[row] else QColor(colors.surface)
        rect = QRectF(0, 0, max(_BADGE_SIZE, 7 * len(text) + 5), _BADGE_SIZE)
        rect.moveCenter(QPointF(*point))
        painter.setPen(QPen(QColor(colors.text), 1.2))
        painter.setBrush(fill_color)
        painter.drawRoundedRect(rect, _BADGE_SIZE / 2, _BADGE_SIZE / 2)
        painter.setPen(theme.get_contrasting_color(fill_color))
        painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)
    painter.setFont(original_font)


def _separate_badges(points: Floats) -> None:
    """Shift each of `points` right, in place, until its badge covers no earlier number."""
    for index in range(1, len(points)):
        while np.hypot(*(points[:index] - points[index]).T).min() < 0.8 * _BADGE_SIZE:
            points[index, 0] += _BADGE_SIZE / 3


def draw_thumbnails(
    painter: QPainter, viewport: Viewport, scene: Scene, rows: Ints, thumbnails: PixmapCache
) -> None:
    rect = QRectF(0, 0, THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    side = THUMBNAIL_SIDE * painter.device().devicePixelRatioF()
    points = viewport.map_to_screen(scene.positions[rows])
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for row, point in zip(rows.tolist(), points.tolist(), strict=True):
        if (pixmap := thumbnails.get_pixmap(row, side)) is not None:
            rect.moveCenter(QPointF(*point))
            painter.setPen(QPen(scene.get_color(row), 2))
            painter.drawRect(draw_fitted(painter, rect, pixmap))


def draw_lasso(painter: QPainter, polygon: QPolygonF) -> None:
    accent = QColor(theme.get_colors().accent)
    painter.setPen(QPen(accent, 1.5))
    accent.setAlpha(40)
    painter.setBrush(accent)
    painter.drawPolygon(polygon, Qt.FillRule.WindingFill)


def draw_hover_card(
    painter: QPainter, viewport: Viewport, scene: Scene, row: int, captions: CaptionProvider
) -> None:
    """Draw the image and caption of `row` beside its point, on the side where they fit."""
    colors, (x, y) = theme.get_colors(), viewport.map_to_screen(scene.positions[row]).tolist()
    painter.setPen(QPen(QColor(colors.text), 2))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawEllipse(QPointF(x, y), 7, 7)

    session = captions.session
    lines = [(session.get_display_path(row), colors.muted)]
    if description := captions.get_caption(row).description:
        lines.insert(0, (description, colors.text))
    text_width = min(painter.fontMetrics().horizontalAdvance(description) + 2, _CARD_MAX_TEXT_WIDTH)
    content_width = max(text_width, _CARD_IMAGE_SIDE)
    width, height = content_width + 16, _CARD_IMAGE_SIDE + 16 + _CARD_LINE_HEIGHT * len(lines)
    left = x + 28 if x + 32 + width < viewport.width else x - 28 - width
    rect = QRectF(left, max(min(y - height / 2, viewport.height - height - 4), 4), width, height)
    painter.setPen(QColor(colors.muted))
    painter.setBrush(QColor(colors.window))
    painter.drawRoundedRect(rect, 8, 8)
    image_rect = QRectF(rect.left() + 8, rect.top() + 8, content_width, _CARD_IMAGE_SIDE)
    side = _CARD_IMAGE_SIDE * painter.device().devicePixelRatioF()
    if (pixmap := session.thumbnails.get_pixmap(row, side)) is not None:
        draw_fitted(painter, image_rect, pixmap)
    line_rect = QRectF(image_rect.left(), image_rect.bottom() + 4, content_width, _CARD_LINE_HEIGHT)
    for line, color in lines:
        text = painter.fontMetrics().elidedText(line, Qt.TextElideMode.ElideMiddle, content_width)
        painter.setPen(QColor(color))
        painter.drawText(line_rect, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextSingleLine, text)
        line_rect.translate(0, _CARD_LINE_HEIGHT)
