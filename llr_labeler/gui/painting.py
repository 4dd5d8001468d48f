"""Drawing primitives shared by the class list and the Label page."""

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QPainterPath, QPixmap, QTransform

from llr_labeler.gui import theme

_CORNER_RADIUS = 5


def create_rounded_path(rect: QRectF, radius: float = _CORNER_RADIUS) -> QPainterPath:
    path = QPainterPath()
    path.addRoundedRect(rect, radius, radius)
    return path


def draw_key_badge(painter: QPainter, rect: QRectF, color: QColor, text: str) -> None:
    painter.fillPath(create_rounded_path(rect), color)
    painter.setPen(theme.get_contrasting_color(color))
    painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)


def draw_square_thumbnail(painter: QPainter, rect: QRectF, pixmap: QPixmap | None) -> None:
    """Fill the square `rect` with the center crop of `pixmap`, or with a placeholder color."""
    if pixmap is None:
        painter.fillPath(create_rounded_path(rect), QColor(theme.get_colors().hover))
        return
    short_side = min(pixmap.width(), pixmap.height())
    target_side = round(rect.width() * painter.device().devicePixelRatioF())
    if short_side < target_side:  # an upscaled texture brush blends opposite edges
        crop_rect = QRect(0, 0, short_side, short_side)
        crop_rect.moveCenter(pixmap.rect().center())
        pixmap = pixmap.copy(crop_rect).scaled(
            target_side,
            target_side,
            Qt.AspectRatioMode.KeepAspectRatioByExpanding,
            Qt.TransformationMode.SmoothTransformation,
        )
    scale = rect.width() / min(pixmap.width(), pixmap.height())
    left = rect.center().x() - scale * pixmap.width() / 2
    top = rect.center().y() - scale * pixmap.height() / 2
    brush = QBrush(pixmap)
    brush.setTransform(QTransform(scale, 0, 0, scale, left, top))
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    painter.fillPath(create_rounded_path(rect), brush)
