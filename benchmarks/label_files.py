"""Time and memory of writing and reading label files, beside pandas if it is installed.

python -m benchmarks.label_files [--rows N] [--memory]
"""

import argparse
import importlib.util
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

from llr_labeler.formats import (
    EXPORT_FORMATS,
    ExportRecord,
    ExportRequest,
    read_labels,
    write_labels,
)
from llr_labeler.progress import ProgressCallback, ignore_progress

Operation = Callable[[ProgressCallback], object]
PATH_CONVERTERS: dict[str, Callable[[str], str]] = {
    "bare names": lambda path: path.rpartition("/")[2],
    "paths of another computer": lambda path: "D:\\set\\" + path.replace("/", "\\"),
}


def iterate_labels(paths: list[str]) -> Iterator[ExportRecord]:
    class_names = [f"größe {index}" for index in range(100)]
    for index, path in enumerate(paths):
        yield ExportRecord(path, class_names[index % 100], "human", None, "manual")


def iterate_predictions(paths: list[str]) -> Iterator[ExportRecord]:
    for rank, path in enumerate(paths, 1):
        yield ExportRecord(path, "größe", "predicted", 1 / rank, "model")


def report_time(name: str, operation: Operation) -> None:
    """Print the duration, and the longest interval in which `operation` cannot be cancelled."""
    timestamps, cpu_start = [time.perf_counter()], time.process_time()
    operation(lambda *_: timestamps.append(time.perf_counter()))
    timestamps.append(time.perf_counter())
    max_interval = max(later - earlier for earlier, later in pairwise(timestamps))
    print(
        f"{name:42} {timestamps[-1] - timestamps[0]:5.1f} s, "
        f"{time.process_time() - cpu_start:5.1f} s of CPU, "
        f"{max_interval:4.2f} s at most between progress reports"
    )


def report_memory(name: str, operation: Operation) -> None:
    tracemalloc.start()
    operation(ignore_progress)
    print(f"{name:42} {tracemalloc.get_traced_memory()[1] / 1e6:6.0f} MB at the peak")
    tracemalloc.stop()


def measure_formats(
    directory: Path, paths: list[str], report_operation: Callable[[str, Operation], None]
) -> None:
    def export_records(
        file: Path, format: str, records: Iterator[ExportRecord], progress: ProgressCallback
    ) -> None:
        write_labels(file, ExportRequest(directory, records, len(paths)), format, progress)

    def import_file(file: Path, progress: ProgressCallback) -> None:
        label_count = len(read_labels(file, directory, paths, (), progress).labels)
        if label_count != len(paths):
            raise SystemExit(f"{file.name} gave {label_count} labels, expected {len(paths)}.")

    def export_with_pandas(progress: ProgressCallback) -> None:
        table = pandas.DataFrame(iterate_predictions(paths))
        table.to_csv(directory / "pandas.csv", index=False, float_format="%.4f")

    for format in ("csv", "jsonl", "label-studio"):
        file = directory / f"labels{EXPORT_FORMATS[format].suffix}"
        operation = partial(export_records, file, format, iterate_predictions(paths))
        report_operation(f"export {format}, predictions", operation)
        export_records(file, format, iterate_labels(paths), ignore_progress)
        report_operation(f"import {format}", partial(import_file, file))
    for title, convert_path in PATH_CONVERTERS.items():
        with (file := directory / "other.csv").open("w", encoding="utf-8") as stream:
            for record in iterate_labels(paths):
                stream.write(f"{convert_path(record.path)};{record.label}\n")
        report_operation(f"import csv, {title}", partial(import_file, file))
    if importlib.util.find_spec("pandas"):
        import pandas

        report_operation("pandas, DataFrame.to_csv of the same rows", export_with_pandas)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--memory", action="store_true", help="trace memory instead of time")
    options = parser.parse_args()
    paths = [f"camera {row // 1000}/IMG_{row:07}.jpg" for row in range(options.rows)]
    with tempfile.TemporaryDirectory() as directory:
        measure_formats(Path(directory), paths, report_memory if options.memory else report_time)


if __name__ == "__main__":
    main()
