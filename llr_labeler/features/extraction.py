"""Filling a row store: selecting a back end, and writing the arrays that it returns."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace

import numpy as np

from llr_labeler.arrays import Ints, Mask
from llr_labeler.dataset import ImageReader
from llr_labeler.features.backends.batch_queue import BatchQueue
from llr_labeler.features.backends.in_process import run_in_process
from llr_labeler.features.backends.job import BatchResult, ExtractionJob, Failure
from llr_labeler.features.brightness import (
    BrightnessRequiredError,
    DeferredBrightness,
    measure_brightness,
)
from llr_labeler.features.cache import translate_cache_errors
from llr_labeler.features.cache.importer import CacheRowImporter
from llr_labeler.features.cache.row_block import HASH_SIZE
from llr_labeler.features.cache.row_store import RowStore
from llr_labeler.features.extractors.base import Extractor
from llr_labeler.features.timeouts import TIMEOUT_REASON

# A directory within both limits is extracted before worker processes would have started.
MAX_IN_PROCESS_FILES = 500
MAX_IN_PROCESS_BYTES = 2_000_000
ORDER_SEED = 0x11A
# This many timeouts without a successful read indicate a dead share, on which a timeout per file
# could take days.
MAX_CONSECUTIVE_TIMEOUTS = 16
UNRESPONSIVE_REASON = "The file was not read, because the folder stopped responding."


class ExtractionRun:
    """One attempt at each missing row, which sets the successful ones in `ready_mask`.

    `on_update` receives the new failures before every write and at regular intervals. It cancels
    the run by raising.
    """

    def __init__(
        self,
        reader: ImageReader,
        extractor: Extractor,
        store: RowStore,
        importer: CacheRowImporter,
        ready_mask: Mask,
        on_update: Callable[[dict[int, Failure]], None],
    ) -> None:
        self._reader = reader
        self._extractor = extractor
        self._store = store
        self._importer = importer
        self._ready_mask = ready_mask
        self._on_update = on_update
        self._failed_mask = np.zeros(len(ready_mask), bool)
        self._timeout_count = 0

    def extract_rows(self, missing_mask: Mask) -> None:
        prefixes = self._importer.get_indexed_prefixes()
        directory = self._reader.listing.directory
        job = ExtractionJob(directory, DeferredBrightness(), self._extractor, prefixes)
        # A random order makes the ready rows a uniform sample at all times.
        order = np.random.default_rng(ORDER_SEED).permutation(len(missing_mask))
        while len(rows := order[(missing_mask & ~self._ready_mask & ~self._failed_mask)[order]]):
            if self._timeout_count >= MAX_CONSECUTIVE_TIMEOUTS:
                self._on_update(dict.fromkeys(rows.tolist(), Failure(UNRESPONSIVE_REASON)))
                return
            try:
                self._run_job(job, rows)
            except BrightnessRequiredError:
                brightness = measure_brightness(self._reader, lambda: self._on_update({}))
                job = replace(job, brightness=brightness)
            else:
                # A remaining row matched a source row that proved invalid, and must be decoded.
                job = replace(job, cached_hash_prefixes=prefixes[:0])

    def _run_job(self, job: ExtractionJob, rows: Ints) -> None:
        queue = BatchQueue(self._reader.listing, rows, self._exclude_stored_rows)
        with closing(self._run_backends(job, queue)) as results:
            for result in results:
                self._apply_result(result or BatchResult())
                if self._timeout_count >= MAX_CONSECUTIVE_TIMEOUTS:
                    return

    def _run_backends(
        self, job: ExtractionJob, queue: BatchQueue
    ) -> Generator[BatchResult | None, None, None]:
        listing = self._reader.listing
        is_tiny = len(listing) <= MAX_IN_PROCESS_FILES
        is_tiny = is_tiny and listing.sizes.sum() <= MAX_IN_PROCESS_BYTES
        if is_tiny and not job.extractor.requires_workers:
            yield from run_in_process(job, queue)
        if len(queue):
            from llr_labeler.features.backends.local_workers import run_in_workers

            yield from run_in_workers(job, queue)

    def _apply_result(self, result: BatchResult) -> None:
        self._failed_mask[list(result.failures)] = True
        self._on_update(result.failures)
        if result.block:
            self._store.write_block(result.block)
            self._ready_mask[result.block.rows] = True
        if result.matched_hashes:
            content_hashes = np.array(list(result.matched_hashes.values()), f"V{HASH_SIZE}")
            rows = np.array(list(result.matched_hashes))
            self._importer.import_by_content_hash(rows, content_hashes)
        if result.block or result.matched_hashes:
            self._timeout_count = 0
        self._timeout_count += list(result.failures.values()).count(Failure(TIMEOUT_REASON))

    def _exclude_stored_rows(self, rows: Ints) -> Ints:
        """Set the `rows` that another process has stored as ready, and return the others."""
        with translate_cache_errors():
            self._ready_mask[self._store.read_valid_rows(rows).rows] = True
        return rows[~self._ready_mask[rows]]
