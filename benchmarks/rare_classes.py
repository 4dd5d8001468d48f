"""Labels until the first image of a class that is reduced to 1% of its dataset. About a minute."""

from itertools import product

import numpy as np
from scipy.stats import nhypergeom
from tqdm import tqdm

from benchmarks.baselines import BATCH_SIZE
from benchmarks.datasets import load_features
from benchmarks.selection_trial import HELD_OUT_DATASETS, SEEDS, TUNING_DATASETS
from benchmarks.tables import print_table
from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.strategies import DEFAULT_STRATEGY, SelectionContext, create_strategy


def measure_discovery(
    features: np.ndarray, class_ids: np.ndarray, rare_class_id: int, fraction: float, seed: int
) -> tuple[int, float]:
    """Subsample class `rare_class_id` to `fraction` of the rows, and count labels until it occurs.

    Returns the default strategy's count, and the exact median for random selection.
    """
    rng = np.random.default_rng([seed, rare_class_id])
    common_rows = np.flatnonzero(class_ids != rare_class_id)
    rare_count = round(len(common_rows) * fraction / (1 - fraction))
    rare_rows = rng.choice(np.flatnonzero(class_ids == rare_class_id), rare_count, replace=False)
    rows = rng.permutation(np.concatenate([common_rows, rare_rows]))
    space = FeatureSpace(features[rows], np.arange(len(rows)), seed)
    random_median = nhypergeom(len(rows), len(common_rows), 1).median() + 1
    return count_labels_until_class(space, class_ids[rows], rare_class_id), random_median


def count_labels_until_class(space: FeatureSpace, class_ids: np.ndarray, class_id: int) -> int:
    strategy = create_strategy(DEFAULT_STRATEGY, space)
    rows, candidate_mask = np.zeros(0, int), np.ones(len(class_ids), bool)
    while class_id not in class_ids[rows]:
        context = SelectionContext(rows, class_ids[rows], rows[:0], candidate_mask)
        batch = strategy.select_rows(BATCH_SIZE, context)
        rows = np.append(rows, batch)
        candidate_mask[batch] = False
    return int(np.argmax(class_ids[rows] == class_id)) + 1


def main() -> None:
    label_counts: dict[str, list[tuple[int, float]]] = {}
    for name in TUNING_DATASETS + HELD_OUT_DATASETS:
        features, class_ids = load_features(name)
        classes = np.unique(class_ids)
        if len(classes) <= 20 and len(class_ids) >= 1000:
            label_counts[name] = [
                measure_discovery(features, class_ids, class_id, 0.01, seed)
                for seed, class_id in tqdm(list(product(SEEDS, classes)), name)
            ]
    groups = {
        **{name: (name,) for name in label_counts},
        "Tuning sets": TUNING_DATASETS,
        "Held-out sets": HELD_OUT_DATASETS,
        "All sets": tuple(label_counts),
    }
    rows = []
    for title, names in groups.items():
        trials = [trial for name in names for trial in label_counts.get(name, [])]
        rows.append([title, *(f"{median:g}" for median in np.median(trials, axis=0))])
    medians = [np.median(trials, axis=0) for trials in label_counts.values()]
    rows.append(["Mean of the sets' medians", *np.mean(medians, axis=0)])
    print_table(["Sets", DEFAULT_STRATEGY, "random"], rows)


if __name__ == "__main__":
    main()
