"""The checks that count remain a uniform sample of the unlabelled images."""

import numpy as np
import pytest
from scipy.stats import binom, kstest, ttest_1samp

from tests.image_factory import compute_true_accuracy
from tests.statistics.datasets import SIGNIFICANCE_LEVEL, confirm_pages, get_wrong_class


def test_checks_are_uniform_by_path(noisy_dataset, tmp_path):
    paths, indices = noisy_dataset.paths, []
    for seed in range(10):
        with noisy_dataset.open_project(tmp_path / f"{seed}.llr", seed) as project:
            indices += map(paths.index, project.draw_checks(40))
    assert kstest((np.array(indices) + 0.5) / len(paths), "uniform").pvalue > SIGNIFICANCE_LEVEL


@pytest.mark.parametrize("selection", ["proposals", "pages"])
def test_selection_is_independent_of_check_answers(noisy_dataset, tmp_path, selection):
    """A model that learns the checks selects their neighbours, which biases the estimate."""
    selections = []
    for index, transform in enumerate([str, get_wrong_class]):
        with noisy_dataset.open_project(tmp_path / f"{index}.llr") as project:
            noisy_dataset.label_training_set(project)
            check_paths = project.draw_checks(60)
            project.label(
                {path: transform(noisy_dataset.ground_truth[path]) for path in check_paths}
            )
            if selection == "proposals":
                selections.append(project.propose(20))
            else:
                selections.append(confirm_pages(project, noisy_dataset, 1, correct_errors=False))
    assert selections[0] == selections[1]


def test_proposals_remove_exactly_the_checks_that_the_strategy_selects(noisy_dataset, tmp_path):
    with noisy_dataset.open_project(tmp_path / "without_checks.llr") as project:
        noisy_dataset.label_training_set(project)
        selection_order = project.propose(200, "random")
    with noisy_dataset.open_project(tmp_path / "with_checks.llr") as project:
        noisy_dataset.label_training_set(project)
        check_paths = project.draw_checks(60)
        noisy_dataset.label_with_truth(project, check_paths)
        proposals = project.propose(120, "random")
        assert proposals == [path for path in selection_order if path not in check_paths][:120]
        assert project.accuracy().n == 60
        noisy_dataset.label_with_truth(project, proposals)
        selected_paths = selection_order[: selection_order.index(proposals[-1])]
        assert project.accuracy().n == len(set(check_paths) - set(selected_paths)) < 60
        project.undo()
        assert project.accuracy().n == 60


@pytest.mark.parametrize("selection", ["proposals", "corrected_pages", "pages_with_exclusions"])
def test_estimate_is_unbiased_after_selection(noisy_dataset, tmp_path, selection):
    """Proposals remove hard images and pages remove easy ones; both shift the true accuracy."""
    seed_count, estimation_errors, miss_count = 8, [], 0
    check_counts, expected_check_counts = [], []
    for seed in range(seed_count):
        with noisy_dataset.open_project(tmp_path / f"{seed}.llr", seed) as project:
            noisy_dataset.label_training_set(project)
            noisy_dataset.label_with_truth(project, project.draw_checks(90))
            initial_size = len(project.predict())
            if selection == "proposals":
                noisy_dataset.label_with_truth(project, project.propose(100))
            else:
                confirm_pages(project, noisy_dataset, 6, selection == "corrected_pages")
            accuracy = project.accuracy()
            true_accuracy = compute_true_accuracy(project, noisy_dataset.ground_truth)
            expected_check_counts.append(90 * len(project.predict()) / initial_size)
        check_counts.append(accuracy.n)
        estimation_errors.append(accuracy.value - true_accuracy)
        miss_count += not accuracy.low <= true_accuracy <= accuracy.high
    assert miss_count <= binom.isf(SIGNIFICANCE_LEVEL, seed_count, 0.05)
    assert ttest_1samp(estimation_errors, 0).pvalue > SIGNIFICANCE_LEVEL
    assert np.mean(check_counts) == pytest.approx(np.mean(expected_check_counts), abs=8)
