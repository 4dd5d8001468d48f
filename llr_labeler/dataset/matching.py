"""Matching of file records to listing rows after files were renamed, edited or replaced."""

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from llr_labeler.arrays import BATCH_SIZE, Ints, Mask, deduplicate_indices, iterate_batches
from llr_labeler.dataset.digest import ListingDigest, compute_stamps
from llr_labeler.dataset.fingerprint import is_same_image
from llr_labeler.dataset.key_arrays import compute_membership_mask, pair_equal_keys
from llr_labeler.dataset.listing import compute_path_keys
from llr_labeler.dataset.row_index import RowIndex
from llr_labeler.dataset.stat_hash import extend_hash
from llr_labeler.dataset.stat_matching import UNKNOWN, match_by_stat
from llr_labeler.domain.files import FileRecord, Fingerprint
from llr_labeler.progress import ProgressCallback, ignore_progress

# A metadata edit changes the file size by an unknown amount, so rows are searched in order of size
# difference, up to a number of bytes: a constant plus a multiple of the records' total size.
DATA_SEARCH_BYTES = 256 << 20
DATA_SEARCH_SIZE_FACTOR = 4
_FILE_OVERHEAD_BYTES = 64 << 10  # The cost of opening a file, in bytes read.
CHANGED_STAGE = "Following changed files"
MOVED_STAGE = "Following moved files"

# Hashes are folded to 64 bits, and 0 means unknown.
_RECORD_DTYPE = np.dtype(
    [
        *[(name, "i8") for name in ("id", "size", "mtime", "path_row")],
        *[(name, "u8") for name in ("path_key", "name_key", "content_hash", "data_hash")],
        *[(name, "?") for name in ("missing", "has_stat_hash")],
    ]
)
Records = NDArray[np.void]


class FileMatches(NamedTuple):
    file_ids: Ints
    rows: Ints
    reencoded_mask: Mask  # matched by the perceptual hash only
    moved_mask: Mask  # matched under another path


def match_files(
    records: Iterable[FileRecord],
    index: RowIndex,
    free_mask: Mask,
    earlier_digest: ListingDigest | None,
    get_fingerprint: Callable[[int, bool], Fingerprint],
    load_perceptual_hash: Callable[[int], bytes],
    progress: ProgressCallback = ignore_progress,
    moved_rows: Ints | None = None,
) -> FileMatches:
    """Match `records`, which are in descending order of id, one-to-one to rows in `free_mask`.

    The criteria, in order, are: path and content hash; content hash; data hash; path and
    perceptual hash; and, for a record without a content hash, stat fields. The higher id wins a
    contested row. A `missing` record causes only rows changed since `earlier_digest` to be read.
    `moved_rows` are rows that an earlier call matched under another path.

    `get_fingerprint(row, perceptual)` hashes a row's file, and `load_perceptual_hash(file_id)`
    returns a record's stored hash.
    """
    matcher = _FileMatcher(index, free_mask, earlier_digest, get_fingerprint, progress)
    if moved_rows is not None:
        matcher.moved_mask[moved_rows] = True
    iterator = iter(records)
    batches = [np.empty(0, _RECORD_DTYPE)]
    while batch := list(islice(iterator, BATCH_SIZE)):
        batches.append(matcher.match_unmoved(_pack_records(batch, index)))
    unmatched_records = np.concatenate(batches)
    del batches
    hashed_mask = unmatched_records["content_hash"] != 0
    if hashed_mask.any():
        remaining_records = matcher.match_content(unmatched_records[hashed_mask])
        remaining_records = matcher.match_data(remaining_records)
        matcher.match_reencoded(remaining_records, load_perceptual_hash)
    if not hashed_mask.all():
        matcher.match_unhashed(unmatched_records[~hashed_mask])
    return matcher.get_matches()


def _fold_hash(digest: bytes) -> int:
    return int.from_bytes(digest[:8], "little") ^ int.from_bytes(digest[8:16], "little")


def _compute_name_keys(paths: Iterable[str]) -> Ints:
    return compute_path_keys([path.rpartition("/")[2] for path in paths])


def _pack_records(batch: list[FileRecord], index: RowIndex) -> Records:
    records = np.empty(len(batch), _RECORD_DTYPE)
    records["id"] = [record.id for record in batch]
    records["size"] = [UNKNOWN if record.size is None else record.size for record in batch]
    records["mtime"] = [UNKNOWN if record.mtime is None else record.mtime for record in batch]
    records["path_key"] = np.array([record.path_key % 2**64 for record in batch], np.uint64)
    records["name_key"] = _compute_name_keys(record.path for record in batch)
    for name in ("content_hash", "data_hash"):
        hashes = (_fold_hash(getattr(record, name) or b"") for record in batch)
        records[name] = np.fromiter(hashes, np.uint64)
    records["missing"] = [record.missing for record in batch]
    records["has_stat_hash"] = [record.stat_hash is not None for record in batch]
    # The path distinguishes Unicode normal forms that coexist in the listing; the key does not.
    path_rows = index.find_rows(record.path for record in batch)
    key_rows = index.find_rows_by_key(records["path_key"])
    records["path_row"] = np.where(path_rows >= 0, path_rows, key_rows)
    return records


