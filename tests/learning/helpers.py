"""Synthetic data for the learning tests."""

import numpy as np

from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.strategies import SelectionContext


def create_space(features, seed=0):
    return FeatureSpace(features, np.arange(len(features)), seed)


def create_clusters(sizes, dimensions=24, noise=0.4, separation=1, seed=0):
    """Return shuffled Gaussian clusters with the given `sizes`, and each point's cluster."""
    rng = np.random.default_rng(seed)
    class_ids = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    centres = separation * rng.normal(size=(len(sizes), dimensions))
    return centres[class_ids] + noise * rng.normal(size=(len(class_ids), dimensions)), class_ids


def create_context(class_ids, labelled=(), pending=(), skipped=()):
    labelled_rows, pending_rows = np.array(labelled, int), np.array(pending, int)
    candidate_mask = np.ones(len(class_ids), bool)
    candidate_mask[[*labelled, *pending, *skipped]] = False
    # Class ids need not be consecutive.
    sparse_class_ids = 5 * class_ids[labelled_rows] + 2
    return SelectionContext(labelled_rows, sparse_class_ids, pending_rows, candidate_mask)
