"""The paper's LLRActive, solved by its convex relaxation."""

from llr_labeler.learning.strategies.llr import LLRSequential


class LLRConvex(LLRSequential):
    solver = "convex"
