"""The caption of an image in the grids and on the map: its annotation, or its prediction."""

from typing import Literal, NamedTuple

import numpy as np
from PySide6.QtGui import QColor

from llr_labeler.arrays import Ints
from llr_labeler.domain.annotations import Status
from llr_labeler.domain.predictions import PredictionArrays
from llr_labeler.gui import theme
from llr_labeler.gui.controllers.session import ProjectSession

_STATUS_TITLES = {Status.SKIPPED: "Skipped", Status.JUNK: "Junk"}


class Caption(NamedTuple):
    text: str = ""
    description: str = ""  # the long form, for tooltips and previews
    color: QColor | None = None
    source: Literal["", "human", "predicted", "accepted"] = ""
    suffix: str = ""


class CaptionProvider:
    def __init__(self, session: ProjectSession) -> None:
        self.session = session
        self.predictions: PredictionArrays | None = None  # by row, from `predict_visible`

    def get_caption(self, row: int) -> Caption:
        snapshot, value = self.session.snapshot, self.session.get_annotation(row)
        if isinstance(value, str):
            if not self.session.is_saved(row):
                muted_color = QColor(theme.get_colors().muted)
                return Caption(value, f"Saving as {value}", muted_color, "human")
            color = theme.get_class_color(snapshot.classes[int(snapshot.class_ids[row])].colour)
            return Caption(value, f"Labelled {value}", color, "human")
        if title := _STATUS_TITLES.get(value):
            return Caption(title, title)
        if self.predictions is None:
            return Caption()
        label_class = snapshot.classes.get(int(self.predictions.class_ids[row]))
        if label_class is None:
            return Caption()
        color, name = theme.get_class_color(label_class.colour), label_class.name
        if snapshot.acceptances and snapshot.accepted_class_ids[row] >= 0:
            return Caption(name, f"Accepted prediction: {name}", color, "accepted", "✓")
        confidence = f"{self.predictions.confidence[row]:.0%}"
        return Caption(name, f"Predicted {name}, {confidence} sure", color, "predicted", confidence)

    def shows_any_prediction(self, rows: Ints) -> bool:
        """Return whether the caption of at least one of `rows` is a prediction."""
        if self.predictions is None:
            return False
        unannotated_mask = self.session.snapshot.unannotated_mask[rows]
        return bool((unannotated_mask & (self.predictions.class_ids[rows] >= 0)).any())


def revalidate_predictions(
    session: ProjectSession, predictions: PredictionArrays
) -> tuple[PredictionArrays, Ints]:
    """Pass cached `predictions` through the service again, since checks may have been drawn.

    Returns those that are still visible, and the rows whose prediction no longer is.
    """
    visible = session.services.predictions.hide_blind_rows(predictions)
    return visible, np.flatnonzero(visible.class_ids != predictions.class_ids)
