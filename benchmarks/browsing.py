"""Latency and frame rates of the Review, Map and Results pages in the real window.

Each page is driven with key and mouse events. Scrolling and panning last three seconds, with one
event after every frame.
"""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.window_driver import Script, WindowDriver
from llr_labeler.gui import theme

MOTION_SECONDS = 3


def is_grid_populated(page: Any) -> bool:
    mode = page.current_mode
    return mode.overlay.empty_state.isHidden() and len(mode.grid.rows) > 0


class Scenario(WindowDriver):
    def run_script(self) -> Script:
        yield self.is_idle
        yield from self.measure_review_page()
        yield from self.measure_map_page()
        yield from self.time_command(
            "results", "Ctrl+4", lambda page: page.overview_tab.accuracy_label.text()
        )
        yield self.is_idle
        self.metrics["both learning curves, s"] = time.perf_counter() - self.command_start
        yield from self.time_command("confusion matrix", "Confusion matrix")
        yield from self.time_command("change the theme", partial(theme.apply_theme, "dark"))

    def measure_review_page(self) -> Script:
        from PySide6.QtCore import QPoint, QPointF, Qt
        from PySide6.QtGui import QWheelEvent

        yield from self.time_command("grid", "Ctrl+2", is_grid_populated)
        yield self.is_idle
        browse_mode, position = self.page.browse_mode, QPointF(50, 50)
        buttons = (Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier)

        def scroll_grid(frame: int) -> None:
            angle = QPoint(0, 120 if frame // 100 % 2 else -120)
            event = QWheelEvent(
                position, position, QPoint(), angle, *buttons, Qt.ScrollPhase.NoScrollPhase, False
            )
            self.app.sendEvent(browse_mode.grid.viewport(), event)

        yield from self.measure_frame_rate("scrolling", browse_mode.grid.viewport(), scroll_grid)
        yield from self.time_command(
            "select all", "Ctrl+A", lambda _: browse_mode.grid.selection.mask.all()
        )
        yield from self.time_command("similar", "Ctrl+L", is_grid_populated)
        yield from self.time_command(
            "duplicates", "Find duplicates", lambda _: not browse_mode.overlay.is_loading
        )
        yield from self.time_command("page to confirm", "Ctrl+R", is_grid_populated)
        grid = self.page.confirm_mode.grid
        yield lambda: self.is_idle() and len(grid.get_confirmable_rows()) == grid.cell_count
        yield from self.time_command(
            "next page", "Return", lambda _: len(grid.get_painted_rows()) == grid.cell_count > 0
        )
        yield self.is_idle

    def measure_map_page(self) -> Script:
        from PySide6.QtCore import QPoint, Qt
        from PySide6.QtTest import QTest

        yield from self.time_command("map", "Ctrl+3", lambda page: page.canvas.frame)
        yield self.is_idle
        canvas = self.page.canvas
        center = canvas.rect().center()

        def pan_canvas(frame: int) -> None:
            QTest.mouseMove(canvas, center + QPoint(round(200 * math.sin(frame / 20)), frame % 2))

        for name, zoom in (("panning", 1), ("panning zoomed in", 8)):
            canvas.zoom_by(zoom)
            QTest.mousePress(canvas, Qt.MouseButton.LeftButton, pos=center)
            yield from self.measure_frame_rate(name, canvas, pan_canvas)
            QTest.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=center)
            yield self.is_idle
        canvas.reset_view()
        for title in ("label", "confidence", "not yet explained"):
            yield from self.time_command(f"colour by {title}", f"Colour by {title}")
        yield from self.time_command("compare two strategies", "Compare two strategies' picks")

        def draw_lasso() -> None:
            area, button = canvas.rect().adjusted(5, 5, -5, -5), Qt.MouseButton.RightButton
            QTest.mousePress(canvas, button, pos=area.topLeft())
            for corner in (area.topRight(), area.bottomRight(), area.bottomLeft()):
                QTest.mouseMove(canvas, corner)
            QTest.mouseRelease(canvas, button, pos=area.bottomLeft())

        review_page = self.workspace.pages["Review"]
        yield from self.time_command(
            "lasso everything",
            draw_lasso,
            lambda page: page is review_page and is_grid_populated(page),
        )

    def measure_frame_rate(
        self, name: str, widget: Any, send_event: Callable[[int], None]
    ) -> Script:
        self.phase, start, frame_count = name, time.perf_counter(), 0
        while (seconds := time.perf_counter() - start) < MOTION_SECONDS:
            send_event(frame_count)
            widget.repaint()
            frame_count += 1
            yield lambda: True
        self.metrics[f"{name}, frames a second"] = frame_count / seconds
