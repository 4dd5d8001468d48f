"""The rows that remain to be extracted, from which a back end takes batches."""

from collections import deque
from collections.abc import Callable

import numpy as np

from llr_labeler.arrays import Ints
from llr_labeler.dataset import Listing
from llr_labeler.features.backends.job import FileBatch


class BatchQueue:
    """Supplies `rows` in order. `filter_rows` returns those of a batch that are still required."""

    def __init__(self, listing: Listing, rows: Ints, filter_rows: Callable[[Ints], Ints]) -> None:
        self._listing = listing
        self._rows = rows
        self._filter_rows = filter_rows
        self._retry_rows: deque[int] = deque()

    def __len__(self) -> int:
        return len(self._rows) + len(self._retry_rows)

    def pop_batch(self, max_size: int) -> FileBatch | None:
        """Remove and return at most `max_size` files, or None if the queue is empty."""
        if self._retry_rows:
            return self._create_batch(np.array([self._retry_rows.popleft()]))
        while len(self._rows):
            rows, self._rows = self._filter_rows(self._rows[:max_size]), self._rows[max_size:]
            if len(rows):
                return self._create_batch(rows)
        return None

    def retry_individually(self, batch: FileBatch) -> None:
        """Requeue the files of a failed `batch` one per batch, to identify the cause."""
        self._retry_rows.extend(batch.rows.tolist())

    def _create_batch(self, rows: Ints) -> FileBatch:
        listing = self._listing
        return FileBatch(
            rows,
            listing.paths.get_paths(rows),
            listing.path_keys[rows].tolist(),
            listing.stat_hashes[rows].tolist(),
            int(listing.sizes[rows].max()),
        )
