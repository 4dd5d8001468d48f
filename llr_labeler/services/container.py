"""Builds the services of one open project."""

import logging
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from llr_labeler.dataset import ImageReader, RowIndex, scan_directory
from llr_labeler.domain.snapshot import LabelSnapshot
from llr_labeler.errors import CorruptProjectError, LabelerError
from llr_labeler.progress import ProgressCallback
from llr_labeler.services import recovery
from llr_labeler.services.annotations import AnnotationService, ClassService
from llr_labeler.services.assignments import AssignmentService
from llr_labeler.services.audit import AuditService
from llr_labeler.services.confirmation import ConfirmationService
from llr_labeler.services.evaluation import EvaluationService
from llr_labeler.services.exporting import ExportService
from llr_labeler.services.extraction import ExtractionService
from llr_labeler.services.file_tracker import FileTracker
from llr_labeler.services.images import ImageService
from llr_labeler.services.importing import ImportService
from llr_labeler.services.label_queue import LabelQueue
from llr_labeler.services.map import MapService
from llr_labeler.services.predictions import PredictionService
from llr_labeler.services.project_file import ProjectFileService
from llr_labeler.services.reference import ReferenceService
from llr_labeler.services.review import ReviewService
from llr_labeler.services.sampling import RowSampler
from llr_labeler.services.selection import SelectionService
from llr_labeler.services.settings import SettingsService
from llr_labeler.services.simulation import SimulationService
from llr_labeler.services.store import ProjectStore
from llr_labeler.storage.database import Database
from llr_labeler.storage.project_files import create_project_file
from llr_labeler.storage.repository import ProjectRepository

logger = logging.getLogger(__name__)


class Services:
    """Any thread may call a service. Reading `snapshot` never blocks."""

    def __init__(
        self,
        directory: Path,
        project_file: Path | None,
        options: dict[str, Any],
        progress: ProgressCallback,
    ) -> None:
        listing = scan_directory(directory, progress)
        index, reader = RowIndex(listing), ImageReader(listing)
        with ExitStack() as cleanup:
            database, is_new_file = _open_database(listing.directory, project_file)
            cleanup.callback(database.close)
            repository = ProjectRepository(database.connection)
            tracker = FileTracker(repository.files, index, reader, database.autocommit)
            self._store = store = ProjectStore(database, repository, tracker, index)
            self.settings = settings = SettingsService(store, listing.directory, options)
            self.images = images = ImageService(index, reader, store, tracker)
            extraction = ExtractionService(reader, settings, tracker, images, "features" in options)
            cleanup.callback(extraction.close)

            assignments, sampler = AssignmentService(store), RowSampler(listing.path_keys, settings)
            self.extraction = extraction
            self.annotations = AnnotationService(store, assignments)
            self.classes = ClassService(store)
            self.reference = reference = ReferenceService(store, index)
            self.selection = SelectionService(store, settings, extraction, assignments, sampler)
            self.predictions = PredictionService(store, settings, extraction, assignments)
            self.evaluation = EvaluationService(
                store, settings, extraction, assignments, self.predictions, reference, sampler
            )
            self.simulation = SimulationService(listing.directory, settings, extraction, reference)
            self.review = ReviewService(store, index, extraction, self.predictions, self.selection)
            self.map = MapService(store, settings, extraction)
            self.audits = AuditService(store, index, settings, extraction)
            self.importer = ImportService(store, index, reader, tracker)
            self.exporter = ExportService(store, index, tracker, settings, extraction, self.review)
            self.project_file = ProjectFileService(
                database, store, self.importer, listing.directory
            )
            self.create_queue = partial(
                LabelQueue, store, settings, assignments, self.selection, reference
            )
            self.create_confirmation = partial(
                ConfirmationService, store, settings, extraction, assignments, sampler
            )

            store.before_edit = self.project_file.merge_divergences
            cleanup.callback(setattr, store, "before_edit", None)  # ends the reference cycle
            self.images.reconcile_files(progress)
            self.project_file.inspect_backups(is_new_file)
            settings.save_options(options)
            self._cleanup = cleanup.pop_all()

    @property
    def snapshot(self) -> LabelSnapshot:
        return self._store.snapshot

    def refresh(self) -> bool:
        """Load what other processes have saved, and return whether there was anything."""
        earlier_snapshot = self.snapshot
        self._store.refresh()
        self.project_file.merge_divergences()
        return self.snapshot is not earlier_snapshot

    def refresh_if_possible(self) -> LabelSnapshot:
        """Return the snapshot, which can be read and exported even if the file is unreachable."""
        try:
            self.refresh()
        except LabelerError as error:
            logger.warning("%s", error)
        return self.snapshot

    def close(self) -> None:
        with self._cleanup, suppress(LabelerError):
            self.refresh()  # in case the file has just been overwritten


def _open_database(image_directory: Path, project_file: Path | None) -> tuple[Database, bool]:
    """Return the database, and whether its file was created."""
    try:
        file = project_file or recovery.locate_project_file(image_directory)
        if is_new_file := not file.exists():
            create_project_file(file)
        return Database(file), is_new_file
    except CorruptProjectError as error:
        backup_file = recovery.find_backup(error.file, image_directory)
        raise CorruptProjectError(error.file, error.reason, backup_file) from error
