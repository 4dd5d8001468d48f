"""Atomic replacement of an output file or directory, without loss of its previous content.

The output is written under a temporary name and then renamed. The previous content is examined
after writing, because an export can take an hour and the user may edit it in the meantime.
"""

import logging
import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from llr_labeler.errors import LabelerError
from llr_labeler.formats import export_history, manifest
from llr_labeler.formats.export_history import compute_content_hash
from llr_labeler.formats.names import IMAGE_SUFFIX
from llr_labeler.formats.text import detect_encoding
from llr_labeler.formats.verification import SYSTEM_FILE_NAMES, find_modified_file
from llr_labeler.locations import EXPORT_MARKER
from llr_labeler.progress import ProgressCallback

logger = logging.getLogger(__name__)

_TEMPORARY_PREFIX = ".llr-unfinished-"
_TEMPORARY_MAX_AGE_SECONDS = 24 * 3600
_PROJECT_SUFFIXES = (".llr", ".llr-journal", ".llr-wal", ".llr-shm")
_EMPTY_EXPORT_REASON = "the new export has no labels"

# Creates the output at the given temporary path, which has no suffix.
WriteFunction = Callable[[Path], None]


def replace_file(
    output_file: Path, write_file: WriteFunction, always_preserve: bool = False
) -> list[Path]:
    """Replace `output_file` by the file that `write_file` creates; return the preserved copies.

    The previous file is deleted if it is empty, equal to the new one, or an unmodified export
    (unless `always_preserve`). Any other is renamed. A symbolic link is followed.
    """
    target = Path(os.path.realpath(output_file))
    _validate_file_target(output_file, target)
    with _create_temporary_path(target) as temporary_file:
        write_file(temporary_file)
        with temporary_file.open("r+b") as stream:
            os.fsync(stream.fileno())
        with suppress(OSError):  # `target` may be absent, or its file system may have no modes.
            shutil.copymode(target, temporary_file)
        _validate_file_target(output_file, target)
        new_hash = compute_content_hash(temporary_file)
        has_content = target.exists() and target.stat().st_size > 0
        old_hash = compute_content_hash(target) if has_content else new_hash
        # Both hashes are recorded during the rename, so that a kill leaves a recognized file.
        export_history.add_entry(target, new_hash)
        if old_hash == new_hash:
            temporary_file.replace(target)
            return []
        is_unmodified = export_history.has_entry(target, old_hash)
        if is_unmodified and not always_preserve:
            temporary_file.replace(target)
            preserved_files = []
        else:
            preserved_files = [_swap_paths(temporary_file, target)]
            reason = "it was edited, or is not known to be an export"
            _log_preserved(
                target, preserved_files[0], _EMPTY_EXPORT_REASON if is_unmodified else reason
            )
        export_history.remove_entry(target, old_hash)
        return preserved_files


def replace_text_file(
    output_file: Path, write_file: WriteFunction, always_preserve: bool
) -> list[Path]:
    """Call `replace_file`, unless `output_file` is an image or another binary file."""
    target = Path(os.path.realpath(output_file))
    _reject_image_name(output_file)
    _reject_image_name(target)
    _validate_file_target(output_file, target)
    # A control character in a class name makes an export look binary.
    if (
        target.exists()
        and not export_history.has_entry(target, compute_content_hash(target))
        and not detect_encoding(target)
    ):
        raise LabelerError(
            f"{output_file} exists and is not a text file, so it was not replaced. "
            "Export under another name."
        )
    return replace_file(output_file, write_file, always_preserve)


def replace_directory(
    output_directory: Path,
    write_directory: WriteFunction,
    image_directory: Path,
    progress: ProgressCallback,
    always_preserve: bool,
) -> list[Path]:
    """Replace an absent, empty or exported `output_directory`; return the preserved copies.

    A previous export is deleted if `find_modified_file` finds nothing in it (unless
    `always_preserve`), and is otherwise renamed as a whole.
    """
    target = Path(os.path.realpath(output_directory))
    _reject_image_name(output_directory)
    _reject_project_name(output_directory)
    _validate_directory_target(target, image_directory)
    with _create_temporary_path(target) as temporary_directory:
        temporary_directory.mkdir()
        write_directory(temporary_directory)
        for file in temporary_directory.glob(f"*/{manifest.METADATA_FILE_NAME}"):
            if file.is_file():
                final_file = target / file.relative_to(temporary_directory)
                export_history.add_entry(final_file, compute_content_hash(file))
        _validate_directory_target(target, image_directory)
        if not target.exists():
            temporary_directory.rename(target)
            return []
        reason = _get_preservation_reason(target, image_directory, progress, always_preserve)
        previous_directory = _swap_paths(temporary_directory, target)
        if reason:
            _log_preserved(target, previous_directory, reason)
            return [previous_directory]
        # Under the temporary name it is deleted, and a partial deletion is never visible.
        previous_directory.rename(temporary_directory)
        return []


