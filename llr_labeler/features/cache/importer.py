"""Copying rows from other caches after files were added, removed, renamed, moved or copied.

A row is copied only if its file has an equal stat hash or an equal content hash.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from llr_labeler.arrays import Ints, Mask, find_indices, find_sorted_indices, iterate_batches
from llr_labeler.cache import CacheLease
from llr_labeler.features.cache.catalog import load_file_keys
from llr_labeler.features.cache.row_block import get_hash_prefixes
from llr_labeler.features.cache.row_store import RowStore

RECORDS_PER_READ = 65_536


class _SourceCache(NamedTuple):
    store: RowStore
    hash_prefixes: NDArray[np.uint64]  # ascending
    rows: Ints  # in the order of `hash_prefixes`


class CacheRowImporter:
    """Copies rows of the same extractor into `store`, and sets them in `ready_mask`.

    `stat_hashes` has an element per row. `get_brightness_checksum` is called only if a source row
    depends on the brightness scale. The source caches are leased until `close`.
    """

    def __init__(
        self,
        store: RowStore,
        stat_hashes: Ints,
        ready_mask: Mask,
        get_brightness_checksum: Callable[[], int],
    ) -> None:
        self._store = store
        self._stat_hashes = stat_hashes
        self._ready_mask = ready_mask
        self._get_brightness_checksum = get_brightness_checksum
        self._leases: list[CacheLease] = []
        self._source_caches: list[_SourceCache] = []

    def close(self) -> None:
        for lease in self._leases:
            lease.release()

    def import_by_stat_hash(self, predecessor: Path) -> bool:
        """Copy the rows of unchanged files. Return whether every file of `predecessor` is one."""
        source_store, target_rows = self._open_source(predecessor, match_stat_hashes=True)
        is_subset = bool((target_rows >= 0).all())
        target_rows[self._ready_mask[target_rows]] = -1
        if (target_rows >= 0).any():
            with suppress(OSError):  # The rows of a corrupt cache are extracted again.
                self._copy_rows(source_store, target_rows)
        return is_subset

    def index_content_hashes(self, cache_directory: Path, is_predecessor: bool) -> None:
        """Make the rows of `cache_directory` available to `import_by_content_hash`."""
        source_store, target_rows = self._open_source(cache_directory, is_predecessor)
        prefix_chunks, row_chunks = [], []
        with suppress(OSError, ValueError):
            for rows in iterate_batches(np.flatnonzero(target_rows < 0), RECORDS_PER_READ):
                records = source_store.read_records(rows)
                usable_mask = (records["checksum"] != 0) & self._match_brightness(records)
                content_hashes = records["fingerprint"]["content_hash"][usable_mask]
                prefix_chunks.append(get_hash_prefixes(content_hashes).copy())
                row_chunks.append(rows[usable_mask])
        if prefix_chunks:
            prefixes, rows = np.concatenate(prefix_chunks), np.concatenate(row_chunks)
            order = np.argsort(prefixes)
            self._source_caches.append(_SourceCache(source_store, prefixes[order], rows[order]))

    def get_indexed_prefixes(self) -> NDArray[np.uint64]:
        """Return the ascending prefixes of all indexed content hashes."""
        prefixes = [source_cache.hash_prefixes for source_cache in self._source_caches]
        return np.sort(np.concatenate([np.empty(0, np.uint64), *prefixes]))

    def import_by_content_hash(self, rows: Ints, content_hashes: NDArray[np.void]) -> None:
        """Copy a source row to each of `rows` for whose content hash there is a valid one."""
        for source_store, prefixes, indexed_rows in self._source_caches:
            indices = find_sorted_indices(prefixes, get_hash_prefixes(content_hashes))
            match_mask = (indices >= 0) & ~self._ready_mask[rows]
            if not match_mask.any():
                continue
            source_rows = indexed_rows[indices[match_mask]]
            try:
                block = source_store.read_valid_rows(source_rows)
                log_entries = source_store.read_log_entries(block.records["fingerprint"])
            except (OSError, ValueError):
                continue
            match_mask[match_mask] = np.isin(source_rows, block.rows)
            block = block._replace(rows=rows[match_mask], log_entries=log_entries)
            source_hashes = block.records["fingerprint"]["content_hash"]
            block = block.select_rows(source_hashes == content_hashes[match_mask])
            self._store.write_block(block)
            self._ready_mask[block.rows] = True

    def _open_source(self, directory: Path, match_stat_hashes: bool) -> tuple[RowStore, Ints]:
        """Return the store in `directory`, and each row's target row by stat hash, or -1."""
        self._leases.append(CacheLease(directory))
        source_hashes = load_file_keys(directory)["stat_hash"]
        source_store = replace(self._store, directory=directory, row_count=len(source_hashes))
        if match_stat_hashes:
            return source_store, find_indices(self._stat_hashes, source_hashes)
        return source_store, np.full(len(source_hashes), -1)

    def _copy_rows(self, source_store: RowStore, target_rows: Ints) -> None:
        log_offset = self._copy_log_if_dense(source_store, np.flatnonzero(target_rows >= 0))
        for block in source_store.iterate_valid_blocks():
            block = block.select_rows(target_rows[block.rows] >= 0)
            block = block.select_rows(self._match_brightness(block.records))
            fingerprint_records, log_entries = block.records["fingerprint"], None
            if log_offset is None:
                log_entries = source_store.read_log_entries(fingerprint_records)
            else:
                fingerprint_records["offset"] += np.uint64(log_offset)
            block = block._replace(rows=target_rows[block.rows], log_entries=log_entries)
            self._store.write_block(block)
            self._ready_mask[block.rows] = True

    def _copy_log_if_dense(self, source_store: RowStore, source_rows: Ints) -> int | None:
        """Copy the entire fingerprint log, and return its offset, if `source_rows` use most of it.

        One sequential copy is much faster than a read per row.
        """
        with suppress(ValueError):  # The records file is truncated.
            used_bytes = sum(
                int(source_store.read_records(rows)["fingerprint"]["size"].sum())
                for rows in iterate_batches(source_rows, RECORDS_PER_READ)
            )
            if used_bytes > 0.75 * source_store.log_file.stat().st_size:
                return self._store.append_log_file(source_store.log_file)
        return None

    def _match_brightness(self, records: NDArray[np.void]) -> Mask:
        """Return which `records` have no brightness checksum, or the current one."""
        checksums = records["brightness"]
        return np.isin(checksums, [0, self._get_brightness_checksum() if checksums.any() else 0])
