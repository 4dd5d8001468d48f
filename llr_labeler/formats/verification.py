"""Detection of files in an exported directory that deleting it would lose."""

import os
from collections.abc import Iterator
from pathlib import Path

from llr_labeler.errors import LabelerError
from llr_labeler.formats import export_history, manifest
from llr_labeler.formats.export_history import compute_content_hash
from llr_labeler.formats.reporting import iterate_with_progress
from llr_labeler.locations import EXPORT_MARKER
from llr_labeler.progress import ProgressCallback

# File managers create these, and recreate them when needed.
SYSTEM_FILE_NAMES = frozenset({".DS_Store", "Thumbs.db", "desktop.ini"})


def find_modified_file(
    export_directory: Path, image_directory: Path, progress: ProgressCallback
) -> str | None:
    """Return the relative path of the first file that is not reproducible, or None.

    An image is reproducible if the manifest lists it and its original in `image_directory` has
    the same content. Any other file must have an entry in `export_history`.
    """
    try:
        original_paths = {
            entry.exported_path: entry.original_path
            for entry in manifest.read_entries(export_directory)
        }
    except LabelerError:
        return EXPORT_MARKER
    files = _iterate_files(export_directory)
    for file in iterate_with_progress(files, progress, "Checking the earlier export", interval=16):
        path = file.relative_to(export_directory).as_posix()
        if path in original_paths:
            if not _is_redundant_copy(file, image_directory / original_paths[path]):
                return path
        elif path == EXPORT_MARKER or file.name in SYSTEM_FILE_NAMES:
            continue
        elif not (file.is_file() and export_history.has_entry(file, compute_content_hash(file))):
            return path
    return None


def _is_redundant_copy(file: Path, original_file: Path) -> bool:
    if not file.exists():  # A dangling symbolic link has no content.
        return True
    if not (file.is_file() and original_file.is_file()):
        return False
    file_stat, original_stat = file.stat(), original_file.stat()
    if file_stat.st_ino and os.path.samestat(file_stat, original_stat):
        # Unless the original is a symbolic link to `file`, the data outlives `file`.
        return original_file.resolve() != file
    # Size and mtime are not sufficient: an edit of a fixed-size format can preserve both.
    return file_stat.st_size == original_stat.st_size and (
        compute_content_hash(file) == compute_content_hash(original_file)
    )


def _iterate_files(directory: Path) -> Iterator[Path]:
    """Yield every entry below `directory` that is not a directory. Links are not followed."""
    with os.scandir(directory) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _iterate_files(Path(entry.path))
            else:
                yield Path(entry.path)
