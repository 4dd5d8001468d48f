"""Tables 3, 4 and 5 and Figure 9 of Zhang et al. (2011), beside the published values."""

from collections.abc import Callable, Iterator
from functools import partial

import click
import numpy as np

from benchmarks.datasets import load_features, load_pixels
from benchmarks.tables import print_table
from llr_labeler.learning.evaluation.replay import compute_unselected_accuracy, replay_strategy
from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.strategies import StrategyOptions
from llr_labeler.learning.strategies.svm_active import fit_one_versus_all

# The paper's five, then the two that it does not tabulate.
STRATEGIES = ("random", "svm-active", "aod", "ted", "llr", "llr-convex", "geodesic")
# Table number: (dataset, images per class in a subset, budgets).
TABLES = {
    "3": ("yale32", 10, range(5, 51, 5)),
    "4": ("usps", 100, range(10, 101, 10)),
    "5": ("corel1k", 90, range(40, 401, 40)),
}
# The paper's Table 5 uses a 40-class dataset, so only its ranking is comparable.
PUBLISHED_MEANS = {
    ("3", "SVM"): (41.8, 40.0, 35.1, 46.6, 50.9),
    ("3", "LapRLS"): (34.7, 32.6, 30.5, 39.4, 44.8),
    ("4", "SVM"): (59.4, 60.8, 50.0, 63.6, 67.5),
    ("4", "LapRLS"): (51.0, 52.2, 43.3, 56.0, 60.1),
    ("5", "SVM"): (40.4, 41.2, 33.7, 41.0, 46.2),
    ("5", "LapRLS"): (38.1, 38.8, 29.5, 37.9, 42.9),
}


def iterate_subsets(
    dataset: str, class_size: int, subset_count: int
) -> Iterator[tuple[FeatureSpace, np.ndarray]]:
    """Yield shuffled subsets with `class_size` images of each class, and their class ids."""
    is_color = dataset == "corel1k"
    features, class_ids = load_features(dataset, "color") if is_color else load_pixels(dataset)
    for seed in range(subset_count):
        rng = np.random.default_rng(seed)
        rows_by_class = [
            rng.permutation(np.flatnonzero(class_ids == class_id))[:class_size]
            for class_id in np.unique(class_ids)
        ]
        rows = rng.permutation(np.concatenate(rows_by_class))
        yield FeatureSpace(features[rows], np.arange(len(rows)), seed), class_ids[rows]


def compute_svm_accuracy(space: FeatureSpace, class_ids: np.ndarray, rows: list[int]) -> float:
    """Fit LIBSVM's linear one-versus-all SVM to the raw features of `rows`; test on all others."""
    test_rows, classes = np.setdiff1d(space.rows, rows), np.unique(class_ids[rows])
    if len(classes) == 1:
        return float(np.mean(class_ids[test_rows] == classes[0]))
    weights, intercepts = fit_one_versus_all(space.features[rows], class_ids[rows])
    scores = space.features[test_rows] @ weights + intercepts
    return float(np.mean(classes[scores.argmax(axis=1)] == class_ids[test_rows]))


ACCURACY_FUNCTIONS: dict[str, Callable[[FeatureSpace, np.ndarray, list[int]], float]] = {
    "SVM": compute_svm_accuracy,
    "LapRLS": partial(compute_unselected_accuracy, classifier="laprls"),
}


def reproduce_table(number: str, subset_count: int) -> None:
    dataset, class_size, budgets = TABLES[number]
    shape = (subset_count, len(budgets), len(STRATEGIES))
    accuracies = {classifier: np.empty(shape) for classifier in ACCURACY_FUNCTIONS}
    for index, (space, class_ids) in enumerate(iterate_subsets(dataset, class_size, subset_count)):
        for column, strategy in enumerate(STRATEGIES):
            selected_rows = replay_strategy(space, class_ids, strategy, budgets[-1], budgets.step)
            for classifier, compute_accuracy in ACCURACY_FUNCTIONS.items():
                accuracies[classifier][index, :, column] = [
                    100 * compute_accuracy(space, class_ids, selected_rows[:budget])
                    for budget in budgets
                ]
    for classifier, accuracy in accuracies.items():
        rows = [
            [budget, *map("{:.1f} ± {:.1f}".format, values.mean(axis=0), values.std(axis=0))]
            for budget, values in zip(budgets, accuracy.swapaxes(0, 1), strict=True)
        ]
        rows.append(["Mean", *accuracy.mean(axis=(0, 1))])
        rows.append(["Paper", *PUBLISHED_MEANS[number, classifier], "", ""])
        title = f"Table {number}: {dataset}, {classifier}, {subset_count} subsets"
        print_table(["k", *STRATEGIES], rows, title)


def reproduce_figure_9(subset_count: int) -> None:
    settings = {
        **{f"p = {p}": ("llr", StrategyOptions(n_neighbors=p)) for p in (3, 5, 10, 15, 20, 30)},
        **{
            f"mu = {mu:g}": ("llr", StrategyOptions(mu=mu)) for mu in (1e-4, 1e-3, 0.01, 0.1, 1, 10)
        },
        **{strategy: (strategy, StrategyOptions()) for strategy in ("ted", "random")},
    }
    accuracies: dict[str, list[float]] = {title: [] for title in settings}
    for space, class_ids in iterate_subsets("usps", 100, subset_count):
        for title, (strategy, options) in settings.items():
            selected_rows = replay_strategy(space, class_ids, strategy, 40, 40, options)
            accuracies[title].append(100 * compute_svm_accuracy(space, class_ids, selected_rows))
    print_table(
        ["Setting", "Accuracy"],
        [[title, np.mean(values)] for title, values in accuracies.items()],
        f"Figure 9: usps, SVM, 40 labels, {subset_count} subsets",
    )


@click.command(help=__doc__)
@click.argument("numbers", nargs=-1, type=click.Choice([*TABLES, "9"]))
@click.option("--subsets", "subset_count", type=click.IntRange(1), default=20, show_default=True)
def main(numbers: tuple[str, ...], subset_count: int) -> None:
    for number in numbers or (*TABLES, "9"):
        if number == "9":
            reproduce_figure_9(subset_count)
        else:
            reproduce_table(number, subset_count)


if __name__ == "__main__":
    main()
