"""Held-out scores by k-fold cross-validation."""

from collections.abc import Callable

import numpy as np

from llr_labeler.arrays import Floats, Ints


def cross_validate(
    score_fold: Callable[[Ints], Floats], indices: Ints, fold_count: int, class_count: int
) -> Floats:
    """Return scores (len(indices), class_count) for training items.

    `score_fold(fold_indices)` scores one fold by a model fitted to all other training items.
    """
    unique_indices, inverse = np.unique(indices, return_inverse=True)
    # Shuffled, since classes often repeat with a short period in the order of labelling.
    order = np.random.default_rng(0).permutation(len(unique_indices))
    scores = np.empty((len(unique_indices), class_count), np.float32)
    for fold in range(min(fold_count, len(unique_indices))):
        scores[order[fold::fold_count]] = score_fold(unique_indices[order[fold::fold_count]])
    return scores[inverse]
