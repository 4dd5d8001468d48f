"""Restoring a project file that is corrupt, deleted or unreachable."""

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from llr_labeler.errors import CorruptProjectError, LabelerError, ProjectFileUnavailableError
from llr_labeler.services.directory_matcher import DirectoryMatcher
from llr_labeler.storage import backups, location
from llr_labeler.storage.project_files import (
    open_migrated_copy,
    open_project_file,
    translate_errors,
)
from llr_labeler.storage.repository import ProjectRepository


class RecoveryResult(NamedTuple):
    file: Path
    displaced_file: Path | None  # what `file` held before, if anything


def locate_project_file(image_directory: Path) -> Path:
    return location.locate_project_file(
        image_directory, DirectoryMatcher(image_directory).matches_files_or_names
    )


def forget_saved_file(image_directory: Path) -> None:
    """Make `image_directory` stop opening with an unreachable `save_as` file."""
    location.forget_saved_file(Path(image_directory).resolve())


def recover_project(image_directory: Path, project_file: Path | None = None) -> RecoveryResult:
    """Restore the directory's project file, or raise LabelerError if there is nothing to restore.

    The backup of an unreachable `save_as` file is restored to the directory's default file.
    """
    image_directory = Path(image_directory).expanduser().resolve()
    try:
        file = (
            Path(project_file).resolve() if project_file else locate_project_file(image_directory)
        )
    except ProjectFileUnavailableError as error:
        if not (backup_file := find_backup(error.file, image_directory)):
            raise LabelerError(
                f"There is no backup of {error.file}. To use the earlier project file, add "
                f"--project {image_directory / location.DEFAULT_FILE_NAME}."
            ) from error
        forget_saved_file(image_directory)
        return _restore_backup(backup_file, locate_project_file(image_directory), is_valid=True)
    return restore_project_file(file, image_directory, replace_valid=False)


def restore_project_file(file: Path, image_directory: Path, replace_valid: bool) -> RecoveryResult:
    """Replace `file` by its latest backup.

    If `file` is valid but was created in place of a deleted one, that one's backup is used.
    Any other valid file is replaced only with `replace_valid`.
    """
    creation_time, is_blank = None, False
    if file.exists():
        with suppress(CorruptProjectError), closing(open_project_file(file)) as connection:
            repository = ProjectRepository(connection)
            creation_time = repository.load_settings().get("created", "")
            is_blank = not repository.annotations.get_last_id() and not repository.load_classes()
    backup_file = find_backup(file, image_directory, creation_time)
    if backup_file is None and creation_time is not None:
        if not replace_valid:
            raise LabelerError("The project opens, so nothing was restored.")
        backup_file = find_backup(file, image_directory)
    if backup_file is None:
        raise LabelerError(f"There is no backup of {file}.")
    result = _restore_backup(backup_file, file, is_valid=creation_time is not None)
    if is_blank and result.displaced_file:  # it was created on opening, and holds nothing
        result.displaced_file.unlink()
        return RecoveryResult(file, None)
    return result


def find_backup(file: Path, image_directory: Path, creation_time: str | None = None) -> Path | None:
    """Return the latest valid backup of `file`, made under its current path or before
    `image_directory` was moved. With `creation_time`, that of a project that `file` replaced.
    """
    matcher = DirectoryMatcher(image_directory, searches_renamed=True)
    own_files = backups.list_backups(file)
    for backup_file, repository in _open_backups(file, creation_time, include_moved=True):
        if backup_file in own_files or matcher.matches_files(repository):
            return backup_file
    return None


def find_lost_backup(
    file: Path, image_directory: Path, creation_time: str, include_moved: bool
) -> Path | None:
    """Return the latest backup of a deleted project with the same images, which `file` replaced."""
    matcher, tried_directories = DirectoryMatcher(image_directory), set()
    for backup_file, repository in _open_backups(file, creation_time, include_moved):
        if backup_file.parent in tried_directories:
            break
        if matcher.matches_files(repository):
            return backup_file
        tried_directories.add(backup_file.parent)
    return None


def _open_backups(
    file: Path, creation_time: str | None, include_moved: bool
) -> Iterator[tuple[Path, ProjectRepository]]:
    """Yield valid backups, newest first, each open until the next is requested."""
    files = backups.list_backups(file)
    if include_moved:
        for backup_file in set(backups.list_latest_backups()) - set(files):
            if old_directory := location.read_image_directory(backup_file):
                old_file = old_directory / file.name
                # If its file still exists, the directory was copied: that is no deleted project.
                is_lost = creation_time is None or not old_file.exists()
                if is_lost and backup_file in backups.list_backups(old_file):
                    files.append(backup_file)
    for backup_file in sorted(files, key=lambda path: path.name, reverse=True):
        if creation_time is None or backup_file.name < creation_time:
            with suppress(LabelerError), open_migrated_copy(backup_file) as connection:
                yield backup_file, ProjectRepository(connection)


def _restore_backup(backup_file: Path, file: Path, is_valid: bool) -> RecoveryResult:
    """A displaced file that `is_valid` keeps its suffix, so that it is offered for merging."""
    timestamp = backups.format_timestamp()
    name = (
        f"{file.stem}.replaced-{timestamp}.llr" if is_valid else f"{file.name}.damaged-{timestamp}"
    )
    with translate_errors(file, is_write=True):
        backups.restore_backup(backup_file, file, displaced_file := file.with_name(name))
    # The restored project becomes the latest backup, ahead of any that it displaced.
    with closing(open_project_file(file)) as connection, translate_errors(file):
        backups.create_backup(connection, file)
    return RecoveryResult(file, displaced_file if displaced_file.exists() else None)
