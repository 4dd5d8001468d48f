"""Results of `benchmarks.scale`: their JSON file, and their tables in docs/performance.md."""

import json
import os
import platform
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import psutil

from benchmarks.tables import format_table

DOCS_FILE = Path(__file__).parents[1] / "docs" / "performance.md"
# Marker name: {row title: metric}. A row with several metrics shows their maximum.
DOCS_TABLES: dict[str, dict[str, str | tuple[str, ...]]] = {
    "window": {
        "New folder to first proposal, s": "window: command to first proposal, s",
        "Reopening to a proposal, s": "window: reopening to a proposal, s",
        "Key press to next image, median ms": "window: key to paint, median ms",
        "Key press to next image, 99th percentile ms": "window: key to paint, p99 ms",
        "Key press to label saved, median ms": "window: key to saved, median ms",
        "Page to confirm, s": "browsing: page to confirm, s",
        "Map, s": "browsing: map, s",
        "Duplicates, s": "browsing: duplicates, s",
        "Plan an audit, s": "editing: plan an audit, s",
        "Label every image at once, s": "editing: label every image, s",
        "Undo that, s": "editing: undo labelling every image, s",
        "Longest stall, ms": (
            "window: longest stall, ms",
            "window: longest stall reopening, ms",
            "browsing: longest stall, ms",
            "editing: longest stall, ms",
        ),
        "Peak memory, GB": ("window: peak GB", "browsing: peak GB", "editing: peak GB"),
    },
    "api": {
        "Open and extract, s": "api: open and extract",
        "The same with `color`, s": "api: extract color",
        "The same with `dinov2-fast`, s": "api: extract dinov2-fast",
        "The same with `dinov2`, s": "api: extract dinov2",
        "Refit and propose the next ten, s": "api: refit and next batch",
        "Predict every image, s": "api: predict, laprls",
        "Import half the labels, 50,000 at most, s": "api: import half, 50,000 at most",
        "`llr-labeler propose -k 10`, s": "cli: propose -k 10",
        "`llr-labeler export --predictions`, s": "cli: export --predictions",
        "Peak memory, GB": ("api: peak GB", "cli: peak GB"),
    },
}


def describe_hardware() -> str:
    processor = platform.processor() or platform.machine()
    with suppress(OSError):  # /proc exists on Linux only
        cpu_info = Path("/proc/cpuinfo").read_text()
        if match := re.search(r"^model name\s*: (.+)", cpu_info, re.MULTILINE):
            processor = f"{match[1]} ({'with' if 'vnni' in cpu_info else 'without'} VNNI)"
    system = platform.system()
    with suppress(OSError):
        system = platform.freedesktop_os_release()["PRETTY_NAME"]
    core_count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    )
    memory_gb = psutil.virtual_memory().total / 1e9
    python_version = platform.python_version()
    return (
        f"{core_count} cores of {processor}, {memory_gb:.0f} GB, {system}, Python {python_version}"
    )


def format_rounded(value: float) -> str:
    if value < 0.01:
        return "<0.01"
    return f"{value:.{2 if value < 3 else 1 if value < 20 else 0}f}"


@dataclass
class ScaleReport:
    """`metrics` maps "part: name" to {image count: value}, in the order of measurement."""

    hardware: str
    features: str
    metrics: dict[str, dict[int, float]] = field(default_factory=dict)

    @classmethod
    def load_files(cls, files: list[Path]) -> "ScaleReport":
        """Merge `files`, which must agree on hardware and features. The last value is used."""
        contents = [json.loads(file.read_text("utf-8")) for file in files]
        report = cls(contents[0]["hardware"], contents[0]["features"])
        for file, content in zip(files, contents, strict=True):
            if (content["hardware"], content["features"]) != (report.hardware, report.features):
                raise SystemExit(f"{file} and {files[0]} differ in hardware or features.")
            for metric, values in content["metrics"].items():
                for image_count, value in values.items():
                    report.add_value(metric, int(image_count), value)
        return report

    @property
    def image_counts(self) -> list[int]:
        return sorted({count for values in self.metrics.values() for count in values})

    def add_value(self, metric: str, image_count: int, value: float) -> None:
        self.metrics.setdefault(metric, {})[image_count] = value

    def save_file(self, file: Path) -> None:
        file.write_text(json.dumps(asdict(self), indent=1), "utf-8")

    def format_all_metrics(self) -> str:
        rows = [
            [
                metric,
                *(f"{values[count]:.3g}" if count in values else "" for count in self.image_counts),
            ]
            for metric, values in self.metrics.items()
        ]
        return self._format_rows(rows)

    def write_docs(self) -> None:
        """Replace the text between each `<!-- scale:NAME -->` and the next `<!-- /scale -->`."""
        sections = {
            "hardware": f"Hardware: {self.hardware}.\nFeatures: `{self.features}`.",
            **{name: self._format_docs_table(rows) for name, rows in DOCS_TABLES.items()},
        }
        text = DOCS_FILE.read_text("utf-8")
        for name, section in sections.items():
            start_marker, end_marker = f"<!-- scale:{name} -->", "<!-- /scale -->"
            prefix, _, remainder = text.partition(start_marker)
            if end_marker not in remainder:
                raise SystemExit(f"{DOCS_FILE} lacks {start_marker} or its {end_marker}.")
            suffix = remainder.partition(end_marker)[2]
            text = f"{prefix}{start_marker}\n\n{section}\n\n{end_marker}{suffix}"
        DOCS_FILE.write_text(text, "utf-8", newline="\n")

    def _format_docs_table(self, metrics_by_title: dict[str, str | tuple[str, ...]]) -> str:
        """A cell is empty unless all its metrics were measured; empty rows are omitted."""
        rows = []
        for title, metrics in metrics_by_title.items():
            names = (metrics,) if isinstance(metrics, str) else metrics
            series = [self.metrics.get(name, {}) for name in names]
            cells = [
                format_rounded(max(values[count] for values in series))
                if all(count in values for values in series)
                else ""
                for count in self.image_counts
            ]
            if any(cells):
                rows.append([title, *cells])
        return self._format_rows(rows)

    def _format_rows(self, rows: list[list[str]]) -> str:
        return format_table(["", *(f"{count:,}" for count in self.image_counts)], rows)
