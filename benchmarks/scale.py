"""Every feature, through the API, the command line and the window, from 1,000 images to a million.

python -m benchmarks.scale [--sizes N ...] [--parts NAME ...] [--features NAME]
                           [--output FILE] [--input FILE ...] [--write-docs]

Each part runs in separate processes. The API part starts from an empty cache and no project, and
the command line part continues that project. Browsing and editing start from a project with 200
labels and 50 checks.
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.large_datasets import (
    IMAGE_COUNTS,
    LARGE_DIRECTORY,
    create_embedding_file,
    create_image_directory,
    get_true_labels,
    select_import_paths,
    write_label_file,
)
from benchmarks.processes import run_module
from benchmarks.scale_report import ScaleReport, describe_hardware
from benchmarks.timing import measure_seconds
from benchmarks.window import measure_labelling
from benchmarks.window_driver import run_scenario
from llr_labeler import Project
from llr_labeler.dataset import scan_directory
from llr_labeler.learning.strategies import DEFAULT_STRATEGY, STRATEGIES
from llr_labeler.services.review import Query

HOME_DIRECTORY = LARGE_DIRECTORY / "home"
PARTS = ("api", "cli", "window", "browsing", "editing")
LABEL_COUNT, CHECK_COUNT, KEY_COUNT = 200, 50, 40
# More images would take these extractors many minutes; their time is linear in the image count.
MAX_IMAGE_COUNTS = {"color": 100_000, "dinov2-fast": 1_000, "dinov2": 1_000}
OTHER_STRATEGIES = [name for name in STRATEGIES if name != DEFAULT_STRATEGY]


def time_refits(project: Project, round_count: int) -> float:
    """Return the median seconds to propose a batch after the previous one is labelled."""
    paths, durations = project.propose(10), []
    for _ in range(round_count):
        project.label(get_true_labels(paths))
        start = time.perf_counter()
        paths = project.propose(10)
        durations.append(time.perf_counter() - start)
    return statistics.median_high(durations)


def time_api_calls(image_count: int, features: str) -> dict[str, float]:
    durations, image_directory = {}, create_image_directory(image_count)

    def time_call(name: str, function: Callable[[], object]) -> None:
        durations[name] = measure_seconds(function)
        print(f"{name}: {durations[name]:.2f} s", file=sys.stderr)

    def extract_features(name: str) -> None:
        Project.open(image_directory, name).close()

    def count_predictions(classifier: str) -> int:
        return len(project.predict(classifier))

    time_call("scan", lambda: len(scan_directory(image_directory)))
    for name, max_image_count in MAX_IMAGE_COUNTS.items():
        if image_count <= max_image_count:
            time_call(f"extract {name}", partial(extract_features, name))
    time_call("open and extract", partial(extract_features, features))
    start = time.perf_counter()
    with Project.open(image_directory) as project:
        project.propose(10)
        durations["reopen and propose"] = time.perf_counter() - start
        durations["refit and next batch"] = time_refits(project, 10)
        for name in OTHER_STRATEGIES:
            time_call(f"first batch, {name}", partial(project.propose, 10, name))
        for name in ("svm", "laprls"):
            time_call(f"predict, {name}", partial(count_predictions, name))
        services = project.services
        paths = services.images.listing.paths
        time_call("map", lambda: services.map.compute_layout())
        time_call("grid, least sure", lambda: services.review.run_query(Query("least-sure")))
        time_call("page to confirm", lambda: services.create_confirmation().get_next_page(40))
        time_call("plan an audit", project.plan_audit)
        time_call("similar", lambda: project.similar(paths[0]))
        time_call("duplicates", project.duplicates)
        time_call("export", lambda: project.export(HOME_DIRECTORY / "out.csv", predictions=True))
        label_file = write_label_file(HOME_DIRECTORY, select_import_paths(paths))
        time_call("import half, 50,000 at most", lambda: project.import_labels(label_file))
        durations["refit and next batch after that"] = time_refits(project, 3)
        for _ in range(4):  # the three rounds and the import
            project.undo()
    return durations


def measure_api(image_count: int, features: str) -> dict[str, float]:
    shutil.rmtree(HOME_DIRECTORY, ignore_errors=True)
    HOME_DIRECTORY.mkdir()
    (create_image_directory(image_count) / "labels.llr").unlink(missing_ok=True)
    result = run_module("benchmarks.scale", "--child", image_count, "--features", features)
    return json.loads(result.output) | {"peak GB": result.peak_gb}


def measure_cli(image_directory: Path) -> dict[str, float]:
    durations, peaks_gb = {}, []

    def run_command(command: str, *paths: Path) -> str:
        result = run_module("llr_labeler", *command.split(), *paths)
        durations[command] = result.seconds
        peaks_gb.append(result.peak_gb)
        return result.output

    run_command("--help")
    proposed_paths = run_command("propose -k 10", image_directory).split()
    run_command("import", image_directory, write_label_file(HOME_DIRECTORY, proposed_paths))
    for name in OTHER_STRATEGIES:
        run_command(f"propose -k 10 --strategy {name}", image_directory)
    run_command("status", image_directory)
    for command in ("export --predictions", "export --predictions --classifier svm"):
        run_command(command, image_directory, HOME_DIRECTORY / "out.csv")
    return durations | {"peak GB": max(peaks_gb)}


def measure_labelled_project(part: str, image_directory: Path, features: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch_directory:
        project_file = Path(scratch_directory, "labels.llr")
        with Project.open(image_directory, features, project_file) as project:
            project.label(get_true_labels(project.propose(LABEL_COUNT, "random")))
            project.label(get_true_labels(project.draw_checks(CHECK_COUNT)))
            import_paths = select_import_paths(project.services.images.listing.paths)
            write_label_file(Path(scratch_directory), import_paths)
        return run_scenario(f"benchmarks.{part}", image_directory, features, scratch_directory)


def measure_part(part: str, image_count: int, features: str) -> dict[str, float]:
    image_directory = create_image_directory(image_count)
    if features == "file":
        features = str(create_embedding_file(image_count))
    if part == "api":
        return measure_api(image_count, features)
    if part == "cli":
        return measure_cli(image_directory)
    if part == "window":
        return measure_labelling(image_directory, features, KEY_COUNT)
    return measure_labelled_project(part, image_directory, features)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, choices=IMAGE_COUNTS, default=IMAGE_COUNTS)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--features", default="pixels", help="an extractor, or `file` for embeddings"
    )
    parser.add_argument("--output", type=Path, help="store the results as JSON, after each part")
    parser.add_argument(
        "--input",
        nargs="+",
        type=Path,
        help="merge stored results instead of measuring; a later file takes precedence",
    )
    parser.add_argument("--write-docs", action="store_true", help="update docs/performance.md")
    parser.add_argument("--child", type=int, help=argparse.SUPPRESS)
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    os.environ["LLR_LABELER_HOME"] = str(HOME_DIRECTORY)
    if options.child:
        print(json.dumps(time_api_calls(options.child, options.features)))
        return
    if options.input:
        report = ScaleReport.load_files(options.input)
    else:
        HOME_DIRECTORY.mkdir(parents=True, exist_ok=True)
        report = ScaleReport(describe_hardware(), options.features)
        for image_count in options.sizes:
            for part in options.parts:
                for name, value in measure_part(part, image_count, options.features).items():
                    report.add_value(f"{part}: {name}", image_count, value)
                if options.output:  # so that a later failure loses nothing
                    report.save_file(options.output)
    if options.input and options.output:
        report.save_file(options.output)
    print(report.format_all_metrics())
    if options.write_docs:
        report.write_docs()


if __name__ == "__main__":
    main()
