"""Which file holds the project of an image directory."""

import fnmatch
import os
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from llr_labeler.errors import LabelerError, ProjectFileUnavailableError
from llr_labeler.locations import get_data_directory
from llr_labeler.storage.backups import hash_path
from llr_labeler.storage.key_value import load_settings, save_settings
from llr_labeler.storage.project_files import (
    connect_unmigrated,
    open_migrated_copy,
    open_project_file,
    translate_errors,
)
from llr_labeler.storage.repository import ProjectRepository

DEFAULT_FILE_NAME = "labels.llr"
SUCCESSOR_SETTING = "saved_as"  # a path, absolute or relative to the file's directory

# Returns whether a project describes the images of the directory being opened.
DirectoryPredicate = Callable[[ProjectRepository], bool]


def locate_project_file(image_directory: Path, matches_directory: DirectoryPredicate) -> Path:
    """Return the directory's project file, which need not exist yet.

    That is the target of `save_as`, else the file in the directory, else, if the directory is
    read-only, a file in the data directory. The first and last are found again after a move.
    """
    file = _find_saved_file(image_directory, matches_directory)
    if file is None:
        file = _locate_default_file(image_directory, matches_directory)
        if not file.exists():
            return file
    *_, file = _follow_successors(file)
    if not file.is_file():
        raise ProjectFileUnavailableError(file, image_directory)
    return file


def _locate_default_file(image_directory: Path, matches_directory: DirectoryPredicate) -> Path:
    internal_file = image_directory / DEFAULT_FILE_NAME
    external_file = _get_external_file(image_directory)
    is_directory_writable = is_writable(image_directory)
    if internal_file.exists() and is_directory_writable and os.access(internal_file, os.W_OK):
        return internal_file
    if external_file.exists():
        return external_file
    for file in external_file.parent.glob("*.llr"):
        if belongs_to_moved_directory(file, matches_directory):
            return file.replace(external_file)
    if internal_file.exists():
        with open_migrated_copy(internal_file) as copy, translate_errors(external_file):
            merged_files = load_settings(copy).get("merged_files", [])
            save_settings(copy, {"merged_files": [*merged_files, describe_version(internal_file)]})
            copy.copy_to_file(external_file)
        return external_file
    return internal_file if is_directory_writable else external_file


def belongs_to_moved_directory(file: Path, matches_directory: DirectoryPredicate) -> bool:
    """Return whether the image directory of `file` is gone, and `matches_directory` accepts it."""
    directory = read_image_directory(file)
    if directory and not _has_entries(directory):
        with suppress(LabelerError), open_migrated_copy(file) as copy:
            return matches_directory(ProjectRepository(copy))
    return False


def read_image_directory(file: Path) -> Path | None:
    """Return the directory with which the project `file` was last opened, if that is known."""
    settings = _read_settings(file)
    directory = settings.get("image_directory") or settings.get("folder")  # version 2, or 1
    return Path(directory) if directory else None


def find_unmerged_files(
    image_directory: Path, current_file: Path, merged_files: Sequence[str]
) -> list[Path]:
    """Return the directory's other project files whose version is not in `merged_files`."""
    # `Path.glob` would hold an entry for every image at once.
    names: list[str] = []
    with suppress(OSError), os.scandir(image_directory) as entries:
        names = fnmatch.filter((entry.name for entry in entries), "[!.]*.llr")
    files = [*sorted(image_directory / name for name in names), _get_external_file(image_directory)]
    return [
        file
        for file in files
        if file.is_file() and file.resolve() != current_file.resolve()
        if describe_version(file) not in merged_files
    ]


def describe_version(file: Path) -> str:
    """Return a string that changes whenever `file` does."""
    return f"{file.name} {file.stat().st_mtime_ns}"


def record_saved_file(image_directory: Path, old_file: Path, new_file: Path) -> None:
    """Make `image_directory` open with `new_file`.

    That is recorded twice, because `old_file` may be unwritable, and because the pointer in the
    data directory does not move with `image_directory`. The labels are safe if both fail.
    """
    with suppress(OSError):
        pointer_file = _get_pointer_file(image_directory)
        pointer_file.parent.mkdir(exist_ok=True)
        pointer_file.write_bytes(os.fsencode(new_file))
    is_relative = new_file.is_relative_to(old_file.parent)
    successor = new_file.relative_to(old_file.parent) if is_relative else new_file
    with suppress(LabelerError):
        _set_successor(old_file, successor.as_posix())


def forget_saved_file(image_directory: Path) -> None:
    """Remove every reference from `image_directory` to a `save_as` file that is unreachable."""
    _get_pointer_file(image_directory).unlink(missing_ok=True)
    for default_file in (image_directory / DEFAULT_FILE_NAME, _get_external_file(image_directory)):
        files = _follow_successors(default_file)
        if len(files) > 1 and not files[-1].is_file():
            _set_successor(files[-2], None)


def is_writable(directory: Path) -> bool:
    # os.access ignores Windows permissions and those of network shares.
    probe_file = directory / f".llr-probe-{os.getpid()}"
    try:
        probe_file.touch()
        probe_file.unlink()
    except OSError:
        return False
    return True


def _find_saved_file(image_directory: Path, matches_directory: DirectoryPredicate) -> Path | None:
    pointer_file = _get_pointer_file(image_directory)
    if pointer_file.exists():
        return _read_pointer(pointer_file)
    for other_pointer in pointer_file.parent.glob("*.moved"):
        if belongs_to_moved_directory(_read_pointer(other_pointer), matches_directory):
            return _read_pointer(other_pointer.replace(pointer_file))
    return None


def _follow_successors(file: Path) -> list[Path]:
    """Return `file`, followed by each file to which the previous one was saved."""
    files = [file]
    while successor := _read_settings(files[-1]).get(SUCCESSOR_SETTING):
        if (next_file := files[-1].parent / successor) in files:
            break
        files.append(next_file)
    return files


def _set_successor(file: Path, successor: str | None) -> None:
    with translate_errors(file, is_write=True), closing(open_project_file(file)) as connection:
        save_settings(connection, {SUCCESSOR_SETTING: successor})


def _read_settings(file: Path) -> dict[str, Any]:
    """Return the settings of a file of any format version; none if it is unreadable."""
    with (
        suppress(LabelerError),
        translate_errors(file),
        closing(connect_unmigrated(file)) as source,
    ):
        return load_settings(source)
    return {}


def _read_pointer(pointer_file: Path) -> Path:
    return Path(os.fsdecode(pointer_file.read_bytes()))


def _has_entries(directory: Path) -> bool:
    with suppress(OSError), os.scandir(directory) as entries:
        return any(entries)
    return False


def _get_external_file(image_directory: Path) -> Path:
    return get_data_directory() / "projects" / f"{hash_path(image_directory)}.llr"


def _get_pointer_file(image_directory: Path) -> Path:
    return _get_external_file(image_directory).with_suffix(".moved")
