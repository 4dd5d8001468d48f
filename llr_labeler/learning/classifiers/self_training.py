"""Self-training: a score correction learnt from soft labels of the unlabelled pool."""

import numpy as np

from llr_labeler.arrays import Floats, Ints
from llr_labeler.learning.classifiers.calibration import compute_softmax
from llr_labeler.learning.manifold import Manifold

ITERATION_COUNT = 5
SOFTMAX_SHARPNESS = 8.0  # converts scores to probabilities
BALANCE_EXPONENT = 0.7  # at 0 large classes absorb small ones; at 1 all are forced to one size
CORRECTION_WEIGHT = 0.375  # of each of the two predictors, relative to 1 for the scores
COVARIANCE_SHRINKAGE = 0.1
DISCRIMINANT_SHARPNESS = 0.3  # the discriminant's Gaussians are very overconfident


def compute_score_correction(
    manifold: Manifold, scores: Floats, pool_indices: Ints, class_indices: Ints
) -> Floats:
    """Return a term to add to the pool's `scores`, from neighbours and a linear discriminant.

    Both predictors are fitted to the pool's soft labels, which they then update. `class_indices`
    are the known labels, and `pool_indices` their items' points in the pool, or -1.
    """
    full_correction = np.zeros_like(scores)
    present_classes, class_indices = np.unique(class_indices, return_inverse=True)
    if len(present_classes) < 2 or len(scores) < 2:
        return full_correction
    scores, in_pool_mask = scores[:, present_classes], pool_indices >= 0
    correction = np.zeros_like(scores)
    for _ in range(ITERATION_COUNT):
        soft_labels = compute_softmax(SOFTMAX_SHARPNESS * (scores + correction))
        soft_labels /= (soft_labels.mean(axis=0) + 1e-4) ** BALANCE_EXPONENT
        soft_labels /= soft_labels.sum(axis=1, keepdims=True)
        soft_labels[pool_indices[in_pool_mask]] = 0
        soft_labels[pool_indices[in_pool_mask], class_indices[in_pool_mask]] = 1
        correction = CORRECTION_WEIGHT * (
            manifold.transition_matrix @ soft_labels + _predict_discriminant(manifold, soft_labels)
        )
    full_correction[:, present_classes] = correction
    return full_correction


def _predict_discriminant(manifold: Manifold, soft_labels: Floats) -> Floats:
    """Return posteriors under one Gaussian per class, with a shared covariance."""
    points = manifold.points
    class_sizes = soft_labels.sum(axis=0) + 1e-3
    means = soft_labels.T @ points / class_sizes[:, None]
    covariance = (manifold.second_moment - (means.T * class_sizes) @ means) / len(points)
    shrinkage = COVARIANCE_SHRINKAGE * covariance.diagonal().mean() + 1e-4
    covariance[np.diag_indices_from(covariance)] += shrinkage
    weights = np.linalg.solve(covariance, means.T)
    intercepts = np.log(class_sizes) - np.einsum("cd,dc->c", means, weights) / 2
    return compute_softmax(DISCRIMINANT_SHARPNESS * (points @ weights + intercepts))
