import subprocess
import sys
from functools import cache
from itertools import combinations
from math import comb

import numpy as np
import pytest
from scipy.stats import hypergeom

from llr_labeler.learning.evaluation.acceptance import (
    _compute_pmf,
    compute_minimum_checks,
    create_audit_plan,
    find_largest_cut,
)

PRECISIONS = [0.5, 0.54, 0.7, 0.9, 0.95, 0.98, 0.999]


@pytest.fixture(autouse=True)
def memoise_cdf(monkeypatch):
    """The simulations repeat a few arguments thousands of times."""
    monkeypatch.setattr(hypergeom, "cdf", cache(hypergeom.cdf))


def create_confidence(size, precision, steepness):
    return 1 - np.minimum((1 - precision) * (0.1 + steepness * np.linspace(0, 1, size) ** 2), 0.9)


def run_audit(cuts, sample_ranks, error_ranks, precision, labelled_ranks=()):
    """Return the accepted cut, and whether its pending predictions are below `precision`."""
    cuts, sample_ranks = np.array(cuts), np.array(sample_ranks, int)
    error_mask, pending_mask = np.zeros(cuts[-1], bool), np.ones(cuts[-1], bool)
    error_mask[np.array(error_ranks, int)] = True
    pending_mask[sample_ranks] = pending_mask[np.array(labelled_ranks, int)] = False
    cut = find_largest_cut(cuts, sample_ranks, error_mask[sample_ranks], pending_mask, precision)
    accepted_errors = error_mask[:cut][pending_mask[:cut]]
    return cut, accepted_errors.sum() > (1 - precision) * len(accepted_errors) + 1e-9


def test_minimum_checks_match_documented_values():
    assert [compute_minimum_checks(value) for value in (0.95, 0.98, 0.99)] == [59, 149, 299]
    assert create_audit_plan(np.linspace(1, 0.99, 5000), 0.98).check_count >= 149


@pytest.mark.parametrize("arguments", [(0, 900, 43, 59), (4, 900, 40, 200), (2, 100, 95, 10)])
def test_planner_pmf_matches_scipy(arguments):
    assert _compute_pmf(*arguments) == pytest.approx(hypergeom.pmf(*arguments))


def test_planning_does_not_import_scipy_stats():
    code = (
        "import sys, numpy; from llr_labeler.learning.evaluation import acceptance;"
        "acceptance.create_audit_plan(numpy.ones(5000), 0.98); print(*sys.modules)"
    )
    assert "scipy.stats" not in subprocess.check_output([sys.executable, "-c", code], text=True)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_error_free_audit_accepts_largest_cut_for_any_sample(precision):
    rng = np.random.default_rng(0)
    scales = rng.uniform(0.5, 3, 10).tolist() + np.geomspace(3, 60, 6).tolist()
    for size in [
        20,
        300,
        *(20 + int(scale * compute_minimum_checks(precision)) for scale in scales),
    ]:
        confidence = create_confidence(size, precision, rng.choice([0, 2, 50]))
        plan = create_audit_plan(confidence, precision)
        largest_cut, ranks = plan.cuts[-1], np.arange(plan.cuts[-1])
        assert 0 < plan.check_count < largest_cut <= size
        assert (np.diff(plan.cuts) > 0).all()
        # The extremes put as many and as few draws as possible in the first cut.
        for order in (ranks, ranks[::-1], rng.permutation(ranks)):
            sample, pending = order[: plan.check_count], order[plan.check_count :]
            for labelled in (pending[:0], pending[: len(pending) // 20]):
                assert run_audit(plan.cuts, sample, [], precision, labelled)[0] == largest_cut


@pytest.mark.parametrize("precision", PRECISIONS)
def test_plan_checks_every_image_only_if_no_smaller_sample_can_pass(precision):
    for size in range(1, 24):
        plan = create_audit_plan(np.ones(size), precision)
        can_pass = any(run_audit([size], range(count), [], precision)[0] for count in range(size))
        assert (plan.check_count < plan.cuts[-1]) == can_pass
        cut, _ = run_audit(plan.cuts, range(plan.check_count), [], precision)
        assert cut == (plan.cuts[-1] if can_pass else size)


def test_single_cut_passes_exactly_at_five_percent():
    for check_count in range(1, 300):
        error_count = int(0.02 * (300 - check_count) + 1e-9) + 1
        expected = 20 * comb(300 - error_count, check_count) <= comb(300, check_count)
        assert run_audit([300], range(check_count), [], 0.98)[0] == 300 * expected


def test_testing_stops_at_first_failed_cut():
    sample, errors = np.arange(0, 10_000, 10), np.arange(0, 100, 10)
    assert run_audit([10_000], sample, errors, 0.95)[0] == 10_000
    assert run_audit([2000, 10_000], sample, errors, 0.95)[0] == 0


def test_errors_after_a_cut_do_not_affect_it():
    sample = np.arange(0, 10_000, 10)
    assert run_audit([2000, 5000, 10_000], sample, range(5000, 10_000), 0.95) == (5000, False)


def test_manual_labels_reduce_tolerated_errors():
    arguments = [2000, 10_000], np.arange(0, 10_000, 10), range(2000, 10_000), 0.95
    assert run_audit(*arguments, labelled_ranks=range(50))[0] == 2000
    assert run_audit(*arguments, labelled_ranks=range(1900))[0] == 0


def test_miss_probability_is_at_most_five_percent_over_all_samples():
    samples = list(combinations(range(14), 10))
    rng = np.random.default_rng(0)
    miss_rates = []
    for error_count in (2, 3, 3, 4, 4, 5):
        errors = rng.choice(14, error_count, replace=False)
        misses = [run_audit([10, 12, 14], sample, errors, 0.5)[1] for sample in samples]
        miss_rates.append(np.mean(misses))
    assert 0 < max(miss_rates) <= 0.05


@pytest.mark.parametrize("error_rate", [0.04, 0.045, 0.051, 0.055, 0.08])
@pytest.mark.parametrize("steepness", [0, 2])
def test_guarantee_holds_for_miscalibrated_confidence(error_rate, steepness):
    rng = np.random.default_rng(0)
    plan = create_audit_plan(create_confidence(4000, 0.95, steepness), 0.95)
    errors = np.arange(0, plan.cuts[-1], 1 / error_rate).astype(int)
    samples = (rng.choice(plan.cuts[-1], plan.check_count, replace=False) for _ in range(1000))
    assert sum(run_audit(plan.cuts, sample, errors, 0.95)[1] for sample in samples) <= 50


@pytest.mark.parametrize(("steepness", "minimum_fraction"), [(0, 0.95), (2, 0.85), (8, 0.4)])
def test_calibrated_confidence_gives_high_acceptance(steepness, minimum_fraction):
    rng, confidence = np.random.default_rng(0), create_confidence(20_000, 0.95, steepness)
    plan = create_audit_plan(confidence, 0.95)
    cuts = []
    for _ in range(50):
        errors = np.flatnonzero((rng.random(20_000) > confidence)[: plan.cuts[-1]])
        sample = rng.choice(plan.cuts[-1], plan.check_count, replace=False)
        cuts.append(run_audit(plan.cuts, sample, errors, 0.95)[0])
    assert np.mean(cuts) > minimum_fraction * 20_000
