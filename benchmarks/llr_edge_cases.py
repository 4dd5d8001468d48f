"""`llr` beside random selection on inputs where the paper's algorithm as printed fails.

These are disconnected neighbour graphs, one-dimensional manifolds and duplicate images.
"""

from collections.abc import Iterator

import numpy as np

from benchmarks.datasets import load_features, load_pixels
from benchmarks.paper import compute_svm_accuracy
from benchmarks.tables import print_table
from llr_labeler.learning.evaluation.replay import replay_strategy
from llr_labeler.learning.feature_space import FeatureSpace

BUDGETS = (20, 50, 100)
SEED_COUNT = 5


def iterate_cases(rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield (title, features, class ids)."""

    def sample_rows(
        features: np.ndarray, class_ids: np.ndarray, row_count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        rows = rng.permutation(len(class_ids))[:row_count]
        return features[rows], class_ids[rows]

    yield "coil20, pixels", *sample_rows(*load_pixels("coil20"), 1300)
    yield "corel1k, dinov2", *sample_rows(*load_features("corel1k", "dinov2"), 900)
    yield "trashnet, dinov2", *sample_rows(*load_features("trashnet", "dinov2"), 1000)
    originals = sample_rows(*load_pixels("usps"), 400)
    features, class_ids = (np.repeat(array, 5, axis=0) for array in originals)
    yield "usps, every image five times", *sample_rows(features, class_ids, 2000)
    features = features + rng.normal(0, 5 / 255, features.shape)
    yield "the same, with noise of 5 grey levels", *sample_rows(features, class_ids, 2000)


def main() -> None:
    accuracies: dict[str, list[list[list[float]]]] = {}  # by case, seed, budget and strategy
    for seed in range(SEED_COUNT):
        for title, features, class_ids in iterate_cases(np.random.default_rng(seed)):
            space = FeatureSpace(features, np.arange(len(class_ids)), seed)
            selections = [
                replay_strategy(space, class_ids, strategy, BUDGETS[-1])
                for strategy in ("llr", "random")
            ]
            accuracies.setdefault(title, []).append(
                [
                    [compute_svm_accuracy(space, class_ids, rows[:budget]) for rows in selections]
                    for budget in BUDGETS
                ]
            )
    table_rows = [
        [title, *("{:.1f} / {:.1f}".format(*pair) for pair in 100 * np.mean(trials, axis=0))]
        for title, trials in accuracies.items()
    ]
    print_table(["llr / random", *(f"{budget} labels" for budget in BUDGETS)], table_rows)


if __name__ == "__main__":
    main()
