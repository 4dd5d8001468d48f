"""A chart of accuracy against the label count, as lines with uncertainty bands."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QFrame, QWidget

from llr_labeler.gui import theme
from llr_labeler.gui.legend import Legend
from llr_labeler.gui.widgets import create_column

# isort: split
import pyqtgraph as pg  # imported after PySide6, so that it detects that binding


@dataclass(frozen=True)
class Series:
    """`values` and both bounds are fractions from 0 to 1, one per entry of `label_counts`."""

    title: str
    color: QColor
    label_counts: Sequence[int]
    values: Sequence[float]
    lower_bounds: Sequence[float]
    upper_bounds: Sequence[float]
    is_dashed: bool = False


class AccuracyChart(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.series: Sequence[Series] = ()
        self.legend = Legend()
        self._plot = pg.PlotWidget(background=None, enableMenu=False)
        self._plot.setFrameShape(QFrame.Shape.NoFrame)
        self._plot.setStyleSheet("background: transparent")
        self._plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._plot.setMouseEnabled(False, False)
        self._plot.hideButtons()
        self._plot.showGrid(y=True, alpha=0.2)
        self._plot.setAccessibleName("Accuracy against the number of labels")
        # Items are reused: a discarded one could be garbage-collected on a worker thread.
        self._items: list[_SeriesItem] = []
        self.setLayout(create_column(self._plot, self.legend, spacing=0))
        self.setMinimumHeight(160)

    def set_series(self, all_series: Sequence[Series]) -> None:
        self.series, colors = all_series, theme.get_colors()
        for position, title in (("bottom", "Labels"), ("left", "Accuracy, %")):
            axis = self._plot.getAxis(position)
            axis.setPen(colors.muted)
            axis.setTextPen(colors.muted)
            axis.setStyle(maxTickLevel=0)
            axis.setTickDensity(1.6)
            axis.enableAutoSIPrefix(False)
            axis.setLabel(title, color=colors.muted)
        for index in range(len(self._items), len(all_series)):
            self._items.append(_SeriesItem(self._plot, index))
        for index, item in enumerate(self._items):
            item.set_series(all_series[index] if index < len(all_series) else None)
        if all_series:
            max_count = max(max(series.label_counts) for series in all_series)
            min_percent = floor(10 * min(min(series.lower_bounds) for series in all_series)) * 10
            max_percent = ceil(10 * max(max(series.upper_bounds) for series in all_series)) * 10
            self._plot.setXRange(0, max_count * 1.03, padding=0)
            self._plot.setYRange(min(min_percent, 90), max(max_percent, 10), padding=0.06)
        self.legend.set_entries(
            [(series.title, [series.color]) for series in all_series if not series.is_dashed]
        )


class _SeriesItem:
    def __init__(self, plot: pg.PlotWidget, index: int) -> None:
        self._lower_curve, self._upper_curve = pg.PlotCurveItem(), pg.PlotCurveItem()
        self._band = pg.FillBetweenItem(self._lower_curve, self._upper_curve)
        self._line = pg.PlotDataItem(antialias=True, symbol="o", symbolSize=6, symbolPen=None)
        plot.addItem(self._band)
        plot.addItem(self._line)
        self._line.setZValue(100 - index)  # the first series is drawn on top

    def set_series(self, series: Series | None) -> None:
        self._band.setVisible(series is not None)
        self._line.setVisible(series is not None)
        if series is None:
            return
        for item, fractions in (
            (self._lower_curve, series.lower_bounds),
            (self._upper_curve, series.upper_bounds),
            (self._line, series.values),
        ):
            item.setData(list(series.label_counts), [100 * fraction for fraction in fractions])
        style = Qt.PenStyle.DashLine if series.is_dashed else Qt.PenStyle.SolidLine
        self._line.setPen(pg.mkPen(series.color, width=2, style=style))
        self._line.setSymbolBrush(series.color)
        band_color = QColor(series.color)
        band_color.setAlpha(36)
        self._band.setBrush(band_color)
