"""Detection of probable label errors."""

import numpy as np

from llr_labeler.arrays import Floats, Ints
from llr_labeler.learning.classifiers import DEFAULT_CLASSIFIER
from llr_labeler.learning.classifiers.fitted_model import FittedModel
from llr_labeler.learning.feature_space import FeatureSpace

# A label is suspect when another class is more than this many times as probable.
MIN_PROBABILITY_RATIO = 3


def find_suspects(space: FeatureSpace, rows: Ints, class_ids: Ints) -> tuple[Ints, Ints, Floats]:
    """Return indices into `rows`, a suggested class id for each, and scores (0..1), descending.

    The score is one minus the label's held-out probability. The only example of a class is never
    suspect: with it held out, the class is unknown.
    """
    _, class_indices, class_sizes = np.unique(class_ids, return_inverse=True, return_counts=True)
    if len(class_sizes) < 2:
        return np.empty(0, np.intp), class_ids[:0], np.empty(0)
    indices = np.arange(len(rows))
    model = FittedModel(DEFAULT_CLASSIFIER, space, rows, class_ids)
    probabilities = model.classifier.predict_held_out(indices)
    label_probabilities = probabilities[indices, class_indices]
    suspect_mask = probabilities.max(axis=1) > MIN_PROBABILITY_RATIO * label_probabilities
    suspects = np.flatnonzero(suspect_mask & (class_sizes[class_indices] > 1))
    suspects = suspects[np.argsort(label_probabilities[suspects], kind="stable")]
    suggested_class_ids = model.classes[probabilities[suspects].argmax(axis=1)]
    return suspects, suggested_class_ids, 1 - label_probabilities[suspects]
