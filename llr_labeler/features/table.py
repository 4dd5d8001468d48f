"""The feature matrix of one directory: cached on disk, and filled while it is in use."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from llr_labeler.arrays import Ints, Mask
from llr_labeler.cache import CacheLease, trim_feature_cache
from llr_labeler.dataset import ImageReader, compare_perceptual_hashes
from llr_labeler.domain.files import Fingerprint
from llr_labeler.errors import Cancelled, LabelerError
from llr_labeler.features.backends.job import FEATURE_DTYPE, Failure
from llr_labeler.features.brightness import measure_brightness
from llr_labeler.features.cache import failure_log, translate_cache_errors
from llr_labeler.features.cache.catalog import CacheCatalog
from llr_labeler.features.cache.importer import CacheRowImporter
from llr_labeler.features.cache.remapped import create_row_reader
from llr_labeler.features.cache.row_block import RowBlock
from llr_labeler.features.cache.row_store import RowStore
from llr_labeler.features.cache.validity_bitmap import load_valid_mask
from llr_labeler.features.embedding_file import EmbeddingFile
from llr_labeler.features.extraction import ExtractionRun
from llr_labeler.features.extractors import create_extractor
from llr_labeler.features.extractors.base import Extractor
from llr_labeler.features.perceptual_hash_matrix import PerceptualHashMatrix
from llr_labeler.progress import ProgressCallback, ignore_progress

STAGE = "Extracting features"
PROGRESS_INTERVAL_SECONDS = 0.05


class FeatureTable:
    """A row of `matrix` for each row of the listing, which is defined where `ready_mask` is true.

    `name` is an extractor's name, or the path of an .npz file. One thread may call
    `extract_missing` while others read.
    """

    def __init__(self, reader: ImageReader, name: str | Path) -> None:
        self.name = str(name)
        self._reader = reader
        self._source: Extractor | EmbeddingFile
        if self.name.lower().endswith(".npz"):
            self._source = EmbeddingFile(Path(name))
            dtype = self._source.dtype
        else:
            self._source, dtype = create_extractor(reader, self.name), FEATURE_DTYPE
        row_count = len(reader.listing)
        self.ready_mask = np.zeros(row_count, bool)
        # {row: reason}. It is replaced, never mutated, so that other threads can iterate over it.
        self.unreadable: dict[int, str] = {}
        self._permanent_failures: dict[int, str] = {}
        self._unpublished_failures: dict[int, Failure] = {}
        self._extraction_lock = threading.Lock()
        self._is_closed = False
        self._next_progress_time = 0.0
        with translate_cache_errors():
            self._catalog = CacheCatalog(self._source.key, reader.listing)
            self._lease = CacheLease(self._catalog.directory)
            self._store = RowStore(
                self._catalog.directory, row_count, self._source.dimension_count, dtype
            )
            self._perceptual_hashes = PerceptualHashMatrix(reader, self._store)
            try:
                self._load_cache()
            except BaseException:
                self._lease.release()
                raise

    @property
    def is_complete(self) -> bool:
        return self._count_processed_rows() >= len(self.ready_mask)

    def get_row_reader(self) -> NDArray[Any]:
        """Return `matrix` for indexing by row arrays, without making a large one resident."""
        return create_row_reader(self.matrix)

    def get_cached_fingerprints(self, rows: Ints | Sequence[int]) -> list[Fingerprint | None]:
        """Return the fingerprint that each file had at the scan, or None. No image is read."""
        return self._store.read_fingerprints(np.asarray(rows, np.intp))

    def compare_images(self, first_rows: Ints, second_rows: Ints) -> Mask:
        """Return whether each pair of rows shows the same image; False if one is unreadable.

        Files without a cached fingerprint are decoded.
        """
        hashes = cast(NDArray[np.uint8], self._perceptual_hashes)
        first_rows, second_rows = np.asarray(first_rows, np.intp), np.asarray(second_rows, np.intp)
        # An unreadable file is not read again, because it may block.
        result_mask = np.ones(len(first_rows), bool)
        if unreadable := self.unreadable:
            result_mask[:] = [
                first_row not in unreadable and second_row not in unreadable
                for first_row, second_row in zip(
                    first_rows.tolist(), second_rows.tolist(), strict=True
                )
            ]
        result_mask[result_mask] = compare_perceptual_hashes(
            hashes, first_rows[result_mask], second_rows[result_mask]
        )
        return result_mask

    def extract_missing(self, progress: ProgressCallback = ignore_progress) -> None:
        """Compute the rows that are not ready, including those whose failure was transient."""
        with self._extraction_lock:
            if self._is_closed:
                raise Cancelled
            self.unreadable = dict(self._permanent_failures)
            missing_mask = self._get_missing_mask()
            row_count = len(missing_mask)
            progress(STAGE, self._count_processed_rows(), row_count)
            if not missing_mask.any():
                return
            self._check_usable()
            self._next_progress_time = 0.0
            try:
                if isinstance(self._source, EmbeddingFile):
                    self._copy_embeddings(self._source, missing_mask, progress)
                else:
                    self._run_extractor(self._source, missing_mask, progress)
            finally:
                self._publish_failures()
            with translate_cache_errors():
                for predecessor in self._catalog.find_predecessors():
                    self._catalog.evict_superseded(predecessor)
                load_valid_mask(self._store)  # Writes the bitmap for the next opening.
            progress(STAGE, row_count, row_count)

    def close(self) -> None:
        """Cancel a running `extract_missing`, and permit eviction. `matrix` stays readable."""
        self._is_closed = True
        self._lease.release()

    def _load_cache(self) -> None:
        self._store.create_files()
        self._catalog.save_keys()
        self.matrix: NDArray[Any] = self._store.map_features()
        self.ready_mask |= load_valid_mask(self._store)
        self._permanent_failures = self._load_failures(self._store.directory)
        if self._get_missing_mask().any():
            if isinstance(self._source, EmbeddingFile):
                self._match_embeddings(self._source)
            self._import_predecessors()
            self._catalog.evict_obsolete_layouts()
            trim_feature_cache()
        self._permanent_failures = {
            row: reason
            for row, reason in self._permanent_failures.items()
            if not self.ready_mask[row]
        }
        self.unreadable = dict(self._permanent_failures)

    def _match_embeddings(self, embedding_file: EmbeddingFile) -> None:
        self._target_rows = embedding_file.match_rows(self._reader.listing)
        absent_mask = np.ones(len(self.ready_mask), bool)
        absent_mask[self._target_rows[self._target_rows >= 0]] = False
        reason = f"It is not in {embedding_file.file.name}."
        self._permanent_failures |= dict.fromkeys(np.flatnonzero(absent_mask).tolist(), reason)

    def _import_predecessors(self) -> None:
        """Copy the rows and failures of unchanged files from earlier listings' caches."""
        for predecessor in self._catalog.find_predecessors():
            is_redundant = True
            if isinstance(self._source, Extractor):
                with closing(self._create_importer()) as importer:
                    is_redundant = importer.import_by_stat_hash(predecessor)
            self._save_failures(self._load_failures(predecessor))
            # Otherwise `extract_missing` may match its remaining rows by content hash.
            if is_redundant or not self._get_missing_mask().any():
                self._catalog.evict_superseded(predecessor)

    def _create_importer(self, on_poll: Callable[[], None] = lambda: None) -> CacheRowImporter:
        return CacheRowImporter(
            self._store,
            self._reader.listing.stat_hashes,
            self.ready_mask,
            lambda: measure_brightness(self._reader, on_poll).checksum,
        )

    def _run_extractor(
        self, extractor: Extractor, missing_mask: Mask, progress: ProgressCallback
    ) -> None:
        def on_update(failures: dict[int, Failure]) -> None:
            self._report_progress(self.ready_mask, failures, progress)

        with closing(self._create_importer(lambda: on_update({}))) as importer:
            with translate_cache_errors():
                for predecessor in self._catalog.find_predecessors():
                    importer.index_content_hashes(predecessor, is_predecessor=True)
                for related_cache in self._catalog.find_related_caches():
                    importer.index_content_hashes(related_cache, is_predecessor=False)
            ExtractionRun(
                self._reader, extractor, self._store, importer, self.ready_mask, on_update
            ).extract_rows(missing_mask)

    def _copy_embeddings(
        self, embedding_file: EmbeddingFile, missing_mask: Mask, progress: ProgressCallback
    ) -> None:
        # Such a file is often sorted by class, so its first rows would be a biased sample: all
        # rows become ready together.
        stored_mask = self.ready_mask.copy()
        failure = Failure(
            f"Its features in {embedding_file.file.name} are not finite numbers.", is_permanent=True
        )
        target_rows = np.where(missing_mask[self._target_rows], self._target_rows, -1)
        for rows, features in embedding_file.iterate_features(target_rows):
            finite_mask = np.asarray(np.isfinite(features).all(axis=1))
            failures = dict.fromkeys(rows[~finite_mask].tolist(), failure)
            self._report_progress(stored_mask, failures, progress)
            self._store.write_block(RowBlock.from_features(rows, features).select_rows(finite_mask))
            stored_mask[rows[finite_mask]] = True
        self.ready_mask |= stored_mask

    def _report_progress(
        self, stored_mask: Mask, failures: dict[int, Failure], progress: ProgressCallback
    ) -> None:
        self._check_usable()
        self._unpublished_failures |= failures
        if time.monotonic() >= self._next_progress_time:
            self._publish_failures()
            processed_count = int(np.count_nonzero(stored_mask)) + len(self.unreadable)
            progress(STAGE, processed_count, len(stored_mask))
            self._next_progress_time = time.monotonic() + PROGRESS_INTERVAL_SECONDS
            self._check_usable()

    def _check_usable(self) -> None:
        if self._is_closed:
            raise Cancelled
        if not self._lease.is_valid:
            raise LabelerError("The feature cache was deleted while in use. Open the folder again.")

    def _count_processed_rows(self) -> int:
        return int(np.count_nonzero(self.ready_mask)) + len(self.unreadable)

    def _get_missing_mask(self) -> Mask:
        missing_mask = ~self.ready_mask
        missing_mask[list(self._permanent_failures)] = False
        return missing_mask

    def _publish_failures(self) -> None:
        failures, self._unpublished_failures = self._unpublished_failures, {}
        if failures:
            self._save_failures(
                {row: failure.reason for row, failure in failures.items() if failure.is_permanent}
            )
            reasons = {row: failure.reason for row, failure in failures.items()}
            self.unreadable = self.unreadable | reasons

    def _load_failures(self, cache_directory: Path) -> dict[int, str]:
        reasons = failure_log.load_failures(cache_directory, self._reader.listing.stat_hashes)
        return {
            row: reason
            for row, reason in reasons.items()
            if not self.ready_mask[row] and row not in self._permanent_failures
        }

    def _save_failures(self, reasons: dict[int, str]) -> None:
        self._permanent_failures |= reasons
        stat_hashes = self._reader.listing.stat_hashes
        failure_log.append_failures(self._store.directory, stat_hashes, reasons)
