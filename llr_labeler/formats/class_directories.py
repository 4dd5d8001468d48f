"""One directory per class, as torchvision and Ultralytics read them."""

import filecmp
import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from llr_labeler.formats import manifest
from llr_labeler.formats.image_files import NameAllocator, export_image
from llr_labeler.formats.manifest import ManifestEntry
from llr_labeler.formats.names import IMAGE_SUFFIX, escape_path, fold_name
from llr_labeler.formats.records import PREDICTED, Entry, ExportRequest, ImportContext
from llr_labeler.formats.reporting import format_count, iterate_with_progress
from llr_labeler.formats.split import TRAIN, VAL, assign_splits
from llr_labeler.locations import EXPORT_MARKER
from llr_labeler.progress import ProgressCallback

SPLIT_NAMES = {TRAIN, "training", VAL, "valid", "validation", "dev", "test", "testing", "eval"}


def write_class_directories(
    output_directory: Path, request: ExportRequest, progress: ProgressCallback
) -> None:
    class_names, image_names = NameAllocator(), NameAllocator()
    prefixes = {TRAIN: f"{TRAIN}/", VAL: f"{VAL}/"} if request.val_fraction else {TRAIN: ""}

    @cache
    def create_class_directory(label: str) -> str:
        name = class_names.allocate_class_name(label)
        # In every split, even if it stays empty: class indices derive from the directory listing.
        for prefix in prefixes.values():
            (output_directory / prefix / name).mkdir(parents=True)
        return name

    with manifest.create_manifest(output_directory) as manifest_stream:
        for split, record in assign_splits(request, progress):
            directory = prefixes[split] + create_class_directory(record.label)
            exported_path = f"{directory}/{image_names.allocate_image_name(record.path)}"
            export_image(request, record.path, output_directory / exported_path)
            entry = ManifestEntry(exported_path, record.path, record.label, record.source)
            manifest.write_entry(manifest_stream, entry)


def read_entries(source: Path, context: ImportContext) -> Iterator[Entry]:
    """Label each image by the class directory below `source` that contains it or its copy."""
    source, image_directory = source.resolve(), context.image_directory.resolve()
    if export_directory := manifest.find_export_directory(source):
        return _read_export(export_directory, source, context)
    if source.is_relative_to(image_directory):
        relative_source = source.relative_to(image_directory)
        prefix = relative_source.as_posix() + "/" if relative_source.parts else ""
        paths = [path[len(prefix) :] for path in context.interned_paths if path.startswith(prefix)]
        if paths:
            entries = _infer_classes(paths, context)
            return ((escape_path(prefix + path), label) for path, label in entries)
    entries = _infer_classes(list(_iterate_images(source, context)), context)
    return _match_copies(source, entries, context)


def _infer_classes(paths: list[str], context: ImportContext) -> Iterator[Entry]:
    """Yield each of `paths` with its top directory, below any single root and any split."""
    directories = {path.rpartition("/")[0] for path in paths}
    components = {directory: directory.split("/") for directory in directories if directory}
    while components:
        top_names = {names[0] for names in components.values()}
        parent_names = {names[0] for names in components.values() if len(names) > 1}
        split_names = {name for name in top_names if name.lower() in SPLIT_NAMES}
        if len(top_names) == 1 and all(len(names) > 1 for names in components.values()):
            skipped_names = top_names
        elif len(split_names & parent_names) >= (1 if split_names == top_names else 2):
            skipped_names = split_names
        else:
            break
        context.add_note(
            f"The classes were read from the folders inside {', '.join(sorted(skipped_names))}."
        )
        components = {
            directory: names[1:]
            for directory, names in components.items()
            if names[0] in skipped_names and names[1:]
        }
    if any(len(names) > 1 for names in components.values()):
        context.add_note("Images in deeper folders took the name of the class folder above them.")
    unlabelled_count = 0
    for path in iterate_with_progress(paths, context.progress, "Reading labels", len(paths)):
        if names := components.get(path.rpartition("/")[0]):
            yield path, names[0]
        else:
            unlabelled_count += 1
    if unlabelled_count:
        context.add_note(
            f"{format_count(unlabelled_count, 'image')} outside the class folders got no label."
        )


