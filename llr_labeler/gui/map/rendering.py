"""Rasterization of a million points. It uses no widget, so it can run on any thread."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QPolygonF

from llr_labeler.arrays import Floats, Ints, Mask

_MAX_VECTOR_POINTS = 20_000  # the topmost points are drawn as circles, the others as pixels
_POINTS_PER_DRAW_CALL = 1000  # a draw call holds the GIL, which the GUI thread needs
_TRANSFORM_BATCH_SIZE = 200_000


@dataclass(frozen=True)
class Viewport:
    """The region of the map that an image of `width` x `height` pixels shows."""

    center_x: float
    center_y: float
    scale: float  # pixels per map unit
    width: int
    height: int

    def map_to_screen(self, positions: Floats) -> Floats:
        """Convert map `positions` of shape (..., 2) to pixel coordinates."""
        x = (positions[..., 0] - self.center_x) * self.scale + self.width / 2
        y = (self.center_y - positions[..., 1]) * self.scale + self.height / 2
        return np.stack([x, y], axis=-1)

    def compute_rect_in(self, target: "Viewport") -> QRectF:
        """Return this viewport's region in the pixel coordinates of `target`."""
        zoom = target.scale / self.scale
        rect = QRectF(0, 0, self.width * zoom, self.height * zoom)
        rect.moveCenter(QPointF(*target.map_to_screen(np.array([self.center_x, self.center_y]))))
        return rect

    def contains_points(self, points: Floats) -> Mask:
        x, y = points.T
        return (x >= 0) & (x < self.width) & (y >= 0) & (y < self.height)


@dataclass(frozen=True, eq=False)
class Scene:
    """The points to draw. All arrays but `draw_order` have one entry per row."""

    positions: Floats  # (rows, 2); NaN for a row without a position
    color_indices: Ints  # into `palette`
    palette: Sequence[QColor]
    emphasis_mask: Mask  # drawn larger, and above the other points
    draw_order: Ints  # the rows to draw, bottom first
    bounds: QRectF

    @classmethod
    def from_positions(
        cls,
        positions: Floats,
        color_indices: Ints,
        palette: Sequence[QColor],
        emphasis_mask: Mask,
        visible_mask: Mask | bool = True,
    ) -> "Scene":
        # Shuffled, because paths are often sorted by class, and the last would cover the others.
        rows = np.flatnonzero(np.isfinite(positions[:, 0]) & visible_mask)
        rows = np.random.default_rng(0).permutation(rows)
        draw_order = np.concatenate([rows[~emphasis_mask[rows]], rows[emphasis_mask[rows]]])
        bounds = QRectF()
        if len(draw_order):
            bounds = QRectF(
                QPointF(*(float(np.nanmin(values)) for values in positions.T)),
                QPointF(*(float(np.nanmax(values)) for values in positions.T)),
            )
        return cls(positions, color_indices, palette, emphasis_mask, draw_order, bounds)

    def get_color(self, row: int) -> QColor:
        return self.palette[self.color_indices[row]]

    def find_visible_points(self, viewport: Viewport) -> tuple[Ints, Floats]:
        """Return the rows inside `viewport` in draw order, and their pixel coordinates."""
        row_batches, point_batches = [], []
        batch_count = len(self.draw_order) // _TRANSFORM_BATCH_SIZE + 1
        for rows in np.array_split(self.draw_order, batch_count):
            points = viewport.map_to_screen(self.positions.take(rows, axis=0))
            visible_mask = viewport.contains_points(points)
            row_batches.append(rows[visible_mask])
            point_batches.append(points[visible_mask])
        return np.concatenate(row_batches), np.concatenate(point_batches)

    def find_rows_in_polygon(self, viewport: Viewport, polygon: QPolygonF) -> Ints:
        """Return the sorted rows inside `polygon`, which is in pixel coordinates."""
        stencil = QImage(viewport.width, viewport.height, QImage.Format.Format_RGB32)
        stencil.fill(Qt.GlobalColor.black)
        with QPainter(stencil) as painter:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(Qt.GlobalColor.white)
            painter.drawPolygon(polygon, Qt.FillRule.WindingFill)
        rows, points = self.find_visible_points(viewport)
        x, y = points.astype(int).T
        return np.sort(rows[_get_pixel_array(stencil)[y, x] & 1 > 0])


