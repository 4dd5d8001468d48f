"""Audit statistics: which predictions can be accepted at a target precision with 95% confidence.

Predictions are ranked by descending confidence, and a cut is a prefix of that ranking, given by
its length. A plan fixes the cuts and the sample size before any answer is seen. The caller draws
the sample uniformly, without replacement, from the largest cut.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, log

import numpy as np
import scipy  # Its submodules load on first use. Planning must not load the slow scipy.stats.
from numpy.typing import ArrayLike

from llr_labeler.arrays import Floats, Ints, Mask

ALPHA = 0.05
# A p-value can equal ALPHA exactly (19 checks of 20), so comparisons allow this relative rounding
# error. The test allows twice as much as the planner, and so passes whatever the planner passed.
_ROUNDING_TOLERANCE = 1e-7

# Labelling pending images manually during an audit lowers the number of errors that the others may
# hold. These are the fractions of a cut's pending images that may be labelled so without effect
# on an error-free audit, and on a cut below the largest.
_MANUAL_LABEL_MARGIN = 0.05
_INNER_CUT_MARGIN = 0.03

_GRID_SIZE = 100  # candidate cuts
_LARGEST_CUT_STRIDE = 5  # every fifth candidate may be the largest cut
# Multiples of the minimum sample size. The first six tolerate 0 to 5 errors.
_SAMPLE_SIZE_FACTORS = (1, 1.6, 2.1, 2.6, 3.05, 3.5, 4.4, 5.3, 6.5, 8, 10, 12.5, 16)
_ERROR_COUNTS = np.arange(64)  # more than the largest sample can hold and still pass
_TRIAL_COUNT = 2000
# The cost of one check, in accepted predictions: its label is needed anyway, but takes longer
# than a confirmation would.
_CHECK_COST = 0.1


@dataclass(frozen=True)
class AuditPlan:
    cuts: Ints  # ascending; the sample is drawn from the last
    check_count: int


def compute_minimum_checks(precision: float) -> int:
    """Return the number of error-free checks that shows `precision` in an infinite population."""
    return ceil(log(ALPHA) / log(precision))


def find_largest_cut(
    cuts: Ints, sample_ranks: Ints, error_mask: Mask, pending_mask: Mask, precision: float
) -> int:
    """Return the largest cut whose pending predictions meet `precision`, or 0.

    `sample_ranks` are all the draws, and `error_mask` their outcomes. `pending_mask` marks, by
    rank, the predictions that would be accepted, and is False at `sample_ranks`.

    The result is wrong with probability at most ALPHA, by the stepwise confidence bounds of a
    fixed testing sequence. Each cut has an error limit that depends on the plan alone. The sampled
    errors in a cut are hypergeometric in the cut's total errors, whatever number of draws falls
    in it. Let j be the first cut with more errors than its limit, or the last cut if there is
    none. It does not depend on the sample, so with probability 1 - ALPHA no test rejects an error
    count at or below the true one of cut j. Then:

    - The loop stops at j or earlier, so every cut that it passes is within its limit.
    - The cut at which it stops has fewer errors than any count rejected there. For j that is the
      event above. An earlier cut is within its limit, and the count just above was not rejected.

    Either bound, less the sampled errors, bounds the errors among the pending predictions. That
    holds for any `pending_mask`, even one that depends on the sample.
    """
    population_size, check_count = int(cuts[-1]), len(sample_ranks)
    if not check_count:
        return 0

    def is_rejected(total_errors: int, sampled_errors: int) -> bool:
        """Test the hypothesis that a cut holds at least `total_errors`."""
        total_errors = min(total_errors, population_size)
        p_value = scipy.stats.hypergeom.cdf(
            sampled_errors, population_size, total_errors, check_count
        )
        return bool(p_value <= ALPHA * (1 + 2 * _ROUNDING_TOLERANCE))

    largest_cut = 0
    error_limits = _compute_error_limits(cuts, check_count, precision)
    for cut, error_limit in zip(cuts.tolist(), error_limits.tolist(), strict=True):
        sampled_errors = int(np.count_nonzero(error_mask[sample_ranks < cut]))
        pending_count = np.count_nonzero(pending_mask[:cut])
        allowed_errors = sampled_errors + int(_count_tolerated_errors(pending_count, precision))
        if cut == population_size or not is_rejected(error_limit + 1, sampled_errors):
            if is_rejected(allowed_errors + 1, sampled_errors):
                largest_cut = cut
            break
        if error_limit <= allowed_errors:
            largest_cut = cut
    return largest_cut


def create_audit_plan(confidence: Floats, precision: float) -> AuditPlan:
    """Return the plan with the highest expected utility, given the descending `confidence`.

    If every check is correct, `find_largest_cut` returns the plan's largest cut for every possible
    sample: with no errors, no test depends on where the draws fall. Only if no smaller sample can
    pass does the plan check every image.
    """
    population_size = len(confidence)
    if _find_minimum_sample_size(population_size, precision) == population_size:
        return AuditPlan(np.array([population_size]), population_size)
    edges = np.unique(np.linspace(0, population_size, _GRID_SIZE + 1).astype(int))
    grid = edges[1:]
    rng = np.random.default_rng(0)
    expected_errors = _simulate_error_counts(confidence, edges, precision, rng)
    # Sampled errors arrive as one Poisson process per trial. All plans share it, which removes
    # simulation noise from their comparison. Row k is the arrival time of error k + 1.
    arrival_times = rng.standard_exponential((len(_ERROR_COUNTS), _TRIAL_COUNT), np.float32)
    arrival_times = arrival_times.cumsum(axis=0)

    best_plan, best_utility = _create_fallback_plan(grid, precision), 0.0
    for cut_count, check_count in _iterate_designs(grid, precision):
        sample_fraction = check_count / int(grid[cut_count - 1])
        # A checked image is labelled, so only the others are a gain.
        gain_per_image, cost = 1 - sample_fraction, _CHECK_COST * check_count
        if grid[cut_count - 1] * gain_per_image - cost <= best_utility:
            continue
        critical_counts = _compute_critical_counts(grid[:cut_count], check_count, precision)
        if critical_counts[-1] < 0:
            continue
        # The smallest cut with a given critical count uses all of ALPHA. A larger one with the
        # same count would only be another chance to stop early.
        is_step = np.diff(critical_counts[:-1], prepend=-1) > 0
        indices = np.flatnonzero(np.append(is_step, True))
        cuts = grid[indices]
        pass_mask = (
            arrival_times[critical_counts[indices]] > expected_errors[indices] * sample_fraction
        )
        accepted_counts = np.zeros(_TRIAL_COUNT, np.float32)
        for start in reversed(range(len(cuts))):
            accepted_counts = pass_mask[start] * np.maximum(accepted_counts, int(cuts[start]))
            utility = float(accepted_counts.sum()) / _TRIAL_COUNT * gain_per_image - cost
            if utility > best_utility:
                best_plan, best_utility = AuditPlan(cuts[start:], check_count), utility
    return best_plan


def _count_tolerated_errors(pending_counts: ArrayLike, precision: float) -> Ints:
    return np.floor((1 - precision) * np.asarray(pending_counts) + 1e-9).astype(int)


def _compute_error_limits(cuts: Ints, check_count: int, precision: float) -> Ints:
    """Return the errors that each cut's expected number of pending predictions may hold."""
    pending_fraction = (1 - check_count / cuts[-1]) * (1 - _INNER_CUT_MARGIN)
    return _count_tolerated_errors(cuts * pending_fraction, precision)


