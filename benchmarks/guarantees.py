"""Coverage of the accuracy interval and failure rate of the audit, over simulated sessions.

python -m benchmarks.guarantees checks|changes|audit [RUN_COUNT] [--datasets NAME ...]
"""

import argparse
from collections import defaultdict

import numpy as np

from benchmarks.datasets import DATASETS, HARD_DATASETS, PHOTO_DATASETS, load_features
from benchmarks.simulated_project import SimulatedProject, simulate_project
from benchmarks.tables import print_table
from llr_labeler.learning.evaluation.accuracy import compute_wilson_interval

INTERVAL_DATASETS = (*PHOTO_DATASETS, "usps", "coil20")
IMAGE_COUNT = 1000
AUDIT_PRECISION = 0.95


def evaluate_interval(simulation: SimulatedProject, stage: str) -> dict[str, float]:
    estimate, true_accuracy = simulation.project.accuracy(), simulation.compute_true_accuracy()
    if estimate is None:
        return {f"{stage}: no estimate": 1}
    low, high = compute_wilson_interval(round(estimate.value * estimate.n), estimate.n)
    return {
        f"{stage}: no estimate": 0,
        f"{stage}: covered": estimate.low <= true_accuracy <= estimate.high,
        f"{stage}: bias": estimate.value - true_accuracy,
        f"{stage}: width over Wilson's": (estimate.high - estimate.low) / (high - low),
        f"{stage}: checks counted": estimate.n,
    }


def simulate_checks(dataset: str, seed: int) -> dict[str, float]:
    with simulate_project(*load_features(dataset), seed, IMAGE_COUNT) as simulation:
        simulation.label_from_queue(200)
        return evaluate_interval(simulation, "200 labels")


def confirm_pages(simulation: SimulatedProject, page_count: int, corrects_errors: bool) -> None:
    confirmation = simulation.project.services.create_confirmation()
    for _ in range(page_count):
        page = confirmation.get_next_page(40)
        assert page is not None
        class_name = simulation.get_class_name(page.class_id)
        error_rows = [row for row in page.rows if simulation.get_true_label(row) != class_name]
        if corrects_errors:
            simulation.label_with_truth(simulation.get_paths(error_rows))
        confirmation.confirm_page(page, page.rows.tolist(), error_rows)


def simulate_changes(dataset: str, seed: int) -> dict[str, float]:
    """Evaluate the interval after each operation that changes the population of the checks."""
    with simulate_project(*load_features(dataset), seed, IMAGE_COUNT, 0.7) as simulation:
        simulation.label_with_truth(simulation.project.propose(40))
        simulation.label_with_truth(simulation.project.draw_checks(80))
        # Half of the runs correct a page's errors; the others only reject them.
        confirm_pages(simulation, 8, corrects_errors=bool(seed % 2))
        metrics = evaluate_interval(simulation, "pages confirmed")
        source_class, target_class = simulation.project.classes[:2]
        simulation.project.merge_classes(source_class, target_class)
        simulation.ground_truth = {
            path: target_class if label == source_class else label
            for path, label in simulation.ground_truth.items()
        }
        metrics |= evaluate_interval(simulation, "classes merged")
        simulation.reopen_with_all_images()
        metrics |= evaluate_interval(simulation, "images added")
        simulation.label_with_truth(simulation.project.draw_checks(40))
        return metrics | evaluate_interval(simulation, "images added, new checks")


def simulate_audit(dataset: str, seed: int) -> dict[str, float]:
    features, class_ids = load_features(dataset, limit=None)
    with simulate_project(features, class_ids, seed, round(0.9 * len(class_ids))) as simulation:
        for _ in range(10):
            simulation.label_with_truth(simulation.project.propose(10))
        audit = simulation.project.start_audit(precision=AUDIT_PRECISION)
        simulation.label_with_truth(audit.paths)
        unlabelled_count = len(simulation.project.predict())
        matches = [simulation.ground_truth[path] == label for path, label in audit.accept().items()]
        return {
            "guarantee violated": bool(matches and np.mean(matches) < AUDIT_PRECISION),
            "fraction accepted": len(matches) / unlabelled_count,
            "nothing accepted": not matches,
            "checks": len(audit.paths),
        }


def main() -> None:
    scenarios = {"checks": simulate_checks, "changes": simulate_changes, "audit": simulate_audit}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", choices=scenarios)
    parser.add_argument("run_count", type=int, nargs="?", default=200)
    parser.add_argument("--datasets", nargs="+", choices=DATASETS + HARD_DATASETS)
    options = parser.parse_args()
    default_datasets = PHOTO_DATASETS if options.scenario == "audit" else INTERVAL_DATASETS
    datasets = options.datasets or default_datasets
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for seed in range(options.run_count):
        dataset = datasets[seed % len(datasets)]
        for metric, value in scenarios[options.scenario](dataset, seed).items():
            samples[metric][dataset].append(value)
            samples[metric]["all"].append(value)
    columns = (*datasets, "all")
    rows = [
        [metric, *(f"{np.mean(values[name]):.3f}" if values[name] else "" for name in columns)]
        for metric, values in samples.items()
    ]
    print_table([f"Means over {options.run_count} runs", *columns], rows)


if __name__ == "__main__":
    main()
