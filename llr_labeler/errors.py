"""The exceptions that callers are expected to catch."""

from pathlib import Path


class LabelerError(ValueError):
    """An error that the user can correct. Views display the message unchanged."""


class Cancelled(Exception):
    """Raised by a progress callback to stop the operation that called it."""


class SaveError(LabelerError):
    """A transaction was not committed, and none of its changes were applied."""


class FileModifiedError(LabelerError):
    """An image file was overwritten by another image after the directory was scanned."""


class CorruptProjectError(LabelerError):
    """The project file `file` is invalid. `backup_file` is its latest backup, if it has one."""

    def __init__(self, file: Path, reason: str, backup_file: Path | None) -> None:
        advice = (
            "`llr-labeler restore` recovers the latest backup."
            if backup_file
            else "There is no backup; move the file away to start again."
        )
        super().__init__(f"{file} is damaged ({reason}) and was not modified. {advice}")
        self.file = file
        self.reason = reason
        self.backup_file = backup_file


class ProjectFileUnavailableError(LabelerError):
    """The file `file`, to which `save_as` moved the project of `image_directory`, is missing."""

    def __init__(self, file: Path, image_directory: Path) -> None:
        super().__init__(
            f"The labels of {image_directory} are saved in {file}, which cannot be reached. "
            "Reconnect its drive. If the file is lost, `llr-labeler restore` recovers the latest "
            "backup."
        )
        self.file = file
        self.image_directory = image_directory
