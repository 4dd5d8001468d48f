"""Keeps a project's file records attached to the rows that hold their images."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np

from llr_labeler.arrays import Ints, Mask, find_indices
from llr_labeler.dataset import (
    ImageReader,
    ListingDigest,
    RowIndex,
    compute_fingerprint,
    find_modified_rows,
    has_same_stamp,
    is_same_image,
    match_files,
)
from llr_labeler.dataset.file_row_map import FileRowMap
from llr_labeler.domain.files import FileRecord, Fingerprint
from llr_labeler.errors import FileModifiedError
from llr_labeler.progress import ProgressCallback, ignore_progress
from llr_labeler.storage.file_repository import FileRepository, FileSummaries

FingerprintCache = Callable[[Ints], list[Fingerprint | None]]
_NO_ROWS = np.empty(0, int)


class MatchResult(NamedTuple):
    """How the stored records differ from the directory."""

    outdated_rows: Ints  # matched by a hash, so their path or stat has changed
    reencoded_rows: Ints  # the subset matched by perceptual hash alone
    lost_file_ids: Ints  # unmatched, and not yet stored as missing
    returned_file_ids: Ints  # matched, but stored as missing


class FileTracker:
    """`access_repository` guards each use of `repository` that may be outside a transaction."""

    def __init__(
        self,
        repository: FileRepository,
        index: RowIndex,
        reader: ImageReader,
        access_repository: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        self.row_map = FileRowMap(len(index.listing))
        self.get_cached_fingerprints: FingerprintCache = lambda rows: [None] * len(rows)
        self._repository = repository
        self._index = index
        self._reader = reader
        self._access_repository = access_repository

    def match_records(
        self,
        earlier_digest: ListingDigest | None = None,
        progress: ProgressCallback = ignore_progress,
        annotated_only: bool = False,
    ) -> MatchResult:
        """Rebuild `row_map`. Annotated records take precedence over the others."""
        summaries, row_map = self._load_summaries(), FileRowMap(len(self._index.listing))
        outdated, reencoded, moved_rows = [_NO_ROWS], [_NO_ROWS], _NO_ROWS
        # A record that only holds a proposal or a prediction must not keep a label from a copy.
        for group in (summaries.annotated_mask, ~summaries.annotated_mask & (not annotated_only)):
            file_ids, item_ids = self._attach_unchanged(row_map, summaries, group)
            if not len(file_ids):
                continue
            with self._access_repository():
                matches = match_files(
                    self._repository.load_records(file_ids),
                    self._index,
                    row_map.item_ids == 0,
                    earlier_digest,
                    self._get_fingerprint,
                    self._repository.load_perceptual_hash,
                    progress,
                    moved_rows,
                )
            matched_items = item_ids[find_indices(file_ids, matches.file_ids)]
            row_map.attach_records(matches.rows, matches.file_ids, matched_items)
            outdated.append(matches.rows)
            reencoded.append(matches.rows[matches.reencoded_mask])
            moved_rows = matches.rows[matches.moved_mask]
        self.row_map = row_map
        is_matched = row_map.find_rows(summaries.item_ids) >= 0
        return MatchResult(
            np.concatenate(outdated),
            np.concatenate(reencoded),
            summaries.file_ids[~is_matched & ~summaries.missing_mask],
            summaries.file_ids[is_matched & summaries.missing_mask],
        )

    def match_new_records(self) -> None:
        """Attach the records that another process has added, keeping the present attachments."""
        summaries = self._load_summaries()
        group = (self.row_map.find_rows(summaries.item_ids) < 0) & ~summaries.missing_mask
        file_ids, item_ids = self._attach_unchanged(self.row_map, summaries, group)
        # That process may have scanned a file that changed after this one's scan, so neither the
        # listing nor the feature cache applies.
        for index, record in enumerate(self._repository.load_records(file_ids)):
            row = self._index.find_row(record.path)
            if row < 0 or self.row_map.item_ids[row] or not record.content_hash:
                continue
            if compute_fingerprint(self._reader, row, False).content_hash == record.content_hash:
                self.row_map.attach_records(np.array([row]), file_ids[[index]], item_ids[[index]])

    def verify_images(self, rows: Ints) -> bool:
        """Raise FileModifiedError if a file of `rows` holds another image than when it was scanned.

        Return whether any of them was modified at all.
        """
        modified_rows = find_modified_rows(self._index.listing, rows).tolist()
        for row in modified_rows:
            if not self._is_same_image(row):
                raise FileModifiedError(
                    f"{self._index.listing.paths[row]} was overwritten after the folder was "
                    "opened, so nothing was done. Rescan or reopen the folder."
                )
        return bool(modified_rows)

    def prepare_records(self, rows: Ints, for_annotation: bool) -> Ints:
        """Return those of `rows` whose record is absent, or insufficient for an annotation.

        With `for_annotation`, raise FileModifiedError if a file no longer holds its image.
        """
        file_ids = self.row_map.file_ids[rows]
        if not for_annotation:
            return rows[file_ids == 0]
        self.verify_images(rows)
        with self._access_repository():
            hashed_ids = self._repository.find_perceptually_hashed(file_ids[file_ids > 0])
        return rows[~np.isin(file_ids, hashed_ids)]

    def read_fingerprints(self, rows: Ints, perceptual: bool) -> dict[int, Fingerprint]:
        """Without `perceptual`, a file that is not in the feature cache is not decoded."""
        return {
            row: cached or compute_fingerprint(self._reader, row, perceptual)
            for row, cached in zip(rows.tolist(), self.get_cached_fingerprints(rows), strict=True)
        }

    def find_cached_matches(self, rows: Ints) -> dict[int, Fingerprint]:
        """Return the cached fingerprints of those `rows` whose record has the same content."""
        with self._access_repository():
            records = list(self._repository.load_records(self.row_map.file_ids[rows]))
        return {
            row: cached
            for row, record, cached in zip(
                rows.tolist(), records, self.get_cached_fingerprints(rows), strict=True
            )
            if cached and cached.content_hash == record.content_hash
        }

    def save_records(self, fingerprints: dict[int, Fingerprint]) -> Ints:
        """Create or update the records of these rows in the current transaction.

        Return the rows whose record is new: the caller detaches them if the transaction fails.
        """
        if not fingerprints:
            return _NO_ROWS
        rows, listing = np.fromiter(fingerprints, int), self._index.listing
        file_ids = self.row_map.file_ids[rows]
        is_new = file_ids == 0
        stored = {record.id: record for record in self._repository.load_records(file_ids[~is_new])}
        next_file_id, next_item_id = self._repository.get_next_ids()
        offsets = np.arange(np.count_nonzero(is_new))
        file_ids[is_new], item_ids = next_file_id + offsets, next_item_id + offsets

        content_hashes, data_hashes, perceptual_hashes = zip(*fingerprints.values(), strict=True)
        records = map(
            FileRecord,
            file_ids.tolist(),
            self._index.get_paths(rows),
            listing.path_keys[rows].view(np.int64).tolist(),
            listing.sizes[rows].tolist(),
            listing.mtimes[rows].tolist(),
            listing.stat_hashes[rows].view(np.int64).tolist(),
            [False] * len(rows),
            content_hashes,
            data_hashes,
        )
        self._repository.put_records(
            [record if record.content_hash else _keep_hashes(record, stored) for record in records],
            perceptual_hashes,
        )
        self._repository.insert_items(item_ids.tolist(), file_ids[is_new].tolist())
        self.row_map.attach_records(rows[is_new], file_ids[is_new], item_ids)
        return rows[is_new]

    def find_record_paths(self, item_ids: Ints) -> list[str]:
        """Return the last known path of each item."""
        if not len(item_ids):
            return []
        summaries = self._load_summaries()
        file_ids = summaries.file_ids[find_indices(summaries.item_ids, item_ids)]
        with self._access_repository():
            return [record.path for record in self._repository.load_records(file_ids)]

    def _load_summaries(self) -> FileSummaries:
        with self._access_repository():
            return self._repository.load_summaries()

    def _attach_unchanged(
        self, row_map: FileRowMap, summaries: FileSummaries, group: Mask
    ) -> tuple[Ints, Ints]:
        """Attach the records in `group` to the free rows with their stat hashes.

        Return the file ids and item ids of the others, newest first.
        """
        if not group.any():
            return _NO_ROWS, _NO_ROWS
        indices = np.flatnonzero(group)
        indices = indices[np.argsort(-summaries.file_ids[indices])]
        file_ids, item_ids = summaries.file_ids[indices], summaries.item_ids[indices]
        stat_hashes = self._index.listing.stat_hashes.view(np.int64)
        rows = find_indices(stat_hashes, summaries.stat_hashes[indices])
        rows[np.append(row_map.item_ids, 0)[rows] > 0] = -1
        row_map.attach_records(rows, file_ids, item_ids)
        is_unmatched = row_map.find_rows(item_ids) < 0
        return file_ids[is_unmatched], item_ids[is_unmatched]

    def _get_fingerprint(self, row: int, perceptual: bool) -> Fingerprint:
        return self.read_fingerprints(np.array([row]), perceptual)[row]

    def _is_same_image(self, row: int) -> bool:
        """Compare a modified file with what is known of it. An unreadable one passes."""
        (known,) = self.get_cached_fingerprints(np.array([row]))
        if file_id := self.row_map.file_ids.item(row):
            with self._access_repository():
                (record,) = self._repository.load_records(np.array([file_id]))
                perceptual_hash = self._repository.load_perceptual_hash(file_id)
            if record.content_hash:
                known = Fingerprint(record.content_hash, record.data_hash, perceptual_hash)
        if known is None:
            return has_same_stamp(self._index.listing, row)
        content_hash = compute_fingerprint(self._reader, row, perceptual=False).content_hash
        if content_hash in (b"", known.content_hash):
            return True
        return is_same_image(known, compute_fingerprint(self._reader, row))


def _keep_hashes(record: FileRecord, stored: dict[int, FileRecord]) -> FileRecord:
    """Return `record`, whose file could not be read, with any hashes that were stored for it."""
    earlier = stored.get(record.id, record)
    return record._replace(content_hash=earlier.content_hash, data_hash=earlier.data_hash)
