"""The layout and checksums of cached rows."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest, xxh32_intdigest

from llr_labeler.arrays import Floats, Ints, Mask
from llr_labeler.domain.files import Fingerprint

HASH_SIZE = 16
# Locates a fingerprint's entry, its data hash and perceptual hash, in the fingerprint log.
# Perceptual hashes vary in length, so fixed slots would waste most of their space on tiny images.
FINGERPRINT_DTYPE = np.dtype(
    [("content_hash", f"V{HASH_SIZE}"), ("offset", "<u8"), ("size", "<u2"), ("checksum", "<u4")]
)
# `checksum` covers the features and `brightness`, which is the checksum of the brightness scale
# with which a deep image was decoded, or 0.
RECORD_DTYPE = np.dtype(
    [("checksum", "<u8"), ("brightness", "<u4"), ("fingerprint", FINGERPRINT_DTYPE)]
)


class RowBlock(NamedTuple):
    """Parallel sequences for `rows`. `log_entries` is None unless they are to be written."""

    rows: Ints
    features: Floats
    records: NDArray[np.void]
    log_entries: list[bytes] | None = None

    @classmethod
    def from_features(
        cls,
        rows: Ints,
        features: Floats,
        brightness_checksums: Sequence[int] | int = 0,
        fingerprints: Sequence[Fingerprint] | None = None,
    ) -> Self:
        records = np.zeros(len(rows), RECORD_DTYPE)
        records["brightness"] = brightness_checksums
        log_entries = None
        if fingerprints is not None:
            records["fingerprint"], log_entries = encode_fingerprints(fingerprints)
        block = cls(rows, features, records, log_entries)
        records["checksum"] = block.compute_checksums()
        return block

    def compute_checksums(self) -> NDArray[np.uint64]:
        hashes = map(xxh3_64_intdigest, self.features.view(np.uint8))
        return np.fromiter(hashes, np.uint64, len(self.rows)) ^ self.records["brightness"]

    def select_rows(self, mask: Mask) -> "RowBlock":
        if mask.all():
            return self
        log_entries = self.log_entries and list(compress(self.log_entries, mask))
        return RowBlock(self.rows[mask], self.features[mask], self.records[mask], log_entries)

    def select_valid_rows(self) -> "RowBlock":
        block = self.select_rows(self.records["checksum"] != 0)
        return block.select_rows(block.records["checksum"] == block.compute_checksums())


def encode_fingerprints(
    fingerprints: Sequence[Fingerprint],
) -> tuple[NDArray[np.void], list[bytes]]:
    """Return the `FINGERPRINT_DTYPE` records, with offsets of 0, and the log entries."""
    entries = [fingerprint.data_hash + fingerprint.perceptual_hash for fingerprint in fingerprints]
    records = [
        (fingerprint.content_hash, 0, len(entry), xxh32_intdigest(fingerprint.content_hash + entry))
        for fingerprint, entry in zip(fingerprints, entries, strict=True)
    ]
    return np.array(records, FINGERPRINT_DTYPE), entries


def decode_fingerprints(
    records: NDArray[np.void], entries: Sequence[bytes]
) -> list[Fingerprint | None]:
    """Invert `encode_fingerprints`, with None where the entry is absent or fails its checksum."""
    content_hashes, checksums = records["content_hash"].tolist(), records["checksum"].tolist()
    return [
        Fingerprint(content_hash, entry[:HASH_SIZE], entry[HASH_SIZE:])
        if entry and xxh32_intdigest(content_hash + entry) == checksum
        else None
        for content_hash, checksum, entry in zip(content_hashes, checksums, entries, strict=True)
    ]


def get_hash_prefixes(content_hashes: NDArray[np.void]) -> NDArray[np.uint64]:
    """Return the first 8 bytes of each hash as an integer, for sorted lookups."""
    return np.ascontiguousarray(content_hashes).view("<u8")[:: HASH_SIZE // 8]
