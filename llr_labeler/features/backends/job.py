"""The function that a back end applies to each batch of files, with its argument and result."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from llr_labeler.arrays import Ints, find_sorted_indices
from llr_labeler.dataset import (
    BRIGHTNESS_KEY,
    Brightness,
    UnreadableImageError,
    hash_file,
    matches_stat_hash,
    read_with_fingerprint,
)
from llr_labeler.features.brightness import BrightnessRequiredError
from llr_labeler.features.cache.row_block import HASH_SIZE, RowBlock, get_hash_prefixes
from llr_labeler.features.extractors.base import Extractor

FEATURE_DTYPE = "<f2"


class FileBatch(NamedTuple):
    """Parallel sequences taken from a `Listing`, and the size of the largest file in bytes."""

    rows: Ints
    paths: list[str]
    path_keys: list[int]
    stat_hashes: list[int]
    max_file_size: int

    def is_scanned_file(self, index: int, stat_result: os.stat_result) -> bool:
        return matches_stat_hash(stat_result, self.path_keys[index], self.stat_hashes[index])


class Failure(NamedTuple):
    reason: str
    is_permanent: bool = False


@dataclass
class BatchResult:
    """Each row of the batch is in `block`, in `failures` or in `matched_hashes`."""

    block: RowBlock | None = None
    failures: dict[int, Failure] = field(default_factory=dict)
    # {row: content hash} for files that were not decoded, because another cache has their hash.
    matched_hashes: dict[int, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class ExtractionJob:
    image_directory: Path
    brightness: Brightness
    extractor: Extractor
    cached_hash_prefixes: NDArray[np.uint64]  # ascending; empty if no other cache is relevant

    def run(self, batch: FileBatch) -> BatchResult:
        """Extract `batch`, without accessing the cache. Raises `BrightnessRequiredError`."""
        # Joining strings is faster than creating `Path` objects, which matters for tiny images.
        prefix = str(self.image_directory).rstrip(os.sep) + os.sep
        files = [prefix + path for path in batch.paths]
        result = BatchResult(matched_hashes=self._match_content_hashes(batch, files))
        rows: list[int] = []
        images, fingerprints, modified_indices = [], [], []
        for index, (row, file) in enumerate(zip(batch.rows.tolist(), files, strict=True)):
            if row in result.matched_hashes:
                continue
            try:
                image, fingerprint, stat_result = read_with_fingerprint(
                    file, self.brightness, self.extractor.image_size
                )
            except BrightnessRequiredError:
                raise
            except UnreadableImageError as error:
                is_permanent = error.is_permanent and _is_unmodified(batch, index, file)
                result.failures[row] = Failure(str(error), is_permanent)
                continue
            if not batch.is_scanned_file(index, stat_result):
                modified_indices.append(len(rows))
            rows.append(row)
            images.append(image)
            fingerprints.append(fingerprint)
        if rows:
            features = np.ascontiguousarray(self.extractor.extract_batch(images), FEATURE_DTYPE)
            checksums = [image.info[BRIGHTNESS_KEY] for image in images]
            result.block = RowBlock.from_features(np.array(rows), features, checksums, fingerprints)
            # The cache is keyed by the scan's stat hashes. A zero record is invalid, so the
            # features of a file that has changed since the scan serve this session only.
            result.block.records[modified_indices] = np.zeros((), result.block.records.dtype)
        return result

    def _match_content_hashes(self, batch: FileBatch, files: list[str]) -> dict[int, bytes]:
        if not len(self.cached_hash_prefixes):
            return {}
        hashes = [bytes(HASH_SIZE)] * len(files)
        for index, file in enumerate(files):
            with suppress(OSError):  # Decoding reports the error.
                hashes[index] = hash_file(file)
        prefixes = get_hash_prefixes(np.array(hashes, f"V{HASH_SIZE}"))
        match_mask = find_sorted_indices(self.cached_hash_prefixes, prefixes) >= 0
        return {
            int(batch.rows[index]): hashes[index]
            for index in np.flatnonzero(match_mask).tolist()
            if _is_unmodified(batch, index, files[index])
        }


def _is_unmodified(batch: FileBatch, index: int, file: str) -> bool:
    with suppress(OSError):
        return batch.is_scanned_file(index, os.stat(file))  # noqa: PTH116
    return False
