"""Subsampling of a training set that is too large to fit."""

import numpy as np

from llr_labeler.arrays import Ints

MIN_CLASS_SIZE = 5
NEWEST_FRACTION = 0.1


def subsample_labels(size: int, class_indices: Ints) -> Ints:
    """Return `size` indices, ascending, plus those that give each class MIN_CLASS_SIZE.

    The last indices, which are the newest labels, are all included so that a correction takes
    effect. The others are random, and change little as labels are appended.
    """
    label_count = len(class_indices)
    if label_count <= size:
        return np.arange(label_count)
    sort_keys = np.random.default_rng(0).random(label_count)
    sort_keys[label_count - int(NEWEST_FRACTION * size) :] = -1
    order = np.argsort(sort_keys)
    class_order = order[np.argsort(class_indices[order], kind="stable")]
    sorted_classes = class_indices[class_order]
    ranks = np.arange(label_count) - np.searchsorted(sorted_classes, sorted_classes)
    return np.union1d(order[:size], class_order[ranks < MIN_CLASS_SIZE])