def _compute_critical_counts(cuts: Ints, check_count: int, precision: float) -> Ints:
    """Return the most sampled errors with which each cut passes; -1 if it cannot pass."""
    population_size = int(cuts[-1])
    error_limits = _compute_error_limits(cuts, check_count, precision)[:-1, None]
    counts = _ERROR_COUNTS[: min(check_count, ceil(check_count * (1 - precision)) + 1)]
    inner_p_values = _compute_pmf(counts, population_size, error_limits + 1, check_count).cumsum(1)
    tolerated_errors = _count_tolerated_errors(_reduce_by_margin(cuts[-1] - check_count), precision)
    total_errors = counts[:, None] + tolerated_errors + 1
    last_p_values = np.tril(_compute_pmf(counts, population_size, total_errors, check_count)).sum(1)
    return _is_significant(np.vstack([inner_p_values, last_p_values])).sum(axis=1) - 1


def _reduce_by_margin(pending_counts: ArrayLike) -> Floats:
    return np.floor((1 - _MANUAL_LABEL_MARGIN) * np.asarray(pending_counts) + 1e-9)


def _find_minimum_sample_size(population_size: int, precision: float) -> int:
    """Return the smallest error-free sample that passes, or `population_size` if none does.

    It allows for _MANUAL_LABEL_MARGIN where some sample can. Tolerated errors are integers, so a
    larger sample can fail where a smaller one passes, which rules out bisection.
    """
    sizes = np.arange(1, min(population_size, 2 * compute_minimum_checks(precision) + 10))
    for pending_counts in (_reduce_by_margin(population_size - sizes), population_size - sizes):
        total_errors = _count_tolerated_errors(pending_counts, precision) + 1
        pass_mask = _is_significant(_compute_pmf(0, population_size, total_errors, sizes))
        if pass_mask.any():
            return int(sizes[pass_mask.argmax()])
    return population_size


