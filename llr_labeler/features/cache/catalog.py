"""Naming cache directories, and finding those that may hold rows for another listing.

A cache directory is named `<feature key>-<image directory>-<stat hashes>`, each part a hash, so
all processes that share one agree on the content of every row.
"""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

from llr_labeler.cache import evict_entry
from llr_labeler.dataset import DECODER_VERSION, Listing
from llr_labeler.features.timeouts import ReadTimeoutError, TimedCall
from llr_labeler.locations import get_cache_directory

LAYOUT_VERSION = 2
FILE_KEYS_NAME = "file_keys"
DIRECTORY_ID_NAME = "directory_id"
# Only layout 1 has a file of this name. Its rows have no hashes, so they cannot be reused.
LAYOUT_1_FILE_NAME = "stamps"
PROBE_COUNT = 256
# Only `stat_hash` identifies a file. The hints select the caches in which to look up content
# hashes: a rename preserves size and mtime, and a copy preserves size and relative path.
FILE_KEY_DTYPE = np.dtype([("stat_hash", "<u8"), ("mtime_hint", "<u4"), ("path_hint", "<u4")])


class CacheCatalog:
    """Locates the caches of the features `feature_key`; `directory` is the one for `listing`."""

    def __init__(self, feature_key: str, listing: Listing) -> None:
        self._listing = listing
        self._root = get_cache_directory() / "features"
        self._feature_part = xxh3_64_hexdigest(
            os.fsencode(f"{feature_key} {DECODER_VERSION} {LAYOUT_VERSION}")
        )
        directory_part = xxh3_64_hexdigest(os.fsencode(listing.directory))
        self._name_prefix = f"{self._feature_part}-{directory_part}-"
        listing_part = xxh3_64_hexdigest(listing.stat_hashes.tobytes())
        self.directory = self._root / (self._name_prefix + listing_part)
        self._directory_id = b""
        with suppress(OSError, ReadTimeoutError):
            stat = TimedCall(listing.directory.stat, file_size=0).wait_for_result()
            if stat.st_ino:  # It is 0 where file ids are unsupported.
                self._directory_id = f"{stat.st_dev} {stat.st_ino}".encode()

    def save_keys(self) -> None:
        """Write the files by which later listings find this cache."""
        keys_file, id_file = self.directory / FILE_KEYS_NAME, self.directory / DIRECTORY_ID_NAME
        # Corrupt keys match no file, and content hashes then decide: a size check is sufficient.
        expected_size = len(self._listing) * FILE_KEY_DTYPE.itemsize
        if not keys_file.exists() or keys_file.stat().st_size != expected_size:
            keys_file.write_bytes(self._compute_file_keys().tobytes())
        if _read_if_present(id_file) != self._directory_id:
            id_file.write_bytes(self._directory_id)

    def find_predecessors(self) -> list[Path]:
        """Return the caches of other listings of this image directory, even if it was renamed.

        Stat hashes are compared only with these: files that were unpacked into two directories at
        the same time can have equal stat hashes.
        """
        return [
            cache
            for cache in self._find_other_caches()
            if cache.name.startswith(self._name_prefix)
            or _read_if_present(cache / DIRECTORY_ID_NAME) == self._directory_id != b""
        ]

    def find_related_caches(self) -> list[Path]:
        """Return the caches, predecessors excepted, in which a sample of hints has matches."""
        caches = sorted(set(self._find_other_caches()) - set(self.find_predecessors()))
        if not caches:
            return []
        file_keys = self._compute_file_keys()
        return [cache for cache in caches if _have_common_hints(load_file_keys(cache), file_keys)]

    def evict_superseded(self, predecessor: Path) -> None:
        """Evict `predecessor`, unless it is much longer: its files may be temporarily absent."""
        if len(load_file_keys(predecessor)) < 2 * len(self._listing):
            evict_entry(predecessor)

    def evict_obsolete_layouts(self) -> None:
        for file in list(self._root.glob(f"*/{LAYOUT_1_FILE_NAME}")):
            evict_entry(file.parent)

    def _find_other_caches(self) -> list[Path]:
        return sorted(set(self._root.glob(f"{self._feature_part}-*")) - {self.directory})

    def _compute_file_keys(self) -> NDArray[np.void]:
        listing = self._listing
        size_hashes = listing.sizes.astype(np.uint32) * np.uint32(0x9E3779B1)
        file_keys = np.empty(len(listing), FILE_KEY_DTYPE)
        file_keys["stat_hash"] = listing.stat_hashes
        # Copies round the mtime to the resolution of their file system.
        file_keys["mtime_hint"] = size_hashes + (listing.mtimes // 10**9).astype(np.uint32)
        file_keys["path_hint"] = size_hashes + listing.path_keys.astype(np.uint32)
        return file_keys


def load_file_keys(cache_directory: Path) -> NDArray[np.void]:
    """Return a `FILE_KEY_DTYPE` record per row; no records if the file is missing or truncated."""
    with suppress(ValueError):
        return np.frombuffer(_read_if_present(cache_directory / FILE_KEYS_NAME), FILE_KEY_DTYPE)
    return np.empty(0, FILE_KEY_DTYPE)


def _have_common_hints(first_keys: NDArray[np.void], second_keys: NDArray[np.void]) -> bool:
    shorter_keys, longer_keys = sorted((first_keys, second_keys), key=len)
    probes = shorter_keys[:: max(1, len(shorter_keys) // PROBE_COUNT)]
    # Among a million 32-bit hints, one of the probes often matches by chance.
    min_match_count = 1 + len(probes) // 100
    return any(
        np.isin(probes[hint], longer_keys[hint]).sum() >= min_match_count
        for hint in ("mtime_hint", "path_hint")
    )


def _read_if_present(file: Path) -> bytes:
    with suppress(OSError):
        return file.read_bytes()
    return b""
