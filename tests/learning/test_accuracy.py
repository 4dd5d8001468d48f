import numpy as np
import pytest
from scipy.stats import binomtest

from llr_labeler.learning.evaluation.accuracy import (
    Accuracy,
    compute_exact_accuracy,
    compute_wilson_interval,
    estimate_accuracy,
)


@pytest.mark.parametrize(("correct_count", "sample_size"), [(0, 7), (3, 7), (40, 40), (81, 100)])
def test_wilson_interval_matches_scipy(correct_count, sample_size):
    expected = binomtest(correct_count, sample_size).proportion_ci(method="wilson")
    assert compute_wilson_interval(correct_count, sample_size) == pytest.approx(expected)


@pytest.mark.parametrize("population_size", [30, 300, 100_000])
@pytest.mark.parametrize("rate", [0.6, 0.9, 0.995])
def test_interval_covers_population_accuracy(population_size, rate):
    rng = np.random.default_rng(0)
    estimates = [
        estimate_accuracy(count, 40, population_size) for count in rng.binomial(40, rate, 2000)
    ]
    true_values = rng.binomial(population_size, rate, 2000) / population_size
    low, high = np.transpose([(estimate.low, estimate.high) for estimate in estimates])
    assert np.mean((low <= true_values) & (true_values <= high)) > 0.92


def test_interval_equals_wilson_for_large_population():
    accuracy = estimate_accuracy(30, 40, 10**9)
    assert (accuracy.low, accuracy.high) == pytest.approx(compute_wilson_interval(30, 40))


def test_unanswered_checks_and_drift_widen_both_bounds():
    accuracy = estimate_accuracy(30, 40, 10**9, unanswered_count=5, drift=0.02)
    assert (accuracy.value, accuracy.n) == (0.75, 40)
    assert accuracy.low == pytest.approx(compute_wilson_interval(30, 45)[0] - 0.02)
    assert accuracy.high == pytest.approx(compute_wilson_interval(35, 45)[1] + 0.02)


def test_exact_accuracy_has_zero_width():
    assert compute_exact_accuracy(3, 4) == Accuracy(0.75, 0.75, 0.75, 4, "reference")
