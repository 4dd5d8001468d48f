"""Conversion of scores to probabilities, fitted to the held-out scores of labelled items."""

from collections.abc import Callable

import numpy as np

from llr_labeler.arrays import Floats, Ints

MAX_EXAMPLES = 1000  # enough to fit two parameters
FOLD_COUNT = 5
_SHARPNESS_FACTORS = np.geomspace(1 / 4, 4, 17)  # relative to `prior_sharpness`
_SHARPNESS_PENALTY = 10.0
_NOISE_RATES = np.array([0, 0.01, 0.03, 0.1, 0.2, 0.35])
_NOISE_PENALTY = 10.0


def compute_softmax(logits: Floats) -> Floats:
    logits = np.asfortranarray(logits)  # NumPy reduces many short C-order rows slowly.
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


class Calibration:
    """A softmax over scores (about 1 for the class, 0 for others), mixed with uniform noise.

    Part of each row's probability is reserved for classes that have no label yet.
    """

    def __init__(
        self,
        score_held_out: Callable[[Ints, int], Floats],
        indices: Ints,
        class_indices: Ints,
        prior_sharpness: float,
    ) -> None:
        """Fit to `score_held_out(indices, fold_count)`. `class_indices` covers all the labels."""
        class_sizes = np.bincount(class_indices)
        # Laplace's rule, plus the Good-Turing estimate, scaled down as selection seeks new classes.
        singleton_count = np.count_nonzero(class_sizes == 1)
        self._unseen_probability = (1 + singleton_count / 4) / (len(class_indices) + 2)
        # With its only example held out, a class cannot be predicted however good the model is.
        indices = indices[class_sizes[class_indices[indices]] > 1]
        indices = np.random.default_rng(0).permutation(indices)[:MAX_EXAMPLES]
        scores, targets = score_held_out(indices, FOLD_COUNT), class_indices[indices]
        losses = np.empty((len(_SHARPNESS_FACTORS), len(_NOISE_RATES)))
        for factor_index, factor in enumerate(_SHARPNESS_FACTORS):
            probabilities = _compute_open_set_softmax(factor * prior_sharpness * scores)
            likelihoods = probabilities[np.arange(len(targets)), targets, None]
            likelihoods = (1 - _NOISE_RATES) * likelihoods + _NOISE_RATES / len(class_sizes)
            log_likelihoods = np.log(likelihoods + 1e-5).sum(axis=0)
            losses[factor_index] = _SHARPNESS_PENALTY * np.log(factor) ** 2 - log_likelihoods
        # Noise is penalised: selected images are harder than average, which resembles label noise.
        losses += _NOISE_PENALTY * _NOISE_RATES
        optimum = np.unravel_index(losses.argmin(), losses.shape)
        self._sharpness = prior_sharpness * _SHARPNESS_FACTORS[optimum[0]]
        self._noise_rate = _NOISE_RATES[optimum[1]]

    def compute_probabilities(self, scores: Floats) -> Floats:
        probabilities = (1 - self._noise_rate) * _compute_open_set_softmax(self._sharpness * scores)
        return (probabilities + self._noise_rate / scores.shape[1]) * (1 - self._unseen_probability)


def _compute_open_set_softmax(logits: Floats) -> Floats:
    """Include an unseen class with logit 0, so that an outlier never gets high confidence."""
    odds = np.exp(np.clip(logits, -50, 50), dtype=np.float64)
    return odds / (1 + odds.sum(axis=1, keepdims=True))
