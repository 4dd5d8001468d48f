"""The files of a cache directory that hold rows: features, records and the fingerprint log.

A row is valid only if its record's checksum matches. A row that was never written, was torn by a
kill or a power failure, or was corrupted later is therefore recomputed, and processes that write
the same rows concurrently need no lock. A fingerprint has a separate checksum.
"""

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import FileIO
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from llr_labeler.arrays import Ints, iterate_batches
from llr_labeler.domain.files import Fingerprint
from llr_labeler.features.cache import translate_cache_errors
from llr_labeler.features.cache.row_block import (
    RECORD_DTYPE,
    RowBlock,
    decode_fingerprints,
    encode_fingerprints,
)

BLOCK_BYTES = 1 << 22
_FINGERPRINT_FIELD_OFFSET = RECORD_DTYPE.itemsize - RECORD_DTYPE["fingerprint"].itemsize


@dataclass(frozen=True)
class RowStore:
    """Mapped pages count as process memory, so only `map_features` leaves a mapping open."""

    directory: Path
    row_count: int
    dimension_count: int
    dtype: str

    @property
    def features_file(self) -> Path:
        return self.directory / "features"

    @property
    def records_file(self) -> Path:
        return self.directory / "records"

    @property
    def log_file(self) -> Path:
        return self.directory / "fingerprints"

    @property
    def bytes_per_row(self) -> int:
        """The size of a row's features and record."""
        return self._feature_dtype.itemsize + RECORD_DTYPE.itemsize

    @property
    def _feature_dtype(self) -> np.dtype[Any]:
        return np.dtype((self.dtype, (self.dimension_count,)))

    def create_files(self) -> None:
        """Extend the files to their full size, preserving their content."""
        for file, size in (
            (self.features_file, self.row_count * self._feature_dtype.itemsize),
            (self.records_file, self.row_count * RECORD_DTYPE.itemsize),
            (self.log_file, 0),
        ):
            with file.open("ab") as stream:
                if stream.tell() < size:
                    stream.truncate(size)

    def map_features(self) -> NDArray[Any]:
        """Return a read-only (row_count, dimension_count) view that reflects later writes."""
        return self._map_file(self.features_file, self._feature_dtype)

    def read_records(self, rows: Ints) -> NDArray[np.void]:
        return np.asarray(self._map_file(self.records_file, RECORD_DTYPE)).take(rows)

    def read_valid_rows(self, rows: Ints) -> RowBlock:
        """Return the valid rows among `rows`, in the same order."""
        records = self.read_records(rows)
        written_mask = records["checksum"] != 0
        rows, row_size = rows[written_mask], self._feature_dtype.itemsize
        ranges = _read_ranges(self.features_file, rows * row_size, np.full(len(rows), row_size))
        content = b"".join(features.ljust(row_size) for features in ranges)
        features = np.frombuffer(content, self.dtype).reshape(-1, self.dimension_count)
        return RowBlock(rows, features, records[written_mask]).select_valid_rows()

    def iterate_valid_blocks(self) -> Iterator[RowBlock]:
        """Yield all valid rows in ascending order, about `BLOCK_BYTES` at a time."""
        block_size = max(1, BLOCK_BYTES // self.bytes_per_row)
        with self.features_file.open("rb") as features, self.records_file.open("rb") as records:
            for rows in iterate_batches(range(self.row_count), block_size):
                block = RowBlock(
                    np.arange(rows.start, rows.stop),
                    np.zeros(len(rows), self._feature_dtype),
                    np.zeros(len(rows), RECORD_DTYPE),
                )
                records.readinto(block.records.view(np.uint8).data)
                if block.records["checksum"].any():
                    features.seek(rows.start * self._feature_dtype.itemsize)
                    features.readinto(block.features.view(np.uint8).data)
                    yield block.select_valid_rows()

    def write_block(self, block: RowBlock) -> None:
        if not len(block.rows):
            return
        with translate_cache_errors():
            if block.log_entries:
                self._append_to_log(block.records["fingerprint"], block.log_entries)
            _write_rows(self.features_file, block.rows, block.features)
            _write_rows(self.records_file, block.rows, block.records)

    def read_log_entries(self, fingerprint_records: NDArray[np.void]) -> list[bytes]:
        # The bound prevents a corrupt offset from overflowing the system call's argument.
        offsets = np.minimum(fingerprint_records["offset"], self.log_file.stat().st_size)
        return _read_ranges(self.log_file, offsets, fingerprint_records["size"])

    def read_fingerprints(self, rows: Ints) -> list[Fingerprint | None]:
        try:
            records = self.read_records(rows)["fingerprint"]
            return decode_fingerprints(records, self.read_log_entries(records))
        except (OSError, ValueError):  # The cache was deleted or truncated.
            return [None] * len(rows)

    def write_fingerprints(self, rows: Ints, fingerprints: Sequence[Fingerprint]) -> None:
        """Store `fingerprints` for `rows`, without changing their features or validity."""
        records, entries = encode_fingerprints(fingerprints)
        self._append_to_log(records, entries)
        with FileIO(self.records_file, "r+") as stream:
            for row, record in zip(rows.tolist(), records, strict=True):
                offset = row * RECORD_DTYPE.itemsize + _FINGERPRINT_FIELD_OFFSET
                _write_at_offset(stream, record.tobytes(), offset)

    def append_log_file(self, source_file: Path) -> int:
        """Append another store's log, and return the offset at which it starts."""
        with source_file.open("rb") as source, self.log_file.open("ab") as log:
            start_offset = log.tell()
            shutil.copyfileobj(source, log)
        return start_offset

    def _append_to_log(self, fingerprint_records: NDArray[np.void], entries: list[bytes]) -> None:
        """Append `entries`, and assign their offsets to `fingerprint_records`."""
        sizes = np.fromiter(map(len, entries), np.int64, len(entries))
        with self.log_file.open("ab") as log:
            log.write(b"".join(entries))
            log.flush()
            # Another process may have appended first, so only the end offset is reliable.
            fingerprint_records["offset"] = log.tell() - sizes[::-1].cumsum()[::-1]

    def _map_file(self, file: Path, row_dtype: np.dtype[Any]) -> NDArray[Any]:
        if not self.row_count:
            return np.empty(0, row_dtype)
        with file.open("rb") as stream:
            return np.memmap(stream, row_dtype, "r", shape=self.row_count)


def _write_rows(file: Path, rows: Ints, values: NDArray[Any]) -> None:
    """Write with one system call per run of consecutive `rows`. Each call releases the GIL."""
    row_size = values.nbytes // len(values)
    content = np.ascontiguousarray(values).view(np.uint8).reshape(-1).data
    run_starts = np.flatnonzero(np.diff(rows, prepend=-2) != 1)
    byte_ranges = pairwise([*(run_starts * row_size).tolist(), len(content)])
    offsets = (rows[run_starts] * row_size).tolist()
    with FileIO(file, "r+") as stream:
        for offset, (start, stop) in zip(offsets, byte_ranges, strict=True):
            _write_at_offset(stream, content[start:stop], offset)


def _write_at_offset(stream: FileIO, content: bytes | memoryview, offset: int) -> None:
    if hasattr(os, "pwrite"):
        byte_count = os.pwrite(stream.fileno(), content, offset)
    else:
        stream.seek(offset)
        byte_count = stream.write(content)
    if byte_count < len(content):  # On a full disk, the next call raises.
        _write_at_offset(stream, content[byte_count:], offset + byte_count)


def _read_ranges(file: Path, offsets: Ints, sizes: Ints) -> list[bytes]:
    """Return the bytes at each of `offsets`; a range beyond the end of `file` is truncated."""
    ranges = zip(offsets.tolist(), sizes.tolist(), strict=True)
    with FileIO(file) as stream:
        if hasattr(os, "pread"):
            descriptor = stream.fileno()
            return [os.pread(descriptor, size, offset) if size else b"" for offset, size in ranges]
        contents = []
        for offset, size in ranges:
            stream.seek(offset)
            contents.append(stream.read(size))
        return contents
