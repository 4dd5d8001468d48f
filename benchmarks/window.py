"""Latency of opening and labelling in the real window.

python -m benchmarks.window [DIRECTORY] [--features NAME] [--keys N]

Without a directory: 1,000 JPEGs of 12 megapixels, labelled while their features are extracted.

The window is started twice through the command line. The first run has an empty cache and no
project. It presses a class key 0.3 s after each image is painted, then opens every page and waits
for the features. The second run reopens the project.
"""

import argparse
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.window_driver import Script, WindowDriver, run_scenario

DEFAULT_KEY_COUNT = 150
KEY_DELAY_SECONDS = 0.3
CLASS_NAMES = list("0123456789")


def measure_labelling(image_directory: Path, features: str, key_count: int) -> dict[str, float]:
    """`image_directory` is not modified: the project file and the cache are temporary."""
    with tempfile.TemporaryDirectory() as home:
        opening, reopening = (
            run_scenario(
                "benchmarks.window", image_directory, features, home, count, LLR_LABELER_HOME=home
            )
            for count in (key_count, 0)
        )
    return opening | {
        "reopening to a proposal, s": reopening["command to first proposal, s"],
        "longest stall reopening, ms": reopening["longest stall, ms"],
        "peak GB": max(opening["peak GB"], reopening["peak GB"]),
    }


class Scenario(WindowDriver):
    def run_script(self) -> Script:
        self.metrics["command to visible window, s"] = self.seconds_to_window
        self.metrics["command to first proposal, s"] = self.seconds_to_proposal
        if not (key_count := int(self.arguments[0])):
            return
        self.phase = "labelling"
        yield from self.label_images(key_count)
        for page_number, page_name in enumerate(("Review", "Map", "Results"), 2):
            self.phase = f"on {page_name}"
            self.run_command(f"Ctrl+{page_number}")
            yield self.is_page_idle
        self.phase = "extracting"
        self.run_command("Ctrl+1")
        if "dinov2" not in self.session.services.extraction.feature_name:  # it may take hours
            yield lambda: not self.session.jobs.active_jobs

    def label_images(self, key_count: int) -> Script:
        from PySide6.QtCore import QTimer

        session, viewer = self.session, self.workspace.label_page.viewer
        session.submit_edit(lambda: session.project.add_classes(CLASS_NAMES))
        yield lambda: session.snapshot.classes
        paint_latencies: list[float] = []
        save_latencies: list[float] = []
        # Latencies start at the scheduled time of the key press, so they include any stall.
        scheduled_time = 0.0

        def record_paint() -> None:
            paint_latencies.append(time.perf_counter() - scheduled_time)

        def record_save(start: float) -> None:
            save_latencies.append(time.perf_counter() - start)

        # The timer fires after the complete frame, which is later than the viewer's paint event.
        viewer.painted.connect(lambda: QTimer.singleShot(0, record_paint))
        for key_index in range(min(key_count, len(session.snapshot) // 2)):
            scheduled_time = time.perf_counter() + KEY_DELAY_SECONDS
            yield partial(lambda deadline: time.perf_counter() >= deadline, scheduled_time)
            row = viewer.row
            assert row is not None
            self.run_command(CLASS_NAMES[row % len(CLASS_NAMES)])
            if session.get_annotation(row) not in CLASS_NAMES:
                raise RuntimeError(f"The key press did not label row {row}.")
            session.call_after_edits(partial(record_save, scheduled_time))
            yield partial(lambda index: len(paint_latencies) > index, key_index)
        yield lambda: not session.edits.unsaved_count
        for name, latencies in (
            ("key to paint", paint_latencies),
            ("key to saved", save_latencies),
        ):
            percentiles = statistics.quantiles(latencies, n=100, method="inclusive")
            self.metrics[f"{name}, median ms"] = 1000 * percentiles[49]
            self.metrics[f"{name}, p99 ms"] = 1000 * percentiles[98]


def main() -> None:
    from benchmarks.extraction import create_large_photographs

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, nargs="?")
    parser.add_argument("--features", default="auto")
    parser.add_argument("--keys", type=int, default=DEFAULT_KEY_COUNT)
    options = parser.parse_args()
    image_directory = options.directory or create_large_photographs(noise_level=8)
    for name, value in measure_labelling(image_directory, options.features, options.keys).items():
        print(f"{name:55} {value:8.2f}")


if __name__ == "__main__":
    main()
