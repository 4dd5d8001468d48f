"""The score by which feature extractors are compared."""

from collections.abc import Callable, Sequence

import numpy as np


def evaluate_random_labels(
    predict_classes: Callable[[np.ndarray, np.ndarray], np.ndarray],
    class_ids: np.ndarray,
    budgets: Sequence[int],
    split_count: int,
) -> float:
    """Return the mean accuracy in percent over `budgets` and `split_count` random splits.

    `predict_classes(training_rows, test_rows)` returns a class id for each test row.
    """
    accuracies = []
    for split in range(split_count):
        rows = np.random.default_rng(split).permutation(len(class_ids))
        for budget in budgets:
            predicted = predict_classes(rows[:budget], rows[budget:])
            accuracies.append(np.mean(predicted == class_ids[rows[budget:]]))
    return 100 * float(np.mean(accuracies))
