"""Labelling simulated against known classes, to compare strategies and classifiers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from llr_labeler.arrays import Floats, Ints
from llr_labeler.errors import LabelerError
from llr_labeler.learning.classifiers.fitted_model import FittedModel
from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.strategies import SelectionContext, StrategyOptions, create_strategy
from llr_labeler.learning.validation import validate_integer
from llr_labeler.progress import ProgressCallback, ignore_progress

# A repeat uses this fraction of the images, and at most this many unless the budget needs more.
SUBSET_FRACTION = 0.9
MAX_SUBSET_SIZE = 2000


@dataclass(frozen=True)
class Curve:
    """Accuracy (0..1) on unselected images at each budget, over the repeats."""

    strategy: str
    classifier: str
    budgets: list[int]
    mean: list[float]
    spread: list[float]  # standard deviation


def replay_strategy(
    space: FeatureSpace,
    true_class_ids: Ints,
    strategy: str,
    budget: int,
    batch_size: int = 10,
    options: StrategyOptions | None = None,
    progress: ProgressCallback = ignore_progress,
) -> list[int]:
    """Select `budget` of `space.rows`, labelling each batch from `true_class_ids` in turn."""
    validate_integer("batch_size", batch_size, 1)
    budget = min(budget, len(space.rows))
    selector = create_strategy(strategy, space, options)
    candidate_mask = np.zeros(len(space.features), bool)
    candidate_mask[space.rows] = True
    selection: list[int] = []
    for selected_count in range(0, budget, batch_size):
        progress(f"Replaying {strategy}", selected_count, budget)
        rows = np.array(selection, np.intp)
        context = SelectionContext(rows, true_class_ids[rows], rows[:0], candidate_mask.copy())
        selection += selector.select_rows(min(batch_size, budget - selected_count), context)
        candidate_mask[selection] = False
    return selection


def compute_unselected_accuracy(
    space: FeatureSpace, true_class_ids: Ints, selected_rows: Sequence[int], classifier: str
) -> float:
    training_rows = np.array(selected_rows, np.intp)
    model = FittedModel(classifier, space, training_rows, true_class_ids[training_rows])
    test_rows = np.setdiff1d(space.rows, training_rows)
    predictions = model.classes[model.score_rows(test_rows).argmax(axis=1)]
    return float(np.mean(predictions == true_class_ids[test_rows]))


def compute_learning_curves(
    features: Floats,
    rows: Ints,
    true_class_ids: Ints,
    strategies: Sequence[str],
    classifiers: Sequence[str],
    budgets: Sequence[int],
    repeats: int,
    seed: int,
    batch_size: int = 10,
    options: StrategyOptions | None = None,
    progress: ProgressCallback = ignore_progress,
) -> list[Curve]:
    """Return a curve per strategy and classifier. Budgets that leave no test image are dropped.

    Each repeat has its own shuffled subset of `rows`, which all the strategies share.
    """
    validate_integer("repeats", repeats, 1)
    budgets = sorted({validate_integer("budget", budget, 1) for budget in budgets})
    max_size = max(MAX_SUBSET_SIZE, 2 * max(budgets, default=0))
    subset_size = min(round(SUBSET_FRACTION * len(rows)), max_size)
    budgets = [budget for budget in budgets if budget < subset_size]
    if not budgets:
        raise LabelerError(f"{len(rows)} images with reference labels are too few for the budget.")
    accuracy = np.empty((len(strategies), len(classifiers), repeats, len(budgets)))
    # A run has one progress step per selected row, and as many again for scoring.
    steps_per_run, step_offset = 2 * budgets[-1], 0
    total_steps = repeats * len(strategies) * steps_per_run

    def report_progress(stage: str, step: int, step_count: int) -> None:
        progress("Comparing strategies", step_offset + step, total_steps)

    for repeat in range(repeats):
        rng = np.random.default_rng([seed, repeat])
        subset = rng.choice(rows, subset_size, replace=False)
        space_seed, class_ids = int(rng.integers(2**31)), true_class_ids[subset]
        space = FeatureSpace(np.asarray(features[subset]), np.arange(subset_size), space_seed)
        for strategy_index, strategy in enumerate(strategies):
            selection = replay_strategy(
                space, class_ids, strategy, budgets[-1], batch_size, options, report_progress
            )
            for (budget_index, budget), (classifier_index, classifier) in product(
                enumerate(budgets), enumerate(classifiers)
            ):
                report_progress("", budgets[-1] + budget, steps_per_run)
                accuracy[strategy_index, classifier_index, repeat, budget_index] = (
                    compute_unselected_accuracy(space, class_ids, selection[:budget], classifier)
                )
            step_offset += steps_per_run
    means = accuracy.mean(axis=2).reshape(-1, len(budgets)).tolist()
    deviations = accuracy.std(axis=2, ddof=min(1, repeats - 1)).reshape(-1, len(budgets)).tolist()
    return [
        Curve(strategy, classifier, budgets, means[index], deviations[index])
        for index, (strategy, classifier) in enumerate(product(strategies, classifiers))
    ]


def compute_labels_saved(curve: Curve, baseline: Curve) -> float | None:
    """Return the fraction of labels saved in reaching `baseline`'s last accuracy, or None."""
    label_count = _interpolate_budget(curve, baseline.mean[-1])
    baseline_count = _interpolate_budget(baseline, baseline.mean[-1])
    if label_count is None or baseline_count is None:
        return None
    return 1 - label_count / baseline_count


def _interpolate_budget(curve: Curve, target_accuracy: float) -> float | None:
    for index, accuracy in enumerate(curve.mean):
        if accuracy >= target_accuracy:
            segment = slice(max(index - 1, 0), index + 1)
            return float(np.interp(target_accuracy, curve.mean[segment], curve.budgets[segment]))
    return None
