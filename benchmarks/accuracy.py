"""Accuracy beside scikit-activeml at equal label counts, and the calibration of our confidence.

python -m benchmarks.accuracy [--datasets NAME ...] [--plot]

A first run on all datasets takes about an hour; features and baseline selections are then cached.
"""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from tqdm import tqdm

from benchmarks.baselines import BASELINES
from benchmarks.datasets import HARD_DATASETS
from benchmarks.selection_trial import (
    BUDGETS,
    HELD_OUT_DATASETS,
    SEEDS,
    TUNING_DATASETS,
    SelectionTrial,
)
from benchmarks.tables import print_table

Method = tuple[str, str]  # (strategy, classifier)
DEFAULT_METHOD = ("llr-adaptive", "laprls")
STRATEGIES = ("random", *BASELINES, "llr-adaptive")
CLASSIFIER_TITLES = {"logistic": "logistic regression", "laprls": "our LapRLS"}
METHODS = [(strategy, classifier) for classifier in CLASSIFIER_TITLES for strategy in STRATEGIES]
DATASET_GROUPS = {
    "Standard sets": TUNING_DATASETS + HELD_OUT_DATASETS,
    "Tuning sets": TUNING_DATASETS,
    "Held-out sets": HELD_OUT_DATASETS,
    "Hard sets": HARD_DATASETS,
}
ALL_DATASETS = TUNING_DATASETS + HELD_OUT_DATASETS + HARD_DATASETS
MIN_CALIBRATION_BUDGET = 100
PLOT_FILE = Path(__file__).parents[1] / "resources" / "accuracy.png"


class MetricTable:
    """One metric in percent, by method, dataset, budget and seed."""

    def __init__(self) -> None:
        self._values: dict[tuple[Method, str], dict[int, list[float]]] = defaultdict(dict)

    def add_value(self, method: Method, dataset: str, budget: int, fraction: float) -> None:
        self._values[method, dataset].setdefault(budget, []).append(100 * float(fraction))

    def get_budgets(self, datasets: Sequence[str]) -> list[int]:
        """Return the budgets that at least one of `datasets` has."""
        return [budget for budget in BUDGETS if self.filter_datasets(datasets, budget)]

    def filter_datasets(self, datasets: Sequence[str], budget: int) -> list[str]:
        return [name for name in datasets if budget in self._values[DEFAULT_METHOD, name]]

    def compute_seed_means(
        self, method: Method, datasets: Sequence[str], budget: int
    ) -> np.ndarray:
        """Return, for each seed, the mean over those of `datasets` that have `budget`."""
        names = self.filter_datasets(datasets, budget)
        return np.mean([self._values[method, name][budget] for name in names], axis=0)

    def compute_mean(self, method: Method, datasets: Sequence[str], budget: int) -> float:
        return float(self.compute_seed_means(method, datasets, budget).mean())

    def compute_overall_mean(self, method: Method, datasets: Sequence[str]) -> float:
        """Return the mean over `datasets` of each dataset's mean over its budgets."""
        means = [np.mean(list(self._values[method, name].values())) for name in datasets]
        return float(np.mean(means))

    def find_best_baseline(self, classifier: str, datasets: Sequence[str], budget: int) -> Method:
        methods = [(baseline, classifier) for baseline in BASELINES]
        return max(methods, key=lambda method: self.compute_mean(method, datasets, budget))


def compute_calibration_error(
    confidence: np.ndarray, correct_mask: np.ndarray, bin_count: int = 15
) -> float:
    bins = np.minimum((confidence * bin_count).astype(int), bin_count - 1)
    return np.abs(np.bincount(bins, confidence - correct_mask)).sum() / len(correct_mask)


def measure_methods(datasets: Sequence[str]) -> tuple[MetricTable, MetricTable, MetricTable]:
    """Return accuracy, macro-averaged recall and calibration error on the unselected rows."""
    accuracy, recall, calibration = MetricTable(), MetricTable(), MetricTable()
    for seed, dataset in tqdm(list(product(SEEDS, datasets))):
        trial = SelectionTrial(dataset, seed)
        for method in METHODS:
            selected_rows = trial.select_rows(*method)
            for budget, label_count in trial.label_counts.items():
                training_rows = selected_rows[:label_count]
                test_rows = np.setdiff1d(trial.space.rows, training_rows)
                probabilities = trial.predict_probabilities(method[1], training_rows, test_rows)
                training_classes = np.unique(trial.true_class_ids[training_rows])
                expected = trial.true_class_ids[test_rows]
                correct_mask = training_classes[probabilities.argmax(axis=1)] == expected
                accuracy.add_value(method, dataset, budget, correct_mask.mean())
                class_recalls = [
                    correct_mask[expected == class_id].mean() for class_id in np.unique(expected)
                ]
                recall.add_value(method, dataset, budget, np.mean(class_recalls))
                if budget >= MIN_CALIBRATION_BUDGET:
                    error = compute_calibration_error(probabilities.max(axis=1), correct_mask)
                    calibration.add_value(method, dataset, budget, error)
    return accuracy, recall, calibration


