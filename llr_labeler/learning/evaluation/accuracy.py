"""Accuracy, with a confidence interval when it is estimated from a sample."""

from dataclasses import dataclass
from math import ceil, floor, sqrt
from statistics import NormalDist

_Z_SCORE = NormalDist().inv_cdf(0.975)
# One-sided Poisson lower limits for 0 to 3 errors, where Wilson's upper bound is too low.
_POISSON_LOWER_LIMITS = (0, 0.051, 0.355, 0.818)


@dataclass(frozen=True)
class Accuracy:
    value: float
    low: float
    high: float
    n: int
    source: str  # "reference" or "checks"


def compute_wilson_interval(correct_count: float, sample_size: float) -> tuple[float, float]:
    """Return the 95% Wilson score interval."""
    denominator = sample_size + _Z_SCORE**2
    centre = (correct_count + _Z_SCORE**2 / 2) / denominator
    variance = correct_count * (sample_size - correct_count) / sample_size
    half_width = _Z_SCORE * sqrt(variance + _Z_SCORE**2 / 4) / denominator
    low = centre - half_width if correct_count else 0.0
    high = centre + half_width if correct_count < sample_size else 1.0
    return low, high


def compute_exact_accuracy(correct_count: int, image_count: int) -> Accuracy:
    value = correct_count / image_count
    return Accuracy(value, value, value, image_count, "reference")


def estimate_accuracy(
    correct_count: int,
    check_count: int,
    population_size: int,
    unanswered_count: int = 0,
    drift: float = 0.0,
) -> Accuracy:
    """Estimate the accuracy on `population_size` images from answered checks not among them.

    Unanswered checks count as incorrect for the lower bound and as correct for the upper one. So
    does `drift`: the fraction of images that entered or left the population unsampled.
    """
    sample_size, error_count = check_count + unanswered_count, check_count - correct_count
    # The population's accuracy varies by chance too, which lowers the effective sample size.
    weight = population_size / (population_size + sample_size)
    effective_size, max_correct_count = sample_size * weight, correct_count + unanswered_count
    low = compute_wilson_interval(correct_count * weight, effective_size)[0] - drift
    high = compute_wilson_interval(max_correct_count * weight, effective_size)[1] + drift
    if error_count < len(_POISSON_LOWER_LIMITS):
        high = max(high, 1 - _POISSON_LOWER_LIMITS[error_count] / sample_size)
    # Round outwards to an integer number of images.
    low = max(floor(low * population_size) / population_size, 0.0)
    high = min(ceil(high * population_size) / population_size, 1.0)
    return Accuracy(correct_count / check_count, low, high, check_count, "checks")
