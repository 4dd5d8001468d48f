"""The selection strategy interface and registry."""

from __future__ import annotations

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from llr_labeler.arrays import Ints, Mask
    from llr_labeler.learning.feature_space import FeatureSpace

# Import strings, so that listing the names imports no strategy and no NumPy.
STRATEGIES = {
    "llr-adaptive": "llr_adaptive:LLRAdaptive",
    "llr": "llr:LLRSequential",
    "llr-convex": "llr_convex:LLRConvex",
    "geodesic": "geodesic:Geodesic",
    "ted": "ted:TED",
    "aod": "aod:AOD",
    "svm-active": "svm_active:SVMActive",
    "random": "random:Random",
}
DEFAULT_STRATEGY = "llr-adaptive"


@dataclass(frozen=True)
class StrategyOptions:
    """The paper's p and mu, for the strategies that use them."""

    n_neighbors: int = 10
    mu: float = 0.01


@dataclass(frozen=True)
class SelectionContext:
    """The labelling state from which a batch is selected. Rows index the space's features."""

    labelled_rows: Ints
    class_ids: Ints  # one per labelled row
    pending_rows: Ints  # selected, but not labelled yet
    candidate_mask: Mask  # (n,): the selectable rows; never labelled or pending ones


class Strategy(Protocol):
    """Created once per feature space, so it may cache data between batches."""

    def select_rows(self, k: int, context: SelectionContext) -> list[int]:
        """Return min(k, number of candidates) distinct candidates, in order of selection.

        The result depends only on the space, the options and `context`.
        """


def create_strategy(
    name: str, space: FeatureSpace, options: StrategyOptions | None = None
) -> Strategy:
    return resolve_name(f"{__name__}.{STRATEGIES[name]}")(space, options or StrategyOptions())
