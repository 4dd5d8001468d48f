"""The perceptual hashes of a listing, as a matrix that is loaded from the cache on demand."""

from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from llr_labeler.arrays import Ints, iterate_batches
from llr_labeler.dataset import (
    MAX_PERCEPTUAL_HASH_SIZE,
    ImageReader,
    compute_fingerprint,
    find_modified_rows,
)
from llr_labeler.domain.files import Fingerprint
from llr_labeler.features.cache.row_store import RowStore

# `compare_perceptual_hashes` rejects most pairs on this many leading bytes.
PREFIX_SIZE = 32


class PerceptualHashMatrix:
    """Supports `matrix[rows, column_slice]` over zero-padded hashes; all zeros if unreadable.

    Only the prefixes of the rows that were accessed stay in memory. A file without a cached
    fingerprint is decoded, and its fingerprint is then cached.
    """

    def __init__(self, reader: ImageReader, store: RowStore) -> None:
        self.shape = (store.row_count, MAX_PERCEPTUAL_HASH_SIZE)
        self._reader = reader
        self._store = store
        # Zeros occupy no memory until they are written. A hash never starts with a zero byte.
        self._prefixes = np.zeros((store.row_count, PREFIX_SIZE), np.uint8)

    def __getitem__(self, key: tuple[Ints, slice]) -> NDArray[np.uint8]:
        rows, columns = key
        width = columns.indices(MAX_PERCEPTUAL_HASH_SIZE)[1]
        if width > PREFIX_SIZE:
            return self._load_hashes(rows, width)[:, columns]
        prefixes = self._prefixes.take(rows, axis=0)
        if not prefixes[:, 0].all():
            for batch in iterate_batches(np.unique(rows[prefixes[:, 0] == 0])):
                self._prefixes[batch] = self._load_hashes(batch, PREFIX_SIZE)
            prefixes = self._prefixes.take(rows, axis=0)
        return prefixes[:, columns]

    def _load_hashes(self, rows: Ints, width: int) -> NDArray[np.uint8]:
        """Return the first `width` bytes of each row's hash."""
        hashes = []
        computed_fingerprints = {}
        for row, fingerprint in zip(
            rows.tolist(), self._store.read_fingerprints(rows), strict=True
        ):
            if fingerprint is None:
                fingerprint = compute_fingerprint(self._reader, row)
                if all(fingerprint):
                    computed_fingerprints[row] = fingerprint
            hashes.append(fingerprint.perceptual_hash)
        if computed_fingerprints:
            self._save_fingerprints(computed_fingerprints)
        return np.array(hashes, f"S{width}").view(np.uint8).reshape(len(rows), width)

    def _save_fingerprints(self, fingerprints: dict[int, Fingerprint]) -> None:
        rows = np.array(list(fingerprints))
        rows = np.setdiff1d(rows, find_modified_rows(self._reader.listing, rows))
        with suppress(OSError):  # They are computed again when they are next required.
            self._store.write_fingerprints(rows, [fingerprints[row] for row in rows.tolist()])
