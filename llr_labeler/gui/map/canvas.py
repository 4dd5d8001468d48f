"""The map widget, with pan, zoom, hover and lasso selection."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPolygonF,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget

from llr_labeler.arrays import Ints
from llr_labeler.gui import theme
from llr_labeler.gui.captions import CaptionProvider
from llr_labeler.gui.controllers.jobs import JobRunner
from llr_labeler.gui.map import overlays
from llr_labeler.gui.map.rendering import Frame, Scene, Viewport, render_frame

# Thumbnails appear from this zoom on, if at most this many points are visible.
_THUMBNAIL_MIN_ZOOM, _THUMBNAIL_MAX_POINT_COUNT = 2.5, 3000
_OVERVIEW_MAX_ZOOM = 5  # below this zoom, the overview frame fills the areas that a drag exposes
_MIN_ZOOM, _MAX_ZOOM = 0.5, 2000
_MARGIN = 28
_HOVER_RADIUS = 12
_PAN_OFFSET_BY_KEY = {
    Qt.Key.Key_Left: (60, 0),
    Qt.Key.Key_Right: (-60, 0),
    Qt.Key.Key_Up: (0, 60),
    Qt.Key.Key_Down: (0, -60),
}


class MapCanvas(QWidget):
    """Frames are rendered in the background; meanwhile the last one is translated and scaled."""

    view_changed = Signal(QPointF, float)  # center and zoom, after the user panned or zoomed
    rows_selected = Signal(object)  # the rows inside a lasso
    row_double_clicked = Signal(object)

    def __init__(self, jobs: JobRunner, captions: CaptionProvider | None = None) -> None:
        """Without `captions`, the points are not images: no thumbnails, hover card or lasso."""
        super().__init__()
        self._jobs, self._captions, self._job_name = jobs, captions, f"map-frame-{id(self)}"
        self.scene: Scene | None = None
        self.frame: Frame | None = None
        self.proposal_rows: Ints = np.empty(0, int)
        self.thumbnail_rows: Ints = np.empty(0, int)
        self.hovered_row = -1
        self.is_lasso_enabled = False
        self.center, self.zoom = QPointF(), 1.0  # relative to the scene's center; 1 shows it all
        self._overview_frame: Frame | None = None
        self._rendered_state: tuple[Scene, Viewport] | None = None
        self._drag_position: QPointF | None = None
        self._lasso = QPolygonF()
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMinimumSize(160, 120)
        self.setAccessibleName("Map")
        if captions:
            captions.session.thumbnails.loaded.connect(self._on_thumbnail_loaded)

    @property
    def viewport(self) -> Viewport:
        bounds = self.scene.bounds if self.scene else QRectF()
        x_scale = (self.width() - 2 * _MARGIN) / max(bounds.width(), 1e-6)
        y_scale = (self.height() - 2 * _MARGIN) / max(bounds.height(), 1e-6)
        center, scale = bounds.center() + self.center, min(x_scale, y_scale) * self.zoom
        return Viewport(center.x(), center.y(), scale, self.width(), self.height())

    def set_scene(self, scene: Scene) -> None:
        if self.scene is None or scene.bounds != self.scene.bounds:
            self.center, self.zoom = QPointF(), 1.0
        self.scene, self._overview_frame = scene, None
        self._request_frame()

    def set_proposal_rows(self, rows: Ints) -> None:
        self.proposal_rows = rows
        self.update()

    def set_view(self, center: QPointF, zoom: float) -> None:
        """Set the view without emitting `view_changed`."""
        self.center, self.zoom = center, zoom
        self.hovered_row = -1
        self._request_frame()

    def reset_view(self) -> None:
        self._change_view(QPointF(), 1.0)

    def zoom_by(self, factor: float, anchor: QPointF | None = None) -> None:
        """Multiply the zoom by `factor`, keeping `anchor` (default: the center) fixed."""
        zoom = float(np.clip(self.zoom * factor, _MIN_ZOOM, _MAX_ZOOM))
        offset = QPointF() if anchor is None else anchor - QRectF(self.rect()).center()
        shift = offset * (1 - self.zoom / zoom) / self.viewport.scale
        self._change_view(self.center + QPointF(shift.x(), -shift.y()), zoom)

    def pan_by(self, pixel_offset: QPointF) -> None:
        shift = QPointF(-pixel_offset.x(), pixel_offset.y()) / self.viewport.scale
        self._change_view(self.center + shift, self.zoom)

    def paintEvent(self, event: QPaintEvent) -> None:
        viewport, scene, frame = self.viewport, self.scene, self.frame
        with QPainter(self) as painter:
            background = QColor(theme.get_colors().surface)
            painter.fillRect(self.rect(), background)
            if scene is None or frame is None:
                return
            frame_rect, overview = frame.viewport.compute_rect_in(viewport), self._overview_frame
            if overview and frame.viewport != viewport and self.zoom < _OVERVIEW_MAX_ZOOM:
                painter.drawImage(overview.viewport.compute_rect_in(viewport), overview.image)
                painter.fillRect(frame_rect, background)
            painter.drawImage(frame_rect, frame.image)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self._captions:
                thumbnails = self._captions.session.thumbnails
                overlays.draw_thumbnails(painter, viewport, scene, self.thumbnail_rows, thumbnails)
            overlays.draw_proposal_badges(
                painter, viewport, scene, self.proposal_rows, len(self.thumbnail_rows) > 0
            )
            overlays.draw_lasso(painter, self._lasso)
            if self._captions and self.hovered_row >= 0:
                overlays.draw_hover_card(painter, viewport, scene, self.hovered_row, self._captions)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._request_frame()

    def showEvent(self, event: QEvent) -> None:
        self._request_frame()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_by(1.3 ** (event.angleDelta().y() / 120), event.position())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if offset := _PAN_OFFSET_BY_KEY.get(Qt.Key(event.key())):
            self.pan_by(QPointF(*offset))
        else:
            event.ignore()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        is_lasso = (
            self.is_lasso_enabled
            or event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            or event.button() == Qt.MouseButton.RightButton
        )
        if self._captions and is_lasso:
            self._lasso = QPolygonF([event.position()])
        else:
            self._drag_position = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._drag_position is not None:
            self.pan_by(event.position() - self._drag_position)
            self._drag_position = event.position()
        elif not self._lasso.isEmpty():
            self._lasso.append(event.position())
            self.hovered_row = -1
            self.update()
        elif (row := self._find_row_at(event.position())) != self.hovered_row:
            self.hovered_row = row
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        polygon, self._lasso, self._drag_position = self._lasso, QPolygonF(), None
        scene, viewport = self.scene, self.viewport
        if scene and polygon.size() > 2:
            self._jobs.submit(
                "lasso",
                lambda _: scene.find_rows_in_polygon(viewport, polygon),
                self.rows_selected.emit,
            )
        self.update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if (row := self._find_row_at(event.position())) >= 0:
            self.row_double_clicked.emit(row)

    def leaveEvent(self, event: QEvent) -> None:
        self.hovered_row = -1
        self.update()

    def _find_row_at(self, point: QPointF) -> int:
        if self.scene is None or self.frame is None or self.frame.viewport != self.viewport:
            return -1
        centers = self.viewport.map_to_screen(self.scene.positions[self.thumbnail_rows])
        distances = np.abs(centers - point.toTuple()).max(axis=1)
        matches = self.thumbnail_rows[distances <= overlays.THUMBNAIL_SIDE / 2]
        if len(matches):
            return int(matches[0])
        return self.frame.find_nearest_row(point, _HOVER_RADIUS)

    def _change_view(self, center: QPointF, zoom: float) -> None:
        self.set_view(center, zoom)
        self.view_changed.emit(center, zoom)

    def _request_frame(self) -> None:
        """Render one frame at a time: if each request cancelled the last, a drag would get none."""
        self.update()
        scene, viewport, pixel_ratio = self.scene, self.viewport, self.devicePixelRatioF()
        if scene is None or not self.isVisible() or self._jobs.get_job(self._job_name):
            return
        if self._rendered_state == (scene, viewport):
            return
        allows_thumbnails = self._captions is not None and self.zoom >= _THUMBNAIL_MIN_ZOOM
        center, cached_overview = scene.bounds.center(), self._overview_frame
        overview_viewport = replace(
            viewport, center_x=center.x(), center_y=center.y(), scale=viewport.scale / self.zoom
        )

        def render_frames(_: object) -> tuple[Frame, Frame, Ints]:
            frame = render_frame(scene, viewport, pixel_ratio)
            rows = np.empty(0, int)
            if allows_thumbnails and frame.point_count <= _THUMBNAIL_MAX_POINT_COUNT:
                rows = frame.select_non_overlapping_rows(scene, overlays.THUMBNAIL_SIDE + 6)
            overview = cached_overview or (frame if viewport == overview_viewport else None)
            return frame, overview or render_frame(scene, overview_viewport, pixel_ratio), rows

        def on_rendered(result: tuple[Frame, Frame, Ints]) -> None:
            if scene is self.scene:
                self.frame, self._overview_frame, self.thumbnail_rows = result
                self._rendered_state = (scene, viewport)
            self._request_frame()

        self._jobs.submit(self._job_name, render_frames, on_rendered)

    def _on_thumbnail_loaded(self, _: object) -> None:
        self.update()
