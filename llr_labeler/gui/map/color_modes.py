"""The color modes of the map. Their functions run on a worker thread."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtGui import QColor

from llr_labeler.arrays import Floats, Ints
from llr_labeler.domain.predictions import PredictionArrays
from llr_labeler.domain.snapshot import LabelSnapshot
from llr_labeler.gui import theme
from llr_labeler.gui.legend import LegendEntry
from llr_labeler.gui.map.rendering import Scene
from llr_labeler.progress import ProgressCallback
from llr_labeler.services.container import Services

COLOR_MODE_TITLES = {
    "prediction": "Label and prediction",
    "label": "Label",
    "confidence": "Confidence",
    "error": "Not yet explained",
}
NEUTRAL_COLOR_INDEX = 0  # in every palette
# Samples of viridis, which is colorblind-safe, without the ends that vanish on either background.
_COLORMAP_STOPS = ("#3b528b", "#277f8e", "#1fa187", "#4ac16d", "#a0da39", "#f2d024")
_COLORMAP_SIZE = 16

_ColorMapping = tuple[Ints, list[QColor], list[LegendEntry]]  # indices by row, palette, legend


@dataclass(frozen=True, eq=False)
class MapContent:
    scene: Scene
    legend_entries: list[LegendEntry]
    predictions: PredictionArrays | None  # those that the colors reveal
    proposal_rows: Ints


def compute_map_content(services: Services, mode: str, progress: ProgressCallback) -> MapContent:
    positions = services.map.compute_layout(progress)
    snapshot, predictions = services.snapshot, None
    if mode in ("prediction", "confidence"):
        predictions = services.predictions.predict_visible(progress)
    if predictions and mode == "confidence":
        values = np.where(predictions.class_ids >= 0, 1 - predictions.confidence, np.nan)
        mapping = _map_values_to_colors(values, "sure → unsure", "labelled, or no prediction")
    elif mode == "error":
        errors = services.map.compute_reconstruction_errors(progress)
        # Scaling to the maximum would let a few outliers compress all other errors into one color.
        scale = np.nanpercentile(errors, 98) if np.isfinite(errors).any() else 1
        title = "well → badly explained by the labelled images"
        mapping = _map_values_to_colors(errors / max(scale, 1e-12), title, "")
    else:
        mapping = _map_classes_to_colors(snapshot, predictions)
    color_indices, palette, legend_entries = mapping
    emphasis_mask = snapshot.labelled_mask & (mode in ("label", "prediction"))
    scene = Scene.from_positions(
        positions, color_indices, palette, emphasis_mask, ~snapshot.junk_mask
    )
    return MapContent(scene, legend_entries, predictions, services.selection.get_proposed_rows())


def get_neutral_color() -> QColor:
    colors = theme.get_colors()
    return _blend_colors(QColor(colors.muted), QColor(colors.surface), 0.55)


def _map_classes_to_colors(
    snapshot: LabelSnapshot, predictions: PredictionArrays | None
) -> _ColorMapping:
    """The palette holds the neutral color, the class colors, then paler ones for predictions."""
    classes, background = snapshot.classes.values(), QColor(theme.get_colors().surface)
    class_colors = [theme.get_class_color(label_class.colour) for label_class in classes]
    pale_colors = [_blend_colors(color, background, 0.3) for color in class_colors]
    # The extra last entry is neutral: it serves id -1, and classes created after the snapshot.
    index_by_class_id = np.zeros(max(snapshot.classes, default=0) + 2, np.int32)
    index_by_class_id[list(snapshot.classes)] = np.arange(len(classes)) + 1
    color_indices = index_by_class_id[snapshot.class_ids]
    if predictions:
        class_ids = predictions.class_ids.clip(max=len(index_by_class_id) - 1)
        predicted_indices = index_by_class_id[class_ids]
        predicted_mask = (color_indices == NEUTRAL_COLOR_INDEX) & (predicted_indices > 0)
        color_indices = np.where(predicted_mask, predicted_indices + len(classes), color_indices)
    neutral_color = get_neutral_color()
    entries: list[LegendEntry] = [
        ("no prediction" if predictions else "unlabelled", [neutral_color])
    ]
    for label_class, color in zip(classes, class_colors, strict=True):
        entries.append((label_class.name, [color]))
    return color_indices, [neutral_color, *class_colors, *pale_colors], entries


def _map_values_to_colors(values: Floats, title: str, missing_title: str) -> _ColorMapping:
    """Map `values` from 0 to 1 onto the colormap, and NaN to the neutral color."""
    stops, neutral_color = list(map(QColor, _COLORMAP_STOPS)), get_neutral_color()
    colormap = [
        _blend_colors(stops[int(position)], stops[int(position) + 1], position % 1)
        for position in np.linspace(0, len(stops) - 1.001, _COLORMAP_SIZE).tolist()
    ]
    color_indices = np.nan_to_num(values.clip(0, 1) * (_COLORMAP_SIZE - 1) + 1.5).astype(np.int32)
    entries: list[LegendEntry] = [(title, colormap)]
    if missing_title:
        entries.append((missing_title, [neutral_color]))
    return color_indices, [neutral_color, *colormap], entries


def _blend_colors(first: QColor, second: QColor, second_weight: float) -> QColor:
    weights = (1 - second_weight, second_weight)
    channels = np.average([first.getRgbF(), second.getRgbF()], axis=0, weights=weights)
    return QColor.fromRgbF(*channels.clip(0, 1).tolist())
