"""Transductive experimental design: the least mean variance of a linear model's predictions."""

from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.solvers.optimal_design import create_design_selector
from llr_labeler.learning.strategies import StrategyOptions
from llr_labeler.learning.strategies.pooled import PooledStrategy


class TED(PooledStrategy):
    def __init__(self, space: FeatureSpace, options: StrategyOptions) -> None:
        super().__init__(create_design_selector(space, transductive=True))
