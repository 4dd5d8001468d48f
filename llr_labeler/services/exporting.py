"""Exporting labels and predictions."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from llr_labeler.arrays import BATCH_SIZE, Ints, iterate_batches
from llr_labeler.dataset import RowIndex
from llr_labeler.domain.annotations import Origin
from llr_labeler.domain.predictions import PredictionArrays
from llr_labeler.domain.snapshot import LabelSnapshot
from llr_labeler.formats import ExportRecord, ExportRequest, write_labels
from llr_labeler.progress import ProgressCallback, ignore_progress
from llr_labeler.services.extraction import ExtractionService
from llr_labeler.services.file_tracker import FileTracker
from llr_labeler.services.review import ReviewService
from llr_labeler.services.settings import SettingsService
from llr_labeler.services.store import ProjectStore

_MAX_VERIFIED_PREDICTIONS = 20_000
_VERIFICATION_SAMPLE_SIZE = 1000
_ORIGIN_NAMES = [origin.name.lower() for origin in Origin]


class ExportResult(NamedTuple):
    image_count: int
    preserved_files: list[Path]  # copies of what the export would otherwise have destroyed


class ExportService:
    def __init__(
        self,
        store: ProjectStore,
        index: RowIndex,
        tracker: FileTracker,
        settings: SettingsService,
        extraction: ExtractionService,
        review: ReviewService,
    ) -> None:
        self._store = store
        self._index = index
        self._tracker = tracker
        self._settings = settings
        self._extraction = extraction
        self._review = review

    def export_labels(
        self,
        path: Path,
        predictions: bool = False,
        format: str | None = None,
        *,
        classifier: str | None = None,
        accepted: bool = False,
        link: bool = False,
        val_fraction: float = 0.0,
        progress: ProgressCallback = ignore_progress,
    ) -> ExportResult:
        """Write the human labels, with all `predictions` or only the `accepted` ones."""
        snapshot = self._store.snapshot
        arrays = PredictionArrays.create_empty(len(snapshot))
        if predictions:
            classifier = self._settings.resolve_classifier(classifier)
            arrays = self._extraction.models.predict_unlabelled(classifier, snapshot, progress)
        elif accepted and snapshot.acceptances:
            arrays = PredictionArrays(snapshot.accepted_class_ids, snapshot.acceptances.confidence)
        groups = self._review.find_duplicate_groups(progress) if val_fraction else []
        rows = np.flatnonzero(snapshot.labelled_mask | (arrays.class_ids >= 0))
        self._verify_images(snapshot, rows, progress)
        request = ExportRequest(
            self._index.listing.directory,
            self._iterate_records(snapshot, arrays, rows),
            len(rows),
            link,
            val_fraction,
            list(map(self._index.get_paths, groups)),
            self._settings.current.seed,
        )
        return ExportResult(len(rows), write_labels(Path(path), request, format, progress))

    def _verify_images(
        self, snapshot: LabelSnapshot, rows: Ints, progress: ProgressCallback
    ) -> None:
        """Raise FileModifiedError if files were overwritten or renumbered since the scan.

        Examining a file takes longer than exporting its row, so of very many plain predictions
        only a random sample is examined, unless that finds a modified file.
        """
        is_plain = snapshot.unlabelled_mask[rows] & (snapshot.accepted_class_ids[rows] < 0)
        if np.count_nonzero(is_plain) > _MAX_VERIFIED_PREDICTIONS:
            sample = np.random.default_rng(0).choice(rows[is_plain], _VERIFICATION_SAMPLE_SIZE)
            if not self._tracker.verify_images(sample):
                rows = rows[~is_plain]
        for number, batch in enumerate(iterate_batches(rows)):
            progress("Verifying images", number * BATCH_SIZE, len(rows))
            self._tracker.verify_images(batch)

    def _iterate_records(
        self, snapshot: LabelSnapshot, predictions: PredictionArrays, rows: Ints
    ) -> Iterator[ExportRecord]:
        names = {id: record.name for id, record in snapshot.classes.items()}
        columns = (
            snapshot.class_ids,
            snapshot.columns.origins,
            predictions.class_ids,
            predictions.confidence,
            snapshot.accepted_class_ids,
        )
        for batch in iterate_batches(rows):
            for path, class_id, origin, predicted_id, confidence, accepted_id in zip(
                self._index.get_paths(batch),
                *(column[batch].tolist() for column in columns),
                strict=True,
            ):
                if class_id >= 0:
                    yield ExportRecord(path, names[class_id], "human", None, _ORIGIN_NAMES[origin])
                else:
                    source = "accepted" if accepted_id >= 0 else "model"
                    yield ExportRecord(path, names[predicted_id], "predicted", confidence, source)