def _get_preservation_reason(
    target: Path, image_directory: Path, progress: ProgressCallback, always_preserve: bool
) -> str | None:
    """Return why the directory `target` must not be deleted, or None."""
    if not (target / EXPORT_MARKER).is_file():
        return None
    if path := find_modified_file(target, image_directory, progress):
        # Renaming the directory would break a project that is open in it.
        if project_file := next(target.rglob("*.llr"), None):
            raise LabelerError(
                f"{target} contains the project file {project_file.name}. Export to a new folder."
            )
        return f"{path} in it was added, moved or edited, or cannot be reproduced"
    if always_preserve and (target / EXPORT_MARKER).stat().st_size:
        return _EMPTY_EXPORT_REASON
    return None


def _log_preserved(target: Path, preserved_path: Path, reason: str) -> None:
    logger.warning(
        "The previous %s is kept as %s, because %s.", target.name, preserved_path, reason
    )


def _reject_image_name(path: Path) -> None:
    if IMAGE_SUFFIX.search(path.name):
        raise LabelerError(f"{path.name} is the name of an image. Export under another name.")


def _reject_project_name(path: Path) -> None:
    if path.suffix.lower() in _PROJECT_SUFFIXES or path.name == EXPORT_MARKER:
        raise LabelerError(f"{path.name} is the name of a project file. Export under another name.")


def _validate_file_target(output_file: Path, target: Path) -> None:
    _reject_project_name(output_file)
    _reject_project_name(target)
    if target.is_dir():
        raise LabelerError(
            f"{output_file} is a folder, and this format is a file. Give a file name."
        )
    if output_file.exists() and not target.is_file():
        raise LabelerError(f"{output_file} is not a regular file. Export under another name.")


def _validate_directory_target(target: Path, image_directory: Path) -> None:
    if image_directory.resolve().is_relative_to(target):
        raise LabelerError(f"{target} contains the images. Export to a new folder.")
    if not target.exists():
        return
    if not target.is_dir():
        raise LabelerError(f"{target} is a file, and this format is a folder. Give a new name.")
    if not (target / EXPORT_MARKER).is_file() and any(
        entry.name not in SYSTEM_FILE_NAMES or entry.is_dir() for entry in target.iterdir()
    ):
        raise LabelerError(f"{target} is not empty, and is not an export. Export to a new folder.")


def _swap_paths(new_path: Path, target: Path) -> Path:
    """Rename `target` to an unused visible name, which is returned, and `new_path` to `target`."""
    is_directory = target.is_dir()
    previous_path = _reserve_name(target, is_directory)
    try:
        target.replace(previous_path)
    except OSError:
        if not is_directory:
            previous_path.unlink()
        raise
    try:
        new_path.rename(target)
    except BaseException:
        if not target.exists():
            previous_path.rename(target)
        raise
    return previous_path


def _reserve_name(target: Path, is_directory: bool) -> Path:
    """Return an unused path such as `labels (before export 2).csv` beside `target`.

    A file name is reserved by an empty file, because a rename would overwrite a concurrent
    export's copy. Renaming a directory onto a non-empty one fails, so that needs no reservation.
    """
    stem, suffix = (target.name, "") if is_directory else (target.stem, target.suffix)
    numbers = ("" if number == 1 else f" {number}" for number in count(1))
    while True:
        path = target.with_name(f"{stem} (before export{next(numbers)}){suffix}")
        if not os.path.lexists(path):
            with suppress(FileExistsError):
                if not is_directory:
                    path.touch(exist_ok=False)
                return path


@contextmanager
def _create_temporary_path(target: Path) -> Iterator[Path]:
    """Yield an unused hidden path beside `target`, and delete it on exit.

    Temporary paths that killed processes left in the same directory are deleted too.
    """
    if not target.parent.is_dir():
        raise LabelerError(f"The folder {target.parent} does not exist.")
    for path in target.parent.glob(_TEMPORARY_PREFIX + "*"):
        # The name contains the start time, because a renamed directory keeps its mtime.
        start_time = path.name.removeprefix(_TEMPORARY_PREFIX).partition("-")[0]
        if start_time.isdecimal() and time.time() - int(start_time) > _TEMPORARY_MAX_AGE_SECONDS:
            _delete_path(path)
    path = target.with_name(f"{_TEMPORARY_PREFIX}{int(time.time())}-{secrets.token_hex(4)}")
    try:
        yield path
    finally:
        _delete_path(path)


def _delete_path(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink()
