"""The open project file: moving it, and merging or reporting its other versions."""

import logging
import threading
from pathlib import Path

from llr_labeler.errors import LabelerError
from llr_labeler.progress import ProgressCallback, ignore_progress
from llr_labeler.services.divergence import merge_divergence
from llr_labeler.services.importing import ImportReport, ImportService
from llr_labeler.services.recovery import find_lost_backup
from llr_labeler.services.store import ProjectStore
from llr_labeler.storage import backups, location
from llr_labeler.storage.database import Database

logger = logging.getLogger(__name__)


class ProjectFileService:
    def __init__(
        self,
        database: Database,
        store: ProjectStore,
        importer: ImportService,
        image_directory: Path,
    ) -> None:
        self.lost_backup: Path | None = None  # of a deleted project that this empty one replaces
        self._database = database
        self._store = store
        self._importer = importer
        self._image_directory = image_directory
        self._notices: list[str] = []
        self._merged_divergence_count = 0
        self._divergence_lock = threading.RLock()
        self._is_merging = False

    @property
    def file(self) -> Path:
        return self._database.file

    def inspect_backups(self, is_new_file: bool) -> None:
        """Set `lost_backup` if the project is empty, or ensure that it has a backup otherwise."""
        with self._store.read() as repository:
            is_empty = not repository.annotations.get_last_id()
        if not is_empty:
            backed_up_ids = map(backups.parse_project_id, backups.list_backups(self.file))
            if self._database.project_id not in backed_up_ids:
                self._database.request_backup()
        # Searching the backups of all other directories is too slow for every opening.
        elif lost_backup := find_lost_backup(
            self.file,
            self._image_directory,
            self._store.settings.get("created", ""),
            include_moved=is_new_file,
        ):
            self.lost_backup = lost_backup
            logger.warning(
                "%s is new, but there is a backup of an earlier project file in its place. "
                "`llr-labeler restore` recovers it.",
                self.file,
            )

    def save_as(self, file: Path) -> None:
        if file.exists():
            raise LabelerError(f"{file} exists already; choose a new name.")
        old_file = self.file
        self._database.move_to_file(file)
        self._store.save_settings(**{location.SUCCESSOR_SETTING: None})
        location.record_saved_file(self._image_directory, old_file, file)
        self._record_merged(old_file)

    def merge_file(
        self, file: Path, overwrite: bool = False, progress: ProgressCallback = ignore_progress
    ) -> ImportReport:
        report = self._importer.merge_project(file, overwrite, progress)
        self._record_merged(file)
        return report

    def find_unmerged_files(self) -> list[Path]:
        """Return the directory's other project files, unless merged since they last changed."""
        merged_files = self._store.settings.get("merged_files", [])
        return location.find_unmerged_files(self._image_directory, self.file, merged_files)

    def merge_divergences(self) -> None:
        """Merge back the labels that were lost when the file was overwritten by another copy."""
        with self._divergence_lock:
            if self._is_merging:  # the merge's own edits call this method again
                return
            self._is_merging = True
            try:
                for divergence in self._database.divergences[self._merged_divergence_count :]:
                    report = merge_divergence(self._store, self._importer, divergence)
                    self._merged_divergence_count += 1
                    self._report_divergence(divergence.conflict_file, report)
            finally:
                self._is_merging = False

    def pop_notices(self) -> list[str]:
        return [self._notices.pop(0) for _ in range(len(self._notices))]

    def _report_divergence(self, conflict_file: Path, report: ImportReport) -> None:
        notice = (
            f"{self.file.name} was overwritten by another copy, perhaps by a sync client. "
            f"Your labels were merged into it (added: {report.added:,}, differing: "
            f"{len(report.conflicts):,}). Your version is kept as {conflict_file.name}."
        )
        logger.warning("%s", notice)
        self._notices.append(notice)
        self._record_merged(conflict_file)

    def _record_merged(self, file: Path) -> None:
        if file.is_file():
            merged_files = self._store.settings.get("merged_files", [])
            self._store.save_settings(merged_files=[*merged_files, location.describe_version(file)])
