"""Predictions as arrays."""

from dataclasses import dataclass

import numpy as np

from llr_labeler.arrays import Floats, Ints, Mask
from llr_labeler.domain.annotations import NO_CLASS


@dataclass(frozen=True, eq=False)
class PredictionArrays:
    """The most probable class of each row and its probability; NO_CLASS and 0 without one."""

    class_ids: Ints
    confidence: Floats

    @classmethod
    def create_empty(cls, row_count: int) -> "PredictionArrays":
        return cls(np.full(row_count, NO_CLASS, np.int32), np.zeros(row_count, np.float32))

    def assign_rows(self, rows: Ints, class_ids: Ints, confidence: Floats) -> None:
        self.class_ids[rows], self.confidence[rows] = class_ids, confidence

    def clear_rows(self, rows: Ints | Mask) -> "PredictionArrays":
        """Return a copy without predictions for `rows`."""
        result = PredictionArrays(self.class_ids.copy(), self.confidence.copy())
        result.class_ids[rows], result.confidence[rows] = NO_CLASS, 0
        return result
