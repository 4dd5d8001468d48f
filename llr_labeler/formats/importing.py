"""The import entry point: format detection, and collection of the matched labels."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

from llr_labeler.errors import LabelerError
from llr_labeler.formats import class_directories, csv_file, json_lines, label_studio, manifest
from llr_labeler.formats.json_records import read_records
from llr_labeler.formats.matching import match_entries
from llr_labeler.formats.names import has_image_suffix, normalize_class_name
from llr_labeler.formats.reconciliation import reconcile_class_names
from llr_labeler.formats.records import Entry, ImportContext, ImportedLabels
from llr_labeler.formats.reporting import format_count
from llr_labeler.formats.text import open_text
from llr_labeler.progress import ProgressCallback, ignore_progress

_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"|\s*\[\s*\]\s*$')
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


def read_labels(
    source: Path,
    image_directory: Path,
    paths: Sequence[str],
    class_names: Collection[str] = (),
    progress: ProgressCallback = ignore_progress,
) -> ImportedLabels:
    """Return the human labels that the file or directory `source` gives to the images `paths`.

    `paths` are relative to `image_directory`, and are iterated once. `class_names` are the
    project's classes, to which names that a spreadsheet reformatted are restored.
    """
    context = ImportContext(image_directory, paths, progress)
    result = context.result
    conflicting_paths: dict[str, None] = {}
    try:
        read_entries = _read_directory if source.is_dir() else _read_file
        entries = _normalize_entries(read_entries(source, context), context)
        for path, label in match_entries(entries, context):
            if result.labels.setdefault(path, label) != label:
                conflicting_paths[path] = None
    except OSError as error:
        reason = error.strerror or error
        raise LabelerError(f"Could not read {error.filename or source}: {reason}.") from error
    except RecursionError as error:
        raise LabelerError(f"{source.name} is nested too deeply to be a label file.") from error
    for path in conflicting_paths:
        del result.labels[path]
    if conflicting_paths:
        context.add_note(
            f"{format_count(len(conflicting_paths), 'image')} with differing labels got none."
        )
    result.ambiguous = list(dict.fromkeys(chain(result.ambiguous, conflicting_paths)))
    result.unmatched = list(dict.fromkeys(result.unmatched))
    if not any((result.labels, result.unmatched, result.ambiguous, result.predicted, result.notes)):
        context.add_note(f"{source.name} holds no labels.")
    reconcile_class_names(context, class_names)
    return result


def _read_file(source: Path, context: ImportContext) -> Iterator[Entry]:
    if source.exists() and not source.is_file():
        raise LabelerError(f"{source} is not a regular file. Save the labels to a file first.")
    with open_text(source, context) as stream:
        is_json = source.suffix.lower() in _JSON_SUFFIXES or _JSON_START.match(stream.read(4096))
        stream.seek(0)
        if not is_json:
            yield from csv_file.read_entries(stream, source, context)
            return
        records = read_records(stream, source)
        if (first_record := next(records, None)) is not None:
            reader = label_studio if label_studio.is_task(first_record) else json_lines
            yield from reader.read_entries(chain([first_record], records), source, context)


def _read_directory(source: Path, context: ImportContext) -> Iterator[Entry]:
    """Read an imagefolder by its metadata files, and any other directory by its subdirectories."""
    subdirectories = _list_subdirectories(source)
    split_directories = sorted(
        path for path in subdirectories if path.name.lower() in class_directories.SPLIT_NAMES
    )
    metadata_files = [
        file
        for directory in (source, *split_directories)
        for file in (directory / manifest.METADATA_FILE_NAME, directory / "metadata.csv")
        # Beside class directories, metadata contains other data, such as captions.
        if file.is_file() and len(_list_subdirectories(directory).difference(split_directories)) < 2
    ]
    if metadata_files:
        context.add_note(f"The labels were read from {metadata_files[0].name}.")
        return chain.from_iterable(_read_file(file, context) for file in metadata_files)
    if not subdirectories and not manifest.find_export_directory(source):
        raise LabelerError(f"{source} has no class folders in it.")
    return class_directories.read_entries(source, context)


def _list_subdirectories(directory: Path) -> set[Path]:
    with os.scandir(directory) as entries:
        return {Path(entry) for entry in entries if entry.is_dir() and entry.name[0] != "."}


def _normalize_entries(entries: Iterable[Entry], context: ImportContext) -> Iterator[Entry]:
    """Yield the `entries` that have a name and a label, with the label normalized."""
    normalize_label = cache(normalize_class_name)
    unlabelled_count = unnamed_count = 0
    for name, text in entries:
        label = normalize_label(text)
        if not name or name.isspace():
            unnamed_count += bool(label)
        elif label:
            yield name, label
        elif has_image_suffix(name):
            unlabelled_count += 1
        elif not name.startswith("#"):
            # It may be a row with another delimiter, so it is reported.
            context.result.unmatched.append(name)
    if unlabelled_count:
        context.add_note(
            f"The file has no label for {format_count(unlabelled_count, 'image')} that it lists."
        )
    if unnamed_count:
        context.add_note(f"The file has {format_count(unnamed_count, 'label')} with no image name.")