class _FileMatcher:
    """The state of one `match_files` call. Its passes return the records left unmatched."""

    def __init__(
        self,
        index: RowIndex,
        free_mask: Mask,
        earlier_digest: ListingDigest | None,
        get_fingerprint: Callable[[int, bool], Fingerprint],
        progress: ProgressCallback,
    ) -> None:
        self._listing = index.listing
        self._earlier_digest = earlier_digest
        self._get_fingerprint = get_fingerprint
        self._progress = progress
        row_count = len(self._listing)
        self._initial_free_mask = free_mask
        self._free_mask = free_mask.copy()
        self._file_ids = np.zeros(row_count, np.int64)
        self._reencoded_mask = np.zeros(row_count, bool)
        self.moved_mask = np.zeros(row_count, bool)
        self._hashed_mask = np.zeros(row_count, bool)
        self._hashes = {
            name: np.zeros(row_count, np.uint64) for name in ("content_hash", "data_hash")
        }
        self._read_count = 0

    def get_matches(self) -> FileMatches:
        rows = np.flatnonzero(self._initial_free_mask & ~self._free_mask)
        return FileMatches(
            self._file_ids[rows], rows, self._reencoded_mask[rows], self.moved_mask[rows]
        )

    def match_unmoved(self, records: Records) -> Records:
        indices = np.flatnonzero(self._has_free_path_row(records) & (records["content_hash"] != 0))
        candidates = records[indices]
        rows = candidates["path_row"]
        sizes = candidates["size"]
        read_mask = (sizes == self._listing.sizes[rows]) | (sizes == UNKNOWN)
        # An equal mtime suggests a file that was only unreadable at the previous opening.
        read_mask &= self._is_searchable(candidates) | (
            candidates["mtime"] == self._listing.mtimes[rows]
        )
        self._hash_rows(rows[read_mask], CHANGED_STAGE, is_total_known=False)
        return self._match_path_rows(records, "content_hash")

    def match_content(self, records: Records) -> Records:
        sizes, missing_mask = self._listing.sizes, records["missing"]
        search_mask = compute_membership_mask(sizes, records["size"][~missing_mask])
        if missing_mask.any():
            search_mask |= self._changed_mask & compute_membership_mask(
                sizes, records["size"][missing_mask]
            )
        self._hash_rows(np.flatnonzero(search_mask & self._free_mask), MOVED_STAGE)
        return self._match_hashed_rows(records, "content_hash")

    def match_data(self, records: Records) -> Records:
        searching_mask = self._has_free_path_row(records) & (records["data_hash"] != 0)
        candidates = records[searching_mask]
        self._hash_rows(candidates["path_row"][self._is_searchable(candidates)], CHANGED_STAGE)
        records = self._match_path_rows(records, "data_hash")
        # The hashes are equal for formats without a data hash, which `match_content` has settled.
        candidates = records[
            (records["data_hash"] != 0) & (records["data_hash"] != records["content_hash"])
        ]
        if len(candidates):
            self._hash_similar_sizes(candidates["size"], self._changed_mask)
            self._hash_similar_sizes(
                candidates["size"][~candidates["missing"]], ~self._changed_mask
            )
        return self._match_hashed_rows(records, "data_hash")

    def match_reencoded(
        self, records: Records, load_perceptual_hash: Callable[[int], bytes]
    ) -> None:
        records = records[self._has_free_path_row(records)]
        records = records[self._is_searchable(records)]
        for index, record in enumerate(records):
            self._progress(CHANGED_STAGE, index, len(records))
            file_id, row = int(record["id"]), int(record["path_row"])
            if not self._free_mask[row] or not (stored_hash := load_perceptual_hash(file_id)):
                continue
            stored_fingerprint = Fingerprint(perceptual_hash=stored_hash)
            if is_same_image(stored_fingerprint, self._get_fingerprint(row, True)):
                self._file_ids[row] = file_id
                self._free_mask[row], self._reencoded_mask[row] = False, True

    def match_unhashed(self, records: Records) -> None:
        # Once a file is known to have moved, others with its size and mtime may have moved too.
        stamps = compute_stamps(self._listing.sizes, self._listing.mtimes)
        free_mask = self._free_mask & ~compute_membership_mask(stamps, stamps[self.moved_mask])
        rows = match_by_stat(records, self._listing, free_mask, self._earlier_digest)
        self._assign_first_claims(records, np.flatnonzero(rows >= 0), rows[rows >= 0])

    @cached_property
    def _changed_mask(self) -> Mask:
        if self._earlier_digest is None:
            return np.ones(len(self._listing), bool)
        return ListingDigest.from_listing(self._listing).compute_changed_mask(self._earlier_digest)

    def _has_free_path_row(self, records: Records) -> Mask:
        mask = records["path_row"] >= 0
        mask[mask] = self._free_mask[records["path_row"][mask]]
        return mask

    def _is_searchable(self, records: Records) -> Mask:
        """Return whether the row at each record's path, which must exist, may be read for it."""
        if not records["missing"].any():
            return np.ones(len(records), bool)
        return ~records["missing"] | self._changed_mask[records["path_row"]]

    def _hash_rows(self, rows: Ints, stage: str, is_total_known: bool = True) -> None:
        rows = deduplicate_indices(rows[~self._hashed_mask[rows]])
        initial_count, total = (self._read_count, len(rows)) if is_total_known else (0, 0)
        for batch in iterate_batches(rows):
            for row in batch.tolist():
                self._progress(stage, self._read_count - initial_count, total)
                fingerprint = self._get_fingerprint(row, False)
                self._hashes["content_hash"][row] = _fold_hash(fingerprint.content_hash)
                self._hashes["data_hash"][row] = _fold_hash(fingerprint.data_hash)
                self._read_count += 1
        self._hashed_mask[rows] = True

    def _hash_similar_sizes(self, record_sizes: Ints, search_mask: Mask) -> None:
        """Hash the free rows in `search_mask` whose sizes are nearest to any of `record_sizes`."""
        if not len(record_sizes):
            return
        rows = np.flatnonzero(search_mask & self._free_mask & ~self._hashed_mask)
        sizes, record_sizes = self._listing.sizes[rows], np.sort(record_sizes.clip(0))
        indices = np.searchsorted(record_sizes, sizes)
        distances = np.minimum(
            np.abs(sizes - record_sizes.take(indices, mode="clip")),
            np.abs(sizes - record_sizes.take(indices - 1, mode="clip")),
        )
        order = np.argsort(distances, kind="stable")
        record_bytes = (record_sizes + _FILE_OVERHEAD_BYTES).sum()
        budget = DATA_SEARCH_BYTES + DATA_SEARCH_SIZE_FACTOR * record_bytes
        affordable_mask = np.cumsum(sizes[order] + _FILE_OVERHEAD_BYTES) <= budget
        self._hash_rows(rows[order[affordable_mask]], MOVED_STAGE)

    def _match_path_rows(self, records: Records, hash_name: str) -> Records:
        indices = np.flatnonzero(self._has_free_path_row(records) & (records[hash_name] != 0))
        rows = records["path_row"][indices]
        equal_mask = self._hashes[hash_name][rows] == records[hash_name][indices]
        return self._assign_first_claims(records, indices[equal_mask], rows[equal_mask])

    def _match_hashed_rows(self, records: Records, hash_name: str) -> Records:
        """Pair equal hashes. A `missing` record yields to the record of an identical copy."""
        missing_mask = records["missing"]
        groups = (records[~missing_mask], records[missing_mask])
        return np.concatenate([self._pair_hashes(group, hash_name) for group in groups])

    def _pair_hashes(self, records: Records, hash_name: str) -> Records:
        """Among identical copies, prefer an equal file name, then an equal mtime."""
        row_hashes = self._hashes[hash_name]
        for tiebreaker in ("name_key", "mtime", None):
            rows = np.flatnonzero(self._free_mask & (row_hashes != 0))
            rows = rows[compute_membership_mask(row_hashes[rows], records[hash_name])]
            if not len(rows):
                break
            record_keys, row_keys = records[hash_name], row_hashes[rows]
            if tiebreaker:
                record_keys = extend_hash(record_keys, records[tiebreaker].astype(np.uint64))
                row_keys = extend_hash(row_keys, self._get_tiebreakers(rows, tiebreaker))
            record_indices, row_indices = pair_equal_keys(record_keys, row_keys)
            records = self._assign_first_claims(records, record_indices, rows[row_indices])
        return records

    def _get_tiebreakers(self, rows: Ints, name: str) -> Ints:
        if name == "mtime":
            return self._listing.mtimes[rows].astype(np.uint64)
        path_batches = map(self._listing.paths.get_paths, iterate_batches(rows))
        return np.concatenate([_compute_name_keys(paths) for paths in path_batches])

    def _assign_first_claims(self, records: Records, indices: Ints, rows: Ints) -> Records:
        """Assign `rows[i]` to `records[indices[i]]`, using the first occurrence of each row."""
        rows, first_occurrences = np.unique(rows, return_index=True)
        indices = indices[first_occurrences]
        self._file_ids[rows] = records["id"][indices]
        self._free_mask[rows] = False
        self.moved_mask[rows] = records["path_row"][indices] != rows
        return np.delete(records, indices)
