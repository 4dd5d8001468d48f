"""A-optimal design: the least total variance of a linear model's parameters."""

from llr_labeler.learning.optimal_design import design_picker
from llr_labeler.learning.space import Space
from llr_labeler.learning.strategies import Options
from llr_labeler.learning.strategies.pooled import Pooled


class AOD(Pooled):
    def __init__(self, space: Space, options: Options) -> None:
        super().__init__(design_picker(space, transductive=False))
