"""The images closest to all the others along the neighbour graph."""

from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.geodesic import GeodesicActive
from llr_labeler.learning.strategies import StrategyOptions
from llr_labeler.learning.strategies.pooled import PooledStrategy


class Geodesic(PooledStrategy):
    def __init__(self, space: FeatureSpace, options: StrategyOptions) -> None:
        method = GeodesicActive(options.n_neighbors, space.seed)
        super().__init__(method.create_selector(space.features, space.rows))
