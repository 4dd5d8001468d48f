"""Lookup of listing rows by relative path."""

from collections.abc import Iterable, Sequence

import numpy as np
from xxhash import xxh3_64_intdigest

from llr_labeler.arrays import Ints, find_sorted_indices, iterate_batches
from llr_labeler.dataset.listing import Listing, compute_path_keys
from llr_labeler.dataset.path_list import encode_text
from llr_labeler.domain.files import compute_path_key
from llr_labeler.errors import LabelerError


class RowIndex:
    """Uses sorted path keys, because a dictionary takes 100 MB for a million paths."""

    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self._order = np.argsort(listing.path_keys)
        self._sorted_keys = listing.path_keys[self._order]

    def find_rows_by_key(self, path_keys: Ints) -> Ints:
        """Return the row of each signed or unsigned 64-bit key, or -1."""
        if not len(self._sorted_keys):
            return np.full(len(path_keys), -1)
        indices = find_sorted_indices(self._sorted_keys, path_keys.astype(np.uint64, copy=False))
        return np.where(indices >= 0, self._order[indices], -1)

    def find_rows(self, paths: Iterable[str]) -> Ints:
        """Return the row of each path, in either Unicode normal form, or -1."""
        paths = list(paths)
        rows = self.find_rows_by_key(compute_path_keys(paths))
        start = 0
        for batch in iterate_batches(paths):
            if not "".join(batch).isascii():
                # If the listing has several forms of one path, the key of each non-NFC form is
                # the hash of its exact bytes.
                exact_keys = map(xxh3_64_intdigest, map(encode_text, batch))
                exact_rows = self.find_rows_by_key(np.fromiter(exact_keys, np.uint64))
                np.copyto(rows[start : start + len(batch)], exact_rows, where=exact_rows >= 0)
            start += len(batch)
        return rows

    def find_row(self, path: str) -> int:
        """Equivalent to `find_rows([path])[0]`, without allocating arrays for a listed path."""
        index = self._sorted_keys.searchsorted(np.uint64(compute_path_key(path)))
        if index < len(self._order) and self.listing.paths[row := int(self._order[index])] == path:
            return row
        return int(self.find_rows([path])[0])

    def get_rows(self, paths: Iterable[str]) -> Ints:
        """Return the row of each path. Raise LabelerError if one is not listed."""
        paths = [paths] if isinstance(paths, str) else [str(path) for path in paths]
        rows = self.find_rows(paths)
        if (rows < 0).any():
            raise LabelerError(
                f"{paths[int(rows.argmin())]!r} is not an image in {self.listing.directory}."
            )
        return rows

    def get_paths(self, rows: Ints | Sequence[int]) -> list[str]:
        return self.listing.paths.get_paths(rows)
