"""A sequence of relative paths that holds no Python object per path."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import overload

import numpy as np

from llr_labeler.arrays import BATCH_SIZE, Ints, iterate_batches

# Below this many rows, slicing path by path is faster than a NumPy gather.
_MIN_GATHER_COUNT = 64


def encode_text(text: str) -> bytes:
    """Encode as UTF-8, preserving the lone surrogates of undecodable file names."""
    return text.encode("utf-8", "surrogatepass")


def encode_paths(paths: Iterable[str]) -> bytes:
    """Return `paths` in the buffer format of `PathList`."""
    return encode_text("\0".join([*paths, ""]))


def _decode_paths(buffer: bytes) -> list[str]:
    paths = buffer.decode("utf-8", "surrogatepass").split("\0")
    paths.pop()
    return paths


class PathList(Sequence[str]):
    """NUL-terminated UTF-8 paths in one buffer. Freeing a million strings would stall the GUI."""

    def __init__(self, buffer: bytes) -> None:
        self._buffer = buffer
        ends = np.flatnonzero(np.frombuffer(buffer, np.uint8) == 0).astype(np.int64, copy=False)
        ends += 1
        # Scalar indexing of an `array` is faster than that of an ndarray.
        self._offsets = array("q", [0])
        self._offsets.frombytes(ends.view(np.uint8).data)

    @classmethod
    def from_paths(cls, paths: Iterable[str]) -> "PathList":
        return cls(encode_paths(paths))

    def __len__(self) -> int:
        return len(self._offsets) - 1

    @overload
    def __getitem__(self, row: int) -> str: ...

    @overload
    def __getitem__(self, row: slice) -> list[str]: ...

    def __getitem__(self, row: int | slice) -> str | list[str]:
        offsets = self._offsets
        if isinstance(row, slice):
            start, stop, step = row.indices(len(self))
            if step != 1:
                return self.get_paths(np.arange(start, stop, step))
            return _decode_paths(self._buffer[offsets[start] : offsets[stop]])
        if row < 0:
            row = range(len(self))[row]
        return self._buffer[offsets[row] : offsets[row + 1] - 1].decode("utf-8", "surrogatepass")

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(iterate_batches(self))

    def __contains__(self, path: object) -> bool:
        if not isinstance(path, str) or "\0" in path:
            return False
        encoded_path = encode_paths([path])
        return self._buffer.startswith(encoded_path) or b"\0" + encoded_path in self._buffer

    def __eq__(self, other: object) -> bool:
        if isinstance(other, PathList):
            return self._buffer == other._buffer
        return self[:] == other if isinstance(other, list) else NotImplemented

    def __repr__(self) -> str:
        return f"<PathList of {len(self):,} paths>"

    def get_paths(self, rows: Ints | Sequence[int]) -> list[str]:
        rows = np.asarray(rows, np.int64)
        if len(rows) < _MIN_GATHER_COUNT:
            return [self[row] for row in rows.tolist()]
        paths: list[str] = []
        for batch in iterate_batches(rows, BATCH_SIZE):
            paths += self._gather_paths(batch)
        return paths

    def _gather_paths(self, rows: Ints) -> list[str]:
        if 0 <= rows[0] <= rows[-1] < len(self) and (np.diff(rows) == 1).all():
            return self[rows[0] : rows[-1] + 1]
        offsets = np.frombuffer(self._offsets, np.int64)
        ends = offsets[1:][rows]
        lengths = ends - offsets[:-1][rows]
        byte_indices = np.repeat(ends - np.cumsum(lengths), lengths)
        byte_indices += np.arange(len(byte_indices))
        return _decode_paths(np.frombuffer(self._buffer, np.uint8).take(byte_indices).tobytes())