@dataclass(frozen=True, eq=False)
class Frame:
    viewport: Viewport
    image: QImage
    row_buffer: Ints  # (height, width): the topmost row at each pixel, or -1
    point_count: int  # the number of rows inside `viewport`

    def find_nearest_row(self, point: QPointF, radius: int) -> int:
        """Return the row nearest to `point`, within `radius` pixels on each axis, or -1."""
        x, y = int(point.x()), int(point.y())
        left, top = max(x - radius, 0), max(y - radius, 0)
        patch = self.row_buffer[top : max(y + radius + 1, 0), left : max(x + radius + 1, 0)]
        patch_y, patch_x = np.nonzero(patch >= 0)
        if not len(patch_y):
            return -1
        nearest_index = np.argmin(np.hypot(patch_y + top - y, patch_x + left - x))
        return int(patch[patch_y[nearest_index], patch_x[nearest_index]])

    def select_non_overlapping_rows(self, scene: Scene, side: int) -> Ints:
        """Greedily select visible rows whose squares of `side` pixels do not overlap."""
        rows = np.sort(self.row_buffer[self.row_buffer >= 0])
        points = self.viewport.map_to_screen(scene.positions[rows])
        candidate_mask, indices = np.ones(len(rows), bool), []
        while candidate_mask.any():
            indices.append(int(candidate_mask.argmax()))
            candidate_mask &= np.abs(points - points[indices[-1]]).max(axis=1) >= side
        return rows[indices]


def render_frame(scene: Scene, viewport: Viewport, pixel_ratio: float) -> Frame:
    rows, points = scene.find_visible_points(viewport)
    x, y = points.astype(np.int32).T
    row_buffer = np.full((viewport.height, viewport.width), -1, np.int32)
    row_buffer[y, x] = rows

    image = QImage(
        round(viewport.width * pixel_ratio),
        round(viewport.height * pixel_ratio),
        QImage.Format.Format_ARGB32_Premultiplied,
    )
    image.setDevicePixelRatio(pixel_ratio)
    image.fill(Qt.GlobalColor.transparent)
    diameter = float(np.clip(0.3 * np.sqrt(row_buffer.size / max(len(rows), 1)), 2, 9))
    with QPainter(image) as painter:
        if len(rows) > _MAX_VECTOR_POINTS:
            painter.drawImage(0, 0, _rasterize_rows(scene, row_buffer))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        top_rows, points = rows[-_MAX_VECTOR_POINTS:], points[-_MAX_VECTOR_POINTS:]
        emphasis_mask = scene.emphasis_mask[top_rows]
        is_dense = np.count_nonzero(emphasis_mask) > _MAX_VECTOR_POINTS / 4
        emphasis_diameter = diameter if is_dense else max(diameter * 1.3, 6)
        for mask, pen_width in ((~emphasis_mask, diameter), (emphasis_mask, emphasis_diameter)):
            color_indices = scene.color_indices[top_rows[mask]]
            _draw_points(painter, points[mask], color_indices, scene.palette, pen_width)
    return Frame(viewport, image, row_buffer, len(rows))


def _rasterize_rows(scene: Scene, row_buffer: Ints) -> QImage:
    image = QImage(row_buffer.shape[1], row_buffer.shape[0], QImage.Format.Format_ARGB32)
    colors = np.array([color.rgba() for color in scene.palette], np.uint32)
    pixels = colors[scene.color_indices[row_buffer]]
    _get_pixel_array(image)[:] = np.where(row_buffer >= 0, pixels, 0)
    return image


def _draw_points(
    painter: QPainter, points: Floats, color_indices: Ints, palette: Sequence[QColor], width: float
) -> None:
    for start in range(0, len(points), _POINTS_PER_DRAW_CALL):
        batch = slice(start, start + _POINTS_PER_DRAW_CALL)
        for color_index in np.unique(color_indices[batch]).tolist():
            pen = QPen(palette[color_index], width, Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap)
            painter.setPen(pen)
            matching_points = points[batch][color_indices[batch] == color_index]
            painter.drawPointsNp(*np.ascontiguousarray(matching_points.T, float))


def _get_pixel_array(image: QImage) -> Ints:
    """Return a writable (height, width) view of a 32-bit `image`."""
    return np.frombuffer(image.bits(), np.uint32).reshape(image.height(), image.width())