def print_methods(
    title: str, datasets: Sequence[str], accuracy: MetricTable, recall: MetricTable
) -> None:
    budgets = accuracy.get_budgets(datasets)
    rows = [
        [
            " + ".join(method),
            *(accuracy.compute_mean(method, datasets, budget) for budget in budgets),
            accuracy.compute_overall_mean(method, datasets),
            recall.compute_overall_mean(method, datasets),
        ]
        for method in METHODS
    ]
    print_table(["Selection + classifier", *budgets, "Mean", "Mean recall"], rows, title)


def print_leads(title: str, datasets: Sequence[str], accuracy: MetricTable) -> None:
    """Compare the defaults with the baseline that is best at each budget, for both classifiers."""
    rows = []
    for budget in accuracy.get_budgets(datasets):
        default_means = accuracy.compute_seed_means(DEFAULT_METHOD, datasets, budget)
        row = [budget, len(accuracy.filter_datasets(datasets, budget)), default_means.mean()]
        for classifier in CLASSIFIER_TITLES:
            method = accuracy.find_best_baseline(classifier, datasets, budget)
            baseline_means = accuracy.compute_seed_means(method, datasets, budget)
            leads = default_means - baseline_means
            row.append(f"{baseline_means.mean():.1f} ({method[0]})")
            row.append(f"{leads.mean():+.1f} ({leads.min():+.1f} to {leads.max():+.1f})")
        rows.append(row)
    header = ["Labels", "Sets", "Defaults"]
    for classifier_title in CLASSIFIER_TITLES.values():
        header += [f"Best baseline + {classifier_title}", "Lead (range over seeds)"]
    print_table(header, rows, f"{title}, at equal label counts")


def print_strategies(datasets: Sequence[str], accuracy: MetricTable) -> None:
    rows = [
        [
            name,
            *(
                accuracy.compute_overall_mean((strategy, "laprls"), [name])
                for strategy in STRATEGIES
            ),
        ]
        for name in datasets
    ]
    print_table(["Set", *STRATEGIES], rows, "Selection alone, with LapRLS")


def print_calibration(datasets: Sequence[str], calibration: MetricTable) -> None:
    budgets = calibration.get_budgets(datasets)
    rows = [
        [
            name,
            *(
                calibration.compute_mean(DEFAULT_METHOD, [name], budget)
                if budget in calibration.get_budgets([name])
                else ""
                for budget in budgets
            ),
            calibration.compute_overall_mean(("random", "laprls"), [name]),
        ]
        for name in calibration.filter_datasets(datasets, MIN_CALIBRATION_BUDGET)
    ]
    print_table(["Set", *budgets, "Random labels"], rows, "Calibration error, in points")


def plot_hard_datasets(accuracy: MetricTable) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    for axes, dataset in zip(figure.subplots(1, 2), HARD_DATASETS, strict=True):
        budgets = accuracy.get_budgets([dataset])
        curves = [("LLR Labeler", [DEFAULT_METHOD] * len(budgets), "#0050A0", "o-")]
        for classifier, color in (("laprls", "#009E73"), ("logistic", "#D55E00")):
            methods = [
                accuracy.find_best_baseline(classifier, [dataset], budget) for budget in budgets
            ]
            title = f"Best of scikit-activeml + {CLASSIFIER_TITLES[classifier]}"
            curves.append((title, methods, color, "s--"))
        methods = [("random", "logistic")] * len(budgets)
        curves.append(("Random + logistic regression", methods, "#777777", ".:"))
        for title, methods, color, line_style in curves:
            means = [
                accuracy.compute_mean(method, [dataset], budget)
                for method, budget in zip(methods, budgets, strict=True)
            ]
            axes.plot(budgets, means, line_style, color=color, label=title)
        axes.set(xscale="log", xlabel="Labels", title=dataset)
        axes.set_xticks(budgets, map(str, budgets))
        axes.minorticks_off()
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("Accuracy on unselected images (%)")
    handles, titles = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, titles, frameon=False, loc="outside lower center", ncols=2)
    figure.savefig(PLOT_FILE, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", nargs="+", choices=ALL_DATASETS, default=ALL_DATASETS)
    parser.add_argument("--plot", action="store_true", help="write resources/accuracy.png")
    options = parser.parse_args()
    if options.plot and not set(HARD_DATASETS) <= set(options.datasets):
        parser.error(f"--plot needs the datasets {' and '.join(HARD_DATASETS)}")
    # scikit-learn takes few labels over many classes for a regression target.
    warnings.filterwarnings("ignore", "The number of unique classes")
    accuracy, recall, calibration = measure_methods(options.datasets)
    for title, datasets in DATASET_GROUPS.items():
        if set(datasets) <= set(options.datasets):
            print_methods(title, datasets, accuracy, recall)
            print_leads(title, datasets, accuracy)
    for dataset in options.datasets:
        print_leads(dataset, [dataset], accuracy)
    print_strategies(options.datasets, accuracy)
    if calibration.get_budgets(options.datasets):
        print_calibration(options.datasets, calibration)
    if options.plot:
        plot_hard_datasets(accuracy)


if __name__ == "__main__":
    main()
