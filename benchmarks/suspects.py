"""Flipped labels among the top-ranked suspects: ours, and cleanlab's with logistic regression."""

import warnings

import numpy as np
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from benchmarks.datasets import DATASETS, load_features
from benchmarks.tables import print_table
from llr_labeler.learning.analysis.suspects import find_suspects
from llr_labeler.learning.feature_space import FeatureSpace

LABEL_COUNT, FLIPPED_COUNT, TOP_COUNT = 500, 25, 25
SEED_COUNT = 5


def run_trial(space: FeatureSpace, true_class_ids: np.ndarray, seed: int) -> list[int]:
    """Return the flipped labels in the top of the three rankings, then the length of ours."""
    rng = np.random.default_rng(seed)
    rows = rng.choice(len(true_class_ids), LABEL_COUNT, replace=False)
    classes, class_ids = np.unique(true_class_ids[rows], return_inverse=True)
    flipped_indices = rng.choice(LABEL_COUNT, FLIPPED_COUNT, replace=False)
    offsets = rng.integers(1, len(classes), FLIPPED_COUNT)
    class_ids[flipped_indices] = (class_ids[flipped_indices] + offsets) % len(classes)
    class_ids = np.unique(class_ids, return_inverse=True)[1]

    with warnings.catch_warnings(action="ignore"):  # A class may have fewer labels than folds.
        model = LogisticRegression(max_iter=300)
        probabilities = cross_val_predict(
            model, space.features[rows], class_ids, method="predict_proba"
        )
        issue_indices = find_label_issues(
            class_ids, probabilities, return_indices_ranked_by="self_confidence", n_jobs=1
        )
    suspect_indices = find_suspects(space, rows, class_ids)[0]
    quality_order = get_label_quality_scores(class_ids, probabilities).argsort()
    hit_counts = [
        int(np.isin(ranking[:TOP_COUNT], flipped_indices).sum())
        for ranking in (suspect_indices, issue_indices, quality_order)
    ]
    return [*hit_counts, len(suspect_indices)]


def main() -> None:
    means = {}
    for name in DATASETS:
        features, class_ids = load_features(name)
        if len(class_ids) >= LABEL_COUNT:
            space = FeatureSpace(features, np.arange(len(class_ids)))
            trials = [run_trial(space, class_ids, seed) for seed in range(SEED_COUNT)]
            means[name] = np.mean(trials, axis=0)
    means["Mean"] = np.mean(list(means.values()), axis=0)
    print_table(
        ["Set", "Ours", "cleanlab's issues", "cleanlab's scores", "Suspects that we list"],
        [[name, *counts] for name, counts in means.items()],
    )


if __name__ == "__main__":
    main()
