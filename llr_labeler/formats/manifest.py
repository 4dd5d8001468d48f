"""The marker file of an exported directory, which lists the original of each image in it."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

from llr_labeler.errors import LabelerError
from llr_labeler.locations import EXPORT_MARKER

METADATA_FILE_NAME = "metadata.jsonl"


class ManifestEntry(NamedTuple):
    exported_path: str  # Relative to the export directory.
    original_path: str  # Relative to the image directory.
    label: str
    source: str


def create_manifest(export_directory: Path) -> TextIO:
    return (export_directory / EXPORT_MARKER).open("x", encoding="ascii")


def write_entry(stream: TextIO, entry: ManifestEntry) -> None:
    stream.write(json.dumps(entry) + "\n")


def read_entries(export_directory: Path) -> Iterator[ManifestEntry]:
    manifest_file = export_directory / EXPORT_MARKER
    with manifest_file.open("rb") as stream:
        try:
            for line in stream:
                yield ManifestEntry(*map(str, json.loads(line)))
        except (ValueError, TypeError) as error:
            raise LabelerError(f"The export manifest {manifest_file} is damaged.") from error


def find_export_directory(directory: Path) -> Path | None:
    """Return `directory` or its nearest ancestor that has a manifest, resolved, or None."""
    directory = directory.resolve()
    candidates = (directory, *directory.parents)
    return next((path for path in candidates if (path / EXPORT_MARKER).is_file()), None)
