"""Random selection: the baseline for every other strategy."""

import numpy as np

from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.strategies import SelectionContext, StrategyOptions

# Makes this permutation independent of others from the same seed, such as that of the checks.
_STREAM_ID = 0x52414E44


class Random:
    """Follows one seeded permutation of all rows, so the batch size does not affect the order."""

    def __init__(self, space: FeatureSpace, options: StrategyOptions) -> None:
        rng = np.random.default_rng([space.seed, _STREAM_ID])
        self._row_order = rng.permutation(len(space.features))

    def select_rows(self, k: int, context: SelectionContext) -> list[int]:
        return self._row_order[context.candidate_mask[self._row_order]][:k].tolist()
