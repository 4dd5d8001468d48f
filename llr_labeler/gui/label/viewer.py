"""The large view of one image, with zoom, pan and contrast."""

from collections.abc import Callable, Sequence
from functools import partial

from PIL import Image, ImageOps
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPixmap, QWheelEvent
from PySide6.QtWidgets import QWidget

from llr_labeler.gui import theme
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.pixmap_cache import PixmapCache

# Per contrast level, the percentage of pixels that is clipped to black, and likewise to white.
CONTRAST_CUTOFFS = (None, 0.0, 0.5, 2.0, 5.0, 10.0, 20.0, 30.0)
ZOOM_STEP = 1.4
_MAX_ZOOM = 64.0
_MARGIN = 14
# A small image is fitted to at most this factor or this side: further upscaling harms legibility.
_MAX_UPSCALE_FACTOR, _SMALL_IMAGE_SIDE = 4, 300
_ZOOMED_IMAGE_SIDE = 4096
_NEAREST_NEIGHBOR_MIN_SCALE = 6


class ImageViewer(QWidget):
    painted = Signal(object)  # a row, after the first paint of its image

    def __init__(self, session: ProjectSession) -> None:
        super().__init__()
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(200, 160)
        self.row: int | None = None
        self.is_painted = False  # whether the image of `row` has been painted
        self.zoom = 1.0
        self._session = session
        self.pixmap_cache = PixmapCache(
            self._create_reader(None), session.jobs, self, capacity_mb=160
        )
        self._pan_offset = QPointF()
        self._drag_origin = QPointF()
        self.pixmap_cache.loaded.connect(self._on_pixmap_loaded)
        session.directory_reconnected.connect(self.pixmap_cache.clear_errors)

    def show_row(self, row: int | None, prefetch_rows: Sequence[int] = ()) -> None:
        # The cache serves the most recent request first.
        for requested_row in reversed([*([] if row is None else [row]), *prefetch_rows]):
            self.pixmap_cache.get_pixmap(requested_row, self._get_default_side())
        if row != self.row:
            self.row, self.is_painted = row, False
            self.reset_view()

    def reset_view(self) -> None:
        self.zoom, self._pan_offset = 1.0, QPointF()
        self.unsetCursor()
        self.update()

    def zoom_by(self, factor: float, anchor: QPointF | None = None) -> None:
        """Multiply the zoom by `factor`, keeping `anchor` (default: the center) fixed."""
        zoom = min(self.zoom * factor, _MAX_ZOOM)
        if zoom <= 1.001:
            self.reset_view()
            return
        offset = anchor - QRectF(self.rect()).center() if anchor else QPointF()
        self._pan_offset = offset + (self._pan_offset - offset) * (zoom / self.zoom)
        self.zoom = zoom
        self.setCursor(Qt.CursorShape.OpenHandCursor)
        self.update()

    def set_contrast(self, level: int) -> None:
        self.pixmap_cache.set_reader(self._create_reader(CONTRAST_CUTOFFS[level]))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors = theme.get_colors()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colors.canvas))
            if self.row is None:
                return
            pixmap = self.pixmap_cache.get_pixmap(self.row, self._get_default_side())
            if pixmap is None:
                if error := self.pixmap_cache.get_error(self.row):
                    text = f"This image cannot be shown. {error}\n\nSkip it, or mark it as junk."
                    painter.setPen(QColor(colors.muted))
                    flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                    painter.drawText(self.rect().adjusted(80, 0, -80, 0), flags, text)
                return
            target = self._compute_target_rect(pixmap)
            pixmap = self._get_detailed_pixmap(self.row, pixmap, target)
            scale = target.width() / pixmap.width()
            is_smooth = self.zoom <= 1 or scale < _NEAREST_NEIGHBOR_MIN_SCALE
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, is_smooth)
            painter.drawPixmap(target, pixmap, QRectF(pixmap.rect()))
        if not self.is_painted:
            self.is_painted = True
            self.painted.emit(self.row)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_by(ZOOM_STEP ** (event.angleDelta().y() / 120), event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._drag_origin = event.position() - self._pan_offset

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pan_offset = event.position() - self._drag_origin
        self.update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.zoom_by(3 if self.zoom == 1 else 0, event.position())
        self.mousePressEvent(event)

    def _create_reader(self, cutoff: float | None) -> Callable[[int, int], Image.Image]:
        return partial(_read_with_contrast, self._session.services.images.read_image, cutoff)

    def _get_default_side(self) -> float:
        """Return the side, in device pixels, that suffices for a fitted 3:2 photograph."""
        short_side, long_side = sorted((self.width(), self.height()))
        return min(long_side, 1.5 * short_side) * self.devicePixelRatioF()

    def _get_detailed_pixmap(self, row: int, pixmap: QPixmap, target: QRectF) -> QPixmap:
        """Request a higher resolution if `target` needs one. `pixmap` is the fallback."""
        loaded_side = max(pixmap.width(), pixmap.height())
        required_side = max(target.width(), target.height()) * self.devicePixelRatioF()
        is_full_resolution = loaded_side < self._get_default_side()
        if loaded_side >= required_side or is_full_resolution:
            return pixmap
        side = required_side if self.zoom == 1 else max(required_side, _ZOOMED_IMAGE_SIDE)
        return self.pixmap_cache.get_pixmap(row, side) or pixmap

    def _compute_target_rect(self, pixmap: QPixmap) -> QRectF:
        """Return the rectangle to draw `pixmap` in, after clamping the pan offset to it."""
        area = QRectF(self.rect()).adjusted(_MARGIN, _MARGIN, -_MARGIN, -_MARGIN)
        long_side = max(pixmap.width(), pixmap.height())
        max_side = max(_MAX_UPSCALE_FACTOR * long_side, _SMALL_IMAGE_SIDE)
        bounds = area.size().boundedTo(QSizeF(max_side, max_side))
        size = QSizeF(pixmap.size()).scaled(bounds, Qt.AspectRatioMode.KeepAspectRatio) * self.zoom
        max_offset = (size - area.size()).expandedTo(QSizeF(0, 0)) / 2
        self._pan_offset = QPointF(
            min(max(self._pan_offset.x(), -max_offset.width()), max_offset.width()),
            min(max(self._pan_offset.y(), -max_offset.height()), max_offset.height()),
        )
        target = QRectF(QPointF(), size)
        target.moveCenter(area.center() + self._pan_offset)
        return target

    def _on_pixmap_loaded(self, row: int) -> None:
        if row == self.row:
            self.update()


def _read_with_contrast(
    read_image: Callable[..., Image.Image], cutoff: float | None, row: int, side: int
) -> Image.Image:
    image = read_image(row, side, use_own_range=cutoff is not None)
    return image if cutoff is None else ImageOps.autocontrast(image, cutoff, preserve_tone=True)
