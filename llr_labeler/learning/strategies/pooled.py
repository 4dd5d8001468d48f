"""The base class of the strategies that ignore class labels."""

import numpy as np

from llr_labeler.learning.solvers.working_pool import PoolSelector
from llr_labeler.learning.strategies import SelectionContext


class PooledStrategy:
    """Treats labelled and pending rows as selected, and uses the unprojected features."""

    def __init__(self, selector: PoolSelector) -> None:
        self._selector = selector

    def select_rows(self, k: int, context: SelectionContext) -> list[int]:
        selected_rows = np.union1d(context.labelled_rows, context.pending_rows).astype(np.intp)
        return self._selector.select_rows(k, selected_rows, context.candidate_mask)