def _iterate_designs(grid: Ints, precision: float) -> Iterator[tuple[int, int]]:
    """Yield (number of leading `grid` cuts, check count), by descending largest cut."""
    for cut_count in range(len(grid), 0, -_LARGEST_CUT_STRIDE):
        largest_cut = int(grid[cut_count - 1])
        minimum_size = _find_minimum_sample_size(largest_cut, precision)
        check_counts = (ceil(minimum_size * factor) for factor in _SAMPLE_SIZE_FACTORS)
        yield from ((cut_count, count) for count in check_counts if count < largest_cut)


def _create_fallback_plan(grid: Ints, precision: float) -> AuditPlan:
    """Return a cheap plan that can pass, for when none has a positive expected utility."""
    # Any population of 1 / ALPHA or more can pass, with 1 - ALPHA of it checked.
    minimum_cut = max(2 * compute_minimum_checks(precision), ceil(1 / ALPHA), grid[-1] // 20)
    cut = int(grid[grid >= min(minimum_cut, grid[-1])][0])
    return AuditPlan(np.array([cut]), _find_minimum_sample_size(cut, precision))


def _simulate_error_counts(
    confidence: Floats, edges: Ints, precision: float, rng: np.random.Generator
) -> Floats:
    """Return the expected errors (cuts, trials) in the cuts `edges[1:]`, if roughly calibrated."""
    bin_sizes = np.diff(edges)[:, None]
    error_rates = np.add.reduceat(1 - confidence.astype(float), edges[:-1])[:, None] / bin_sizes
    # The error rate predicted for the top of the ranking is mostly underconfidence.
    top_rate = error_rates[:_LARGEST_CUT_STRIDE].mean()
    error_rates = (error_rates - top_rate * rng.uniform(0.5, 1, _TRIAL_COUNT)).clip(0)
    # The remainder is only roughly calibrated, and the person checking makes errors too.
    odds = error_rates / (1 - error_rates + 1e-9) * rng.lognormal(0.2, 0.8, _TRIAL_COUNT)
    error_rates = np.maximum(odds / (1 + odds), (1 - precision) / 10)
    return np.cumsum(error_rates * bin_sizes, axis=0).astype(np.float32)


def _is_significant(p_values: Floats) -> Mask:
    return p_values <= ALPHA * (1 + _ROUNDING_TOLERANCE)


def _compute_pmf(
    sampled_errors: Ints | int, population_size: int, total_errors: Ints, sample_size: Ints | int
) -> Floats:
    """Return `scipy.stats.hypergeom.pmf` of the same arguments, without importing scipy.stats."""
    return np.exp(
        _compute_log_binomial(total_errors, sampled_errors)
        + _compute_log_binomial(population_size - total_errors, sample_size - sampled_errors)
        - _compute_log_binomial(population_size, sample_size)
    )


def _compute_log_binomial(n: Ints | int, k: Ints | int) -> Floats:
    """Return log C(n, k), which is -inf for k > n."""
    gammaln = scipy.special.gammaln
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
