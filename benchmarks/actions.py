"""Key presses and clicks to label every image: proposals first, then confirmation pages.

python -m benchmarks.actions [MAX_IMAGE_COUNT] [--datasets NAME ...]
"""

import argparse
import os
from collections import Counter, defaultdict

import numpy as np

from benchmarks.datasets import (
    DATASETS,
    HARD_DATASETS,
    PHOTO_DATASETS,
    load_features,
    load_labels,
    sample_dataset,
)
from benchmarks.simulated_project import SimulatedProject, simulate_project
from benchmarks.tables import print_table
from llr_labeler.services.confirmation import ConfirmationPage

PAGE_SIZE = 40
INITIAL_LABEL_COUNT = 20  # plus one for each class
SEED = 0
METRICS = ("proposals", "pages", "corrections", "typing", "actions", "without hover", "errors left")


class SimulatedUser:
    """Labels from the ground truth, overlooks `miss_rate` of a page's errors, and counts actions.

    It corrects a thumbnail by hovering over it and pressing the class key. For a class without a
    key it clicks the thumbnail to reject it, and types the name only if the class has no label
    yet, if that takes fewer keys than the page has errors of that class, or if the image has been
    rejected twice.
    """

    def __init__(self, simulation: SimulatedProject, miss_rate: float) -> None:
        self.simulation = simulation
        self.services = simulation.project.services
        self.miss_rate = miss_rate
        self.rng = np.random.default_rng(simulation.seed)
        self.action_counts: Counter[str] = Counter()
        self.rejection_counts: Counter[int] = Counter()
        # Without hovering, each error takes a click, and each class one more key press.
        self.actions_saved_by_hover = 0

    def paste_classes(self) -> None:
        self.simulation.project.add_classes(sorted(set(self.simulation.ground_truth.values())))
        classes = self.services.snapshot.classes.values()
        self.classes = {label_class.name: label_class for label_class in classes}
        self.action_counts["proposals"] += 3  # the button, paste and OK

    def count_key_presses(self, class_name: str) -> int:
        """Return 1 for a class with a key; else the length of its unique prefix, plus Enter."""
        if self.classes[class_name].key:
            return 1
        common_length = max(
            len(os.path.commonprefix([class_name, other_name]))  # noqa: RUF071
            for other_name in self.classes
            if other_name != class_name
        )
        return min(common_length + 1, len(class_name)) + 1

    def label_proposals(self) -> None:
        label_count = INITIAL_LABEL_COUNT + len(self.classes)
        self._count_label_keys(self.simulation.label_from_queue(label_count))

    def label_remaining_images(self) -> None:
        """Pages never show a pending check, so those are answered on the Label page."""
        paths = self.simulation.get_paths(np.flatnonzero(self.services.snapshot.unlabelled_mask))
        self.simulation.label_with_truth(paths)
        self._count_label_keys(paths)

    def correct_page(self, page: ConfirmationPage) -> list[int]:
        """Relabel or reject each error that is noticed on `page`; return the rejected rows."""
        predicted_class = self.simulation.get_class_name(page.class_id)
        error_rows_by_class = defaultdict(list)
        for row in page.rows.tolist():
            class_name = self.simulation.get_true_label(row)
            if class_name != predicted_class and self.rng.random() >= self.miss_rate:
                error_rows_by_class[class_name].append(row)
        rejected_rows = []
        for class_name, rows in error_rows_by_class.items():
            self.action_counts["corrections"] += len(rows)
            label_class, key_count = self.classes[class_name], self.count_key_presses(class_name)
            if label_class.key:
                self.actions_saved_by_hover += 1
            elif (
                not self.services.snapshot.class_counts[label_class.id]
                or key_count < len(rows)
                or max(self.rejection_counts[row] for row in rows) >= 2
            ):
                self.action_counts["typing"] += key_count
            else:
                rejected_rows += rows
                continue
            labels = dict.fromkeys(self.simulation.get_paths(rows), class_name)
            self.simulation.project.label(labels, prediction_shown=True)
        self.rejection_counts.update(rejected_rows)
        return rejected_rows

    def confirm_pages(self) -> None:
        self.action_counts["pages"] += 2  # opening Review, and switching to confirmation
        confirmation = self.services.create_confirmation()
        page = confirmation.get_next_page(PAGE_SIZE)
        while page:
            # As in the window, the next page is computed while this one is displayed.
            next_page = confirmation.get_next_page(PAGE_SIZE, excluded_rows=page.rows)
            confirmation.confirm_page(page, page.rows.tolist(), self.correct_page(page))
            self.action_counts["pages"] += 1
            page = next_page or confirmation.get_next_page(PAGE_SIZE)

    def _count_label_keys(self, paths: list[str]) -> None:
        for path in paths:
            class_name = self.simulation.ground_truth[path]
            self.action_counts["proposals"] += self.count_key_presses(class_name)


def label_dataset(dataset: str, limit: int | None, miss_rate: float) -> list[float]:
    """Return METRICS, each divided by the number of images."""
    true_labels = load_labels(dataset)
    class_names = np.array(
        [true_labels[path].lower() for path in sample_dataset(dataset, limit)[0]]
    )
    with simulate_project(load_features(dataset, limit=limit)[0], class_names, SEED) as simulation:
        user = SimulatedUser(simulation, miss_rate)
        user.paste_classes()
        user.label_proposals()
        user.confirm_pages()
        user.label_remaining_images()
        labels = simulation.project.labels
    counts = user.action_counts | Counter(actions=user.action_counts.total())
    counts["without hover"] = counts["actions"] + user.actions_saved_by_hover
    counts["errors left"] = len(simulation.ground_truth.items() - labels.items())
    return [counts[metric] / len(class_names) for metric in METRICS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("max_image_count", type=int, nargs="?")
    parser.add_argument(
        "--datasets", nargs="+", choices=DATASETS + HARD_DATASETS, default=PHOTO_DATASETS
    )
    options = parser.parse_args()
    for miss_rate in (0.0, 0.1):
        metrics = {
            name: label_dataset(name, options.max_image_count, miss_rate)
            for name in options.datasets
        }
        metrics["Mean"] = np.mean(list(metrics.values()), axis=0).tolist()
        rows = [[name, *(f"{value:.4f}" for value in values)] for name, values in metrics.items()]
        print_table(
            ["Set", *METRICS], rows, f"Per image, overlooking {miss_rate:.0%} of the errors"
        )


if __name__ == "__main__":
    main()
