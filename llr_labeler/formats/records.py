"""The inputs of an export, and the state and result of an import."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from llr_labeler.formats.reporting import iterate_with_progress
from llr_labeler.progress import ProgressCallback

# The values of `ExportRecord.source`.
HUMAN, PREDICTED = "human", "predicted"


class ExportRecord(NamedTuple):
    """One exported label. `path` is relative to the image directory, with forward slashes."""

    path: str
    label: str
    source: str
    confidence: float | None
    origin: str


@dataclass
class ExportRequest:
    """The labels to write. `records` is iterated once, and `record_count` is its length."""

    image_directory: Path
    records: Iterable[ExportRecord]
    record_count: int
    link: bool = False
    val_fraction: float = 0.0
    duplicate_groups: Sequence[Sequence[str]] = ()
    seed: int = 0


@dataclass
class ImportedLabels:
    """The human labels of a source by image path, and a report of its other entries."""

    labels: dict[str, str] = field(default_factory=dict)
    unmatched: list[str] = field(default_factory=list)
    ambiguous: list[str] = field(default_factory=list)
    predicted: int = 0
    notes: list[str] = field(default_factory=list)


# (image name as written in the source, human label or "").
Entry = tuple[str, str]


class TableLayout(NamedTuple):
    """The column names of a table, and the indices of the two columns to import."""

    header: list[str]
    path_column: int
    label_column: int


@dataclass
class ImportContext:
    """The state of one import. Readers yield entries, and report skipped ones in `result`."""

    image_directory: Path
    paths: Sequence[str]
    progress: ProgressCallback
    result: ImportedLabels = field(default_factory=ImportedLabels)
    # Whether the source is delimited text, whose values a spreadsheet may have reformatted.
    is_table: bool = False
    # The detected encoding of a source that is not in Unicode.
    code_page: str | None = None

    @cached_property
    def interned_paths(self) -> dict[str, str]:
        """Each of `paths` mapped to itself, so that indexes and results share one string."""
        paths = iterate_with_progress(self.paths, self.progress, "Listing images")
        return {path: path for path in paths}

    def add_note(self, note: str) -> None:
        if note not in self.result.notes:
            self.result.notes.append(note)
