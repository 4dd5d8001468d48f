"""Recording which rows of a large store are valid, so that opening it does not read them all."""

import os
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_digest

from llr_labeler.arrays import Mask
from llr_labeler.features.cache.row_store import RowStore

FILE_NAME = "validity_bitmap"
MIN_STORE_BYTES = 32_000_000
# Exceeds the coarsest mtime resolution, so that even an immediate write changes the mtime.
_BACKDATE_SECONDS = 4
_SIGNATURE_SIZE = 8


def load_valid_mask(store: RowStore) -> Mask:
    """Verify every row's checksum, unless the bitmap was written after the last write of a row."""
    if store.row_count * store.bytes_per_row < MIN_STORE_BYTES:
        return _verify_rows(store)
    bitmap_file, data_files = store.directory / FILE_NAME, [store.features_file, store.records_file]
    with suppress(OSError):
        content = bitmap_file.read_bytes()
        signature, bitmap = content[:_SIGNATURE_SIZE], content[_SIGNATURE_SIZE:]
        if signature == xxh3_64_digest(_encode_file_stats(data_files) + bitmap):
            return np.unpackbits(np.frombuffer(bitmap, np.uint8), count=store.row_count).view(bool)
    for file in data_files:
        _backdate_and_sync(file)
    file_stats, valid_mask = _encode_file_stats(data_files), _verify_rows(store)
    bitmap = np.packbits(valid_mask).tobytes()
    with suppress(OSError):  # A full disk only makes the next opening slower.
        bitmap_file.write_bytes(xxh3_64_digest(file_stats + bitmap) + bitmap)
    return valid_mask


def _verify_rows(store: RowStore) -> Mask:
    valid_mask = np.zeros(store.row_count, bool)
    for block in store.iterate_valid_blocks():
        valid_mask[block.rows] = True
    return valid_mask


def _backdate_and_sync(file: Path) -> None:
    """The rows that the bitmap declares valid must survive a power failure."""
    os.utime(file, (time.time() - _BACKDATE_SECONDS,) * 2)
    with file.open("r+b") as stream:
        os.fsync(stream)


def _encode_file_stats(files: list[Path]) -> bytes:
    return repr([(stat.st_size, stat.st_mtime_ns) for stat in map(os.stat, files)]).encode()
