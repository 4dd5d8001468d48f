"""Reading a large memory-mapped matrix without making it resident."""

import mmap
import weakref
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

MIN_REMAPPED_BYTES = 50_000_000
# Rows further apart than this, on average, gain nothing from read-ahead.
_MAX_READ_AHEAD_STRIDE = 16
# Windows has no `madvise`, and little read-ahead.
_NO_READ_AHEAD = getattr(mmap, "MADV_RANDOM", None)


class _RemappedMatrix:
    """Every page read through a mapping stays resident, so every read uses a new mapping."""

    def __init__(self, matrix: np.memmap) -> None:
        self.shape, self.dtype = matrix.shape, matrix.dtype
        self._file = Path(str(matrix.filename)).open("rb")  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: NDArray[np.intp]) -> NDArray[Any]:
        mapping = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        if (
            _NO_READ_AHEAD is not None
            and len(rows)
            and np.ptp(rows) > _MAX_READ_AHEAD_STRIDE * len(rows)
        ):
            mapping.madvise(_NO_READ_AHEAD)
        return np.ndarray(self.shape, self.dtype, mapping).take(rows, axis=0)


def create_row_reader(matrix: NDArray[Any]) -> NDArray[Any]:
    """Return an object with the length, `shape`, `dtype` and row-array indexing of `matrix`."""
    if isinstance(matrix, np.memmap) and matrix.nbytes > MIN_REMAPPED_BYTES:
        return cast(NDArray[Any], _RemappedMatrix(matrix))
    return matrix
