"""The paper's LLRActive, solved greedily."""

from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.llr_active import LLRActive
from llr_labeler.learning.strategies import StrategyOptions
from llr_labeler.learning.strategies.pooled import PooledStrategy


class LLRSequential(PooledStrategy):
    solver = "sequential"

    def __init__(self, space: FeatureSpace, options: StrategyOptions) -> None:
        method = LLRActive(options.n_neighbors, options.mu, solver=self.solver, seed=space.seed)
        super().__init__(method.create_selector(space.features, space.rows))
