"""An LRU cache of pixmaps, decoded on worker threads with the most recent request first."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING

from cachetools import LRUCache
from PySide6.QtCore import QObject, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QImage, QPainter, QPixmap

from llr_labeler.gui.controllers.jobs import JobRunner

if TYPE_CHECKING:
    from PIL.Image import Image

CacheKey = tuple[int, int]  # (row, longest side in pixels)
_SIDES = (64, 128, 256, 512, 768, 1024, 1400, 2048, 3072, 4096, 8192)
_MAX_PENDING_REQUESTS = 1000
_ENTRY_OVERHEAD_BYTES = 4096  # bounds the number of entries when the images are tiny


class PixmapCache(QObject):
    """Call `get_pixmap` while painting and repaint on `loaded`, so visible images load first."""

    loaded = Signal(object)  # a row whose pixmap or error is now available

    def __init__(
        self,
        read_image: Callable[[int, int], Image],
        jobs: JobRunner,
        parent: QObject,
        capacity_mb: int = 128,
    ) -> None:
        """`read_image(row, side)` is called on the worker threads."""
        super().__init__(parent)
        self._read_image = read_image
        self._post_callback = jobs.post_callback
        capacity_bytes = capacity_mb * 2**20
        # An entry counts for at most half the capacity, so that two pixmaps of any size fit.
        self._pixmaps: LRUCache[CacheKey, QPixmap] = LRUCache(
            capacity_bytes, lambda pixmap: min(_estimate_bytes(pixmap), capacity_bytes // 2)
        )
        self._errors: dict[int, str] = {}
        self._stale_keys: set[CacheKey] = set()
        self._lock = threading.Lock()
        self._pending_keys: OrderedDict[CacheKey, None] = OrderedDict()
        self._loading_keys: set[CacheKey] = set()
        self._executor = ThreadPoolExecutor(2, "llr-pixmaps")
        self._is_closed = False

    def get_pixmap(self, row: int, side: float) -> QPixmap | None:
        """The image of `row` at `side` device pixels or the next cached size, never upscaled.

        Until that is loaded, returns another size of the image as a placeholder, or None.
        """
        row = int(row)
        key = (row, next((size for size in _SIDES if size >= side), _SIDES[-1]))
        if key in self._pixmaps:
            if key in self._stale_keys:
                self._request_image(key)
            return self._pixmaps[key]
        if row not in self._errors:
            self._request_image(key)
        placeholders = (self._pixmaps.get((row, size)) for size in reversed(_SIDES))
        return next((pixmap for pixmap in placeholders if pixmap is not None), None)

    def get_error(self, row: int) -> str:
        """The message of the failed read of `row`; empty if no read has failed."""
        return self._errors.get(row, "")

    def set_reader(self, read_image: Callable[[int, int], Image]) -> None:
        """Cached pixmaps remain as placeholders until `read_image` has reloaded them."""
        self._read_image = read_image
        self._stale_keys = set(self._pixmaps)

    def clear_errors(self) -> None:
        rows, self._errors = self._errors, {}
        for row in rows:
            self.loaded.emit(row)

    def close(self, wait: bool = True) -> None:
        """Make the first call on the GUI thread, because it destroys the pixmaps."""
        self._is_closed = True
        self._pixmaps.clear()
        self._executor.shutdown(wait, cancel_futures=True)

    def _request_image(self, key: CacheKey) -> None:
        with self._lock:
            if key in self._loading_keys or self._is_closed:
                return
            was_pending = key in self._pending_keys
            self._pending_keys[key] = None
            self._pending_keys.move_to_end(key)
            if len(self._pending_keys) > _MAX_PENDING_REQUESTS:
                self._pending_keys.popitem(last=False)
            elif not was_pending:
                self._executor.submit(self._load_latest_request)

    def _load_latest_request(self) -> None:
        with self._lock:
            key, _ = self._pending_keys.popitem()
            self._loading_keys.add(key)
        read_image = self._read_image
        result: QImage | str
        try:
            result = _convert_to_qimage(read_image(*key))
        except Exception as error:
            result = str(error) or type(error).__name__
        self._post_callback(partial(self._on_loaded, key, read_image, result))

    def _on_loaded(self, key: CacheKey, read_image: object, result: QImage | str) -> None:
        if self._is_closed:
            return
        if read_image is self._read_image:
            self._stale_keys.discard(key)
        else:
            self._stale_keys.add(key)
        row, _ = key
        self._pixmaps.pop(key, None)
        if isinstance(result, str):
            self._errors[row] = result
        else:
            self._pixmaps[key] = QPixmap.fromImage(result)
        with self._lock:
            self._loading_keys.discard(key)
        self.loaded.emit(row)


def draw_fitted(painter: QPainter, bounds: QRectF, pixmap: QPixmap) -> QRectF:
    """Draw `pixmap` centered in `bounds` and scaled to fit. Returns the target rectangle."""
    target = QRectF()
    target.setSize(QSizeF(pixmap.size()).scaled(bounds.size(), Qt.AspectRatioMode.KeepAspectRatio))
    target.moveCenter(bounds.center())
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    painter.drawPixmap(target, pixmap, QRectF(pixmap.rect()))
    return target


def _convert_to_qimage(image: Image) -> QImage:
    is_grayscale = image.mode == "L"
    pixel_format = QImage.Format.Format_Grayscale8 if is_grayscale else QImage.Format.Format_RGB888
    buffer, stride = image.tobytes(), image.width * (1 if is_grayscale else 3)
    buffer_view = QImage(buffer, image.width, image.height, stride, pixel_format)
    return buffer_view.convertToFormat(QImage.Format.Format_RGB32)


def _estimate_bytes(pixmap: QPixmap) -> int:
    return pixmap.width() * pixmap.height() * 4 + _ENTRY_OVERHEAD_BYTES