def _read_export(export_directory: Path, source: Path, context: ImportContext) -> Iterator[Entry]:
    """Read the current layout of an export, in which the user may have moved images."""
    # File names are unique across an export.
    entries_by_name = {
        fold_name(posixpath.basename(entry.exported_path)): entry
        for entry in manifest.read_entries(export_directory)
    }
    entries = entries_by_name.values()
    labels = {fold_name(entry.exported_path.split("/")[-2]): entry.label for entry in entries}
    class_depth = int(any(entry.exported_path.count("/") > 1 for entry in entries))
    is_image_directory = context.image_directory.resolve().is_relative_to(export_directory)
    source_components = source.relative_to(export_directory).parts
    for path in _iterate_images(source, context):
        *directories, name = *source_components, *path.split("/")
        entry = entries_by_name.get(fold_name(name))
        if entry is None or not directories[class_depth:]:
            # It may be a renamed prediction, so it must not be matched by name.
            context.result.unmatched.append(path)
        elif entry.source == PREDICTED:
            context.result.predicted += 1
        else:
            label = entry.label
            if entry.exported_path.split("/")[:-1] != directories:
                label = labels.get(fold_name(directories[class_depth]), directories[class_depth])
            yield (
                str(source / path) if is_image_directory else escape_path(entry.original_path),
                label,
            )


def _match_copies(
    source: Path, entries: Iterator[Entry], context: ImportContext
) -> Iterator[Entry]:
    """Find the original of each copy by file name and, among equal names, by content."""
    result, image_directory = context.result, context.image_directory
    paths_by_name = defaultdict(list)
    for path in iterate_with_progress(context.interned_paths, context.progress, "Listing images"):
        paths_by_name[fold_name(path.rpartition("/")[2])].append(path)

    @cache
    def group_by_size(name: str) -> dict[int, list[str]]:
        paths_by_size = defaultdict(list)
        for path in paths_by_name[name]:
            if (original_file := image_directory / path).is_file():
                paths_by_size[original_file.stat().st_size].append(path)
        return paths_by_size

    content_matches = set()
    name_matches = []
    for copy_path, label in entries:
        name, copy_file = fold_name(copy_path.rpartition("/")[2]), source / copy_path
        candidates = paths_by_name.get(name, [])
        equal_paths = []
        if candidates and copy_file.is_file():
            equal_paths = group_by_size(name).get(copy_file.stat().st_size, [])
        if len(candidates) > 1:
            equal_paths = [
                path
                for path in equal_paths
                if filecmp.cmp(copy_file, image_directory / path, shallow=False)
            ]
        candidates = equal_paths or candidates
        if copy_path in context.interned_paths and (copy_path in equal_paths or not equal_paths):
            candidates = [copy_path]
        if len(candidates) != 1:
            (result.ambiguous if candidates else result.unmatched).append(copy_path)
        elif equal_paths:
            content_matches.add(candidates[0])
            yield escape_path(candidates[0]), label
        else:
            name_matches.append((copy_path, candidates[0], label))
    modified_count = 0
    for copy_path, path, label in name_matches:
        if path in content_matches:
            result.unmatched.append(copy_path)
        else:
            modified_count += 1
            yield escape_path(path), label
    if modified_count:
        context.add_note(
            f"{format_count(modified_count, 'file')} matched by name, but not in content."
        )


def _iterate_images(root: Path, context: ImportContext) -> Iterator[str]:
    """Yield the relative paths of the images below `root`, except hidden and exported ones."""

    def raise_error(error: OSError) -> None:
        raise error

    visited_directories = set()
    for directory, subdirectories, names in os.walk(root, onerror=raise_error, followlinks=True):
        context.progress("Listing class folders", 0, 0)
        relative_directory = Path(directory).relative_to(root)
        real_directory = os.path.realpath(directory)
        is_nested_export = relative_directory.parts and EXPORT_MARKER in names
        if real_directory in visited_directories or is_nested_export:
            subdirectories.clear()
            continue
        visited_directories.add(real_directory)
        subdirectories[:] = sorted(
            name for name in subdirectories if not name.startswith(".") and name != "__MACOSX"
        )
        prefix = relative_directory.as_posix() + "/" if relative_directory.parts else ""
        for name in sorted(names):
            if not name.startswith(".") and IMAGE_SUFFIX.search(name):
                yield prefix + name
