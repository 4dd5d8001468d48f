"""The result of a directory scan."""

import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from llr_labeler.arrays import Ints, iterate_batches
from llr_labeler.dataset.path_list import PathList, encode_text
from llr_labeler.dataset.stat_hash import matches_stat_hash
from llr_labeler.domain.files import compute_path_key


@dataclass(frozen=True, eq=False)
class Listing:
    """The image files of a directory. A row is an index into `paths` and the parallel arrays."""

    directory: Path
    paths: PathList
    sizes: NDArray[np.int64]
    mtimes: NDArray[np.int64]  # nanoseconds
    path_keys: NDArray[np.uint64]
    # Of path key, size, mtime and ctime, and of the file id where files share the other three.
    stat_hashes: NDArray[np.uint64]

    def __len__(self) -> int:
        return len(self.sizes)

    def sample_rows(self, count: int) -> list[int]:
        """Return a pseudo-random sample that mostly persists when files are added or removed."""
        if len(self) <= count:
            return np.argsort(self.path_keys).tolist()
        rows = np.argpartition(self.path_keys, count)[:count]
        return rows[np.argsort(self.path_keys[rows])].tolist()

    def select_rows(self, rows: Ints | Sequence[int]) -> "Listing":
        """Return a listing of `rows` only, in that order."""
        rows = np.asarray(rows, np.int64)
        paths = PathList.from_paths(self.paths.get_paths(rows))
        return Listing(
            self.directory,
            paths,
            self.sizes[rows],
            self.mtimes[rows],
            self.path_keys[rows],
            self.stat_hashes[rows],
        )


def compute_path_keys(paths: Sequence[str]) -> NDArray[np.uint64]:
    """Return `compute_path_key` of each path, normalising and encoding them in batches."""
    path_keys = [np.empty(0, np.uint64)]
    for batch in iterate_batches(paths):
        encoded_paths = encode_text(unicodedata.normalize("NFC", "\0".join(batch))).split(b"\0")
        if len(encoded_paths) == len(batch):
            path_keys.append(np.fromiter(map(xxh3_64_intdigest, encoded_paths), np.uint64))
        else:  # A path from a label file may contain NUL.
            path_keys.append(np.fromiter(map(compute_path_key, batch), np.uint64))
    return np.concatenate(path_keys)


def find_modified_rows(listing: Listing, rows: Ints | Sequence[int]) -> Ints:
    """Return those of `rows` whose file exists, but has a different stat hash than in the scan."""
    prefix = str(listing.directory).rstrip(os.sep) + os.sep
    modified_rows = []
    for batch in iterate_batches(np.asarray(rows, np.int64)):
        for row, path, path_key, stat_hash in zip(
            batch.tolist(),
            listing.paths.get_paths(batch),
            listing.path_keys[batch].tolist(),
            listing.stat_hashes[batch].tolist(),
            strict=True,
        ):
            try:
                stat_result = os.stat(prefix + path)  # noqa: PTH116 (pathlib is 3 times slower)
            except OSError:
                continue
            if not matches_stat_hash(stat_result, path_key, stat_hash):
                modified_rows.append(row)
    return np.array(modified_rows, np.int64)


def has_same_stamp(listing: Listing, row: int) -> bool:
    """Return whether the file has the size and mtime of the scan, and no other file had both."""
    try:
        stat_result = (listing.directory / listing.paths[row]).stat()
    except OSError:
        return False
    rows = np.flatnonzero(listing.mtimes == stat_result.st_mtime_ns)
    return rows[listing.sizes[rows] == stat_result.st_size].tolist() == [row]
