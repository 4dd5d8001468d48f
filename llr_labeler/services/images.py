"""The images of the directory, and the labels whose image has left it."""

import logging
from contextlib import suppress

import numpy as np
from PIL import Image

from llr_labeler.arrays import Ints, iterate_batches
from llr_labeler.dataset import ImageReader, ListingDigest, RowIndex, ThumbnailCache
from llr_labeler.domain.change_set import PopulationChangeCause
from llr_labeler.errors import LabelerError, SaveError
from llr_labeler.progress import ProgressCallback
from llr_labeler.services.file_tracker import FileTracker, MatchResult
from llr_labeler.services.store import ProjectStore

LISTING_DIGEST = "listing_digest"  # the name of its stored arrays
_MAX_LOGGED_PATHS = 10

logger = logging.getLogger(__name__)


class ImageService:
    """A row is an index into `listing.paths`, which includes unreadable files."""

    def __init__(
        self, index: RowIndex, reader: ImageReader, store: ProjectStore, tracker: FileTracker
    ) -> None:
        self.index = index
        self.listing = index.listing
        self.reencoded_rows: Ints = np.empty(0, int)  # labelled, and re-saved since last opened
        self._reader = reader
        self._thumbnails = ThumbnailCache(reader)
        self._store = store
        self._tracker = tracker

    def read_image(
        self, row: int, max_side: int | None = None, use_own_range: bool = False
    ) -> Image.Image:
        return self._reader.read_image(row, max_side, use_own_range)

    def get_thumbnail(self, row: int, side: int) -> Image.Image:
        return self._thumbnails.get_thumbnail(row, side)

    def reconcile_files(self, progress: ProgressCallback) -> None:
        """Match the stored records to the directory and load the project. Call once, on opening."""
        store, digest = self._store, ListingDigest.from_listing(self.listing)
        with store.read() as repository:
            arrays = repository.load_arrays(LISTING_DIGEST)
        earlier_digest = ListingDigest.from_arrays(arrays) if arrays else None
        matches = self._tracker.match_records(earlier_digest, progress)
        store.load_state()
        self._report_reencoded(matches.reencoded_rows)
        # The next opening repeats all of this, so a full disk need not prevent this one.
        with suppress(SaveError):
            self._update_records(matches.outdated_rows, progress)
            self._save_listing(matches, digest, earlier_digest)

    def complete_records(self) -> None:
        """Add the hashes that extraction has computed to the records that were made without."""
        with suppress(LabelerError):  # the records remain usable, and an edit reports the failure
            with self._store.read() as repository:
                rows = self._store.find_rows(repository.files.find_incomplete_items())
            for batch in iterate_batches(rows[rows >= 0]):
                self._store.save_file_records(self._tracker.find_cached_matches(batch))

    def find_detached_labels(self) -> tuple[dict[str, str], dict[str, str]]:
        """Return {last path: class} for the labelled images that are not in the directory.

        The first holds those whose path no longer exists; the second, those whose path now holds
        another image that is unlabelled.
        """
        store, missing, replaced = self._store, {}, {}
        with store.read() as repository:
            snapshot, item_ids = store.snapshot, repository.annotations.load_annotated_items()
            item_ids = item_ids[store.find_rows(item_ids) < 0]
            paths = self._tracker.find_record_paths(item_ids)
            annotations = repository.annotations.load_annotations(item_ids)
            for path, row, annotation in zip(
                paths, self.index.find_rows(paths).tolist(), annotations, strict=True
            ):
                if annotation.class_id and row < 0:
                    missing[path] = snapshot.classes[annotation.class_id].name
                elif annotation.class_id and snapshot.unlabelled_mask[row]:
                    replaced[path] = snapshot.classes[annotation.class_id].name
        return missing, replaced

    def _update_records(self, rows: Ints, progress: ProgressCallback) -> None:
        is_annotated = ~self._store.snapshot.unannotated_mask[rows]
        done_count = 0
        for group, perceptual in ((rows[is_annotated], True), (rows[~is_annotated], False)):
            for batch in iterate_batches(group, 1000):
                progress("Recording changed files", done_count, len(rows))
                self._store.save_file_records(self._tracker.read_fingerprints(batch, perceptual))
                done_count += len(batch)

    def _save_listing(
        self, matches: MatchResult, digest: ListingDigest, earlier_digest: ListingDigest | None
    ) -> None:
        is_unchanged = earlier_digest is not None and digest.equals(earlier_digest)
        if is_unchanged and not len(matches.lost_file_ids) and not len(matches.returned_file_ids):
            return
        repository = self._store.repository
        with self._store.edit() as changes:
            repository.files.set_missing(matches.lost_file_ids, True)
            repository.files.set_missing(matches.returned_file_ids, False)
            repository.save_arrays(LISTING_DIGEST, digest.to_arrays())
            if earlier_digest is not None:
                changed_count = digest.count_population_change(earlier_digest)
                changes.record_population_change(changed_count, PopulationChangeCause.FILES)

    def _report_reencoded(self, rows: Ints) -> None:
        self.reencoded_rows = np.sort(rows[self._store.snapshot.labelled_mask[rows]])
        if count := len(self.reencoded_rows):
            paths = self.index.get_paths(self.reencoded_rows[:_MAX_LOGGED_PATHS])
            logger.warning(
                "Labels kept for files that changed but look the same: %s (%s%s).",
                *(f"{count:,}", ", ".join(paths), ", ..." if count > len(paths) else ""),
            )
