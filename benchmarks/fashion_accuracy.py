"""The defaults on all 70,000 Fashion-MNIST images, as pixels. About five minutes.

The baseline is margin sampling with logistic regression, which also scores every image.
"""

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from benchmarks.baselines import BATCH_SIZE, NormalizedFeatures
from benchmarks.datasets import load_fashion_mnist
from benchmarks.rare_classes import measure_discovery
from benchmarks.tables import print_table
from llr_labeler.learning.classifiers import DEFAULT_CLASSIFIER
from llr_labeler.learning.evaluation.replay import compute_unselected_accuracy, replay_strategy
from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.strategies import DEFAULT_STRATEGY

BUDGETS = (100, 500, 2000)
SEEDS = (0, 1)


def evaluate_defaults(features: np.ndarray, class_ids: np.ndarray, seed: int) -> list[float]:
    space = FeatureSpace(features, np.arange(len(class_ids)), seed)
    rows = replay_strategy(space, class_ids, DEFAULT_STRATEGY, BUDGETS[-1], BATCH_SIZE)
    return [
        compute_unselected_accuracy(space, class_ids, rows[:budget], DEFAULT_CLASSIFIER)
        for budget in BUDGETS
    ]


def evaluate_margin_sampling(
    features: NormalizedFeatures, class_ids: np.ndarray, C: float, seed: int
) -> list[float]:
    """Reimplemented: scikit-activeml takes longer to validate 70,000 rows than to select."""
    rows = np.random.default_rng(seed).choice(len(class_ids), BATCH_SIZE, replace=False)
    accuracies = []
    while len(rows) <= BUDGETS[-1]:
        with threadpool_limits(1):  # NumPy's and SciPy's thread pools would oversubscribe the cores
            predictor = features.fit_logistic(rows, class_ids[rows], C)
        probabilities = predictor(features.points)
        if len(rows) in BUDGETS:
            correct_mask = np.unique(class_ids[rows])[probabilities.argmax(axis=1)] == class_ids
            accuracies.append(np.delete(correct_mask, rows).mean())
        probabilities.sort(axis=1)
        margins = probabilities[:, -1] - probabilities[:, -2]
        margins[rows] = np.inf
        rows = np.append(rows, np.argsort(margins)[:BATCH_SIZE])
    return accuracies


def main() -> None:
    images, class_ids = load_fashion_mnist()
    features = images.reshape(len(images), -1) / np.float32(255)
    normalized_features = NormalizedFeatures(features, 0)
    accuracies = {"Defaults": [evaluate_defaults(features, class_ids, seed) for seed in SEEDS]}
    for C in (10, 100):
        accuracies[f"Margin + logistic, C = {C}"] = [
            evaluate_margin_sampling(normalized_features, class_ids, C, seed) for seed in SEEDS
        ]
    rows = [[title, *(100 * np.mean(trials, axis=0))] for title, trials in accuracies.items()]
    print_table(["Labels", *BUDGETS], rows)

    label_counts = [
        measure_discovery(features, class_ids, class_id, 0.002, 0)
        for class_id in tqdm(np.unique(class_ids))
    ]
    print("Labels until a class of 0.2% occurs, by class:", [count for count, _ in label_counts])
    print("Median: {:g}, and {:g} at random".format(*np.median(label_counts, axis=0)))


if __name__ == "__main__":
    main()
