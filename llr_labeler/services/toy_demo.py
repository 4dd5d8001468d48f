"""The toy figures of the LLRActive paper, for the window, which may not import `learning`."""

from llr_labeler.learning.toy_datasets import ToyDataset, create_toy_dataset

__all__ = ["ToyDataset", "create_toy_dataset"]
