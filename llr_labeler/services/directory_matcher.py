"""Deciding whether a project file or a backup describes an image directory."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from llr_labeler.dataset import Listing, ListingDigest, hash_file, scan_directory
from llr_labeler.domain.files import FileRecord
from llr_labeler.services.images import LISTING_DIGEST
from llr_labeler.storage.repository import ProjectRepository

_SAMPLED_RECORD_COUNT = 20
_MAX_SEARCHED_FILES = 2000  # of one size
_MIN_NAME_OVERLAP = 0.9


class DirectoryMatcher:
    """With `searches_renamed`, a recorded file is also sought among the files of its size."""

    def __init__(self, image_directory: Path, searches_renamed: bool = False) -> None:
        self._image_directory = image_directory
        self._searches_renamed = searches_renamed
        self._content_hashes: dict[str, bytes] = {}

    def matches_files(self, repository: ProjectRepository) -> bool:
        """Return whether at least half of a sample of the recorded files are in the directory."""
        records = _sample_records(repository)
        return bool(records) and 2 * sum(map(self._contains_file, records)) >= len(records)

    def matches_files_or_names(self, repository: ProjectRepository) -> bool:
        """A project that has recorded no file is judged by the names in its last listing."""
        if _sample_records(repository):
            return self.matches_files(repository)
        if not (arrays := repository.load_arrays(LISTING_DIGEST)):
            return False
        digest = ListingDigest.from_listing(self._listing)
        return digest.compute_name_overlap(ListingDigest.from_arrays(arrays)) > _MIN_NAME_OVERLAP

    @cached_property
    def _listing(self) -> Listing:
        return scan_directory(self._image_directory)

    def _contains_file(self, record: FileRecord) -> bool:
        if self._hash_path(record.path) == record.content_hash:
            return True
        if not self._searches_renamed:
            return False
        rows = np.flatnonzero(self._listing.sizes == record.size)[:_MAX_SEARCHED_FILES]
        return record.content_hash in map(self._hash_path, self._listing.paths.get_paths(rows))

    def _hash_path(self, path: str) -> bytes:
        if path not in self._content_hashes:
            with suppress(OSError):
                self._content_hashes[path] = hash_file(self._image_directory / path)
        return self._content_hashes.get(path, b"")


def _sample_records(repository: ProjectRepository) -> list[FileRecord]:
    summaries = repository.files.load_summaries()
    file_ids = np.random.default_rng(0).permutation(summaries.file_ids[~summaries.missing_mask])
    records = repository.files.load_records(file_ids[:_SAMPLED_RECORD_COUNT])
    return [record for record in records if record.content_hash]
