"""Embeddings computed elsewhere: an .npz file with the arrays `paths` and `features`."""

import math
import os
import posixpath
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from llr_labeler.arrays import Floats, Ints, find_indices, iterate_batches
from llr_labeler.dataset import MAX_IMAGE_COUNT, Listing, compute_path_keys
from llr_labeler.errors import LabelerError

MAX_DIMENSIONS = 65_536
MAX_PATH_BYTES = 4 * 4096
MAX_CHUNK_BYTES = 1 << 22
MAX_CHUNK_ROWS = 8192


class _ArrayHeader(NamedTuple):
    shape: tuple[int, ...]
    is_fortran_order: bool
    dtype: np.dtype[Any]


class EmbeddingFile:
    """Validates `file` and reads it in chunks, because it may be larger than memory."""

    def __init__(self, file: Path) -> None:
        self.file = file
        with self._open_array("paths") as (paths, _), self._open_array("features") as (features, _):
            file_stat = file.stat()
        if paths.dtype.kind not in "US" or len(paths.shape) != 1:
            raise self._create_error("must hold `paths` as a one-dimensional array of strings")
        if features.dtype.kind not in "fiub" or len(features.shape) != 2 or 0 in features.shape:
            raise self._create_error(
                "must hold `features` as a table of numbers, a row for each path"
            )
        row_count, self.dimension_count = features.shape
        if paths.shape[0] != row_count:
            raise self._create_error(f"has {paths.shape[0]} paths but {row_count} feature rows")
        if row_count > MAX_IMAGE_COUNT or self.dimension_count > MAX_DIMENSIONS:
            raise self._create_error(
                f"exceeds the limit of {MAX_IMAGE_COUNT:,} x {MAX_DIMENSIONS:,} features"
            )
        if not 0 < paths.dtype.itemsize <= MAX_PATH_BYTES:
            raise self._create_error("has paths that are empty or too long")
        self.dtype = "<f2" if np.can_cast(features.dtype, np.float16) else "<f4"
        self.key = f"npz 1 {file.resolve()} {file_stat.st_size} {file_stat.st_mtime_ns}"

    def match_rows(self, listing: Listing) -> Ints:
        """Return, for each row of the file, the row of `listing` with the same path, or -1."""
        normalise_path = _create_path_normaliser(listing.directory)
        path_keys = [
            compute_path_keys([normalise_path(os.fsdecode(path)) for path in chunk.tolist()])
            for chunk in self._iterate_chunks("paths")
        ]
        target_rows = find_indices(listing.path_keys, np.concatenate(path_keys))
        match_counts = np.bincount(target_rows[target_rows >= 0], minlength=len(listing))
        if len(listing) and not match_counts.any():
            raise self._create_error(
                f"names no image in this folder. Its paths should look like {listing.paths[0]}"
            )
        if (match_counts > 1).any():
            repeated_path = listing.paths[int(match_counts.argmax())]
            raise self._create_error(f"names {repeated_path} more than once")
        return target_rows

    def iterate_features(self, target_rows: Ints) -> Iterator[tuple[Ints, Floats]]:
        """Yield (listing rows, features) by chunk, omitting file rows whose target row is -1."""
        start = 0
        for chunk in self._iterate_chunks("features"):
            rows = target_rows[start : start + len(chunk)]
            start += len(chunk)
            indices = np.flatnonzero(rows >= 0)
            indices = indices[np.argsort(rows[indices])]
            with np.errstate(over="ignore"):
                features = chunk[indices].astype(self.dtype, order="C")
            yield rows[indices], features

    def _iterate_chunks(self, name: str) -> Iterator[NDArray[Any]]:
        with self._open_array(name) as ((shape, is_fortran_order, dtype), stream):
            row_bytes = dtype.itemsize * math.prod(shape[1:])
            chunk_size = max(1, min(MAX_CHUNK_BYTES // row_bytes, MAX_CHUNK_ROWS))
            if is_fortran_order:  # No row is complete before the last column is read.
                stream.seek(0)
                yield from iterate_batches(npy.read_array(stream, allow_pickle=False), chunk_size)
                return
            for start in range(0, shape[0], chunk_size):
                row_count = min(chunk_size, shape[0] - start)
                content = stream.read(row_count * row_bytes)
                yield np.frombuffer(content, dtype).reshape(row_count, *shape[1:])

    @contextmanager
    def _open_array(self, name: str) -> Iterator[tuple[_ArrayHeader, IO[bytes]]]:
        try:
            with zipfile.ZipFile(self.file) as archive:
                if f"{name}.npy" not in archive.namelist():
                    raise self._create_error(f"has no array called `{name}`")
                with archive.open(f"{name}.npy") as stream:
                    if npy.read_magic(stream) == (1, 0):
                        header = _ArrayHeader(*npy.read_array_header_1_0(stream))
                    else:
                        header = _ArrayHeader(*npy.read_array_header_2_0(stream))
                    if header.dtype.hasobject:
                        raise self._create_error(
                            f"holds `{name}` as pickled objects, which are not safe to load. "
                            "Save a plain array, such as numpy.array(paths, dtype=str)"
                        )
                    yield header, stream
        except LabelerError:
            raise
        except OSError as error:
            raise self._create_error(f"cannot be read: {error.strerror}") from error
        except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, TokenError) as error:
            raise self._create_error("is damaged, or is not an .npz file") from error

    def _create_error(self, description: str) -> LabelerError:
        return LabelerError(f"The features file {self.file} {description}.")


def _create_path_normaliser(image_directory: Path) -> Callable[[str], str]:
    """Return a function that converts a path in the file to the relative form of a listing."""

    @lru_cache(maxsize=4096)
    def normalise_parent(parent: str) -> str:
        if Path(parent).is_absolute():
            # The path may reach `image_directory` through a link.
            for ancestor in [*reversed(Path(parent).parents), Path(parent)]:
                if Path(os.path.realpath(ancestor)) == image_directory:
                    return Path(parent).relative_to(ancestor).as_posix()
        return posixpath.normpath(parent)

    def normalise_path(path: str) -> str:
        parent, separator, name = path.replace("\\", "/").rpartition("/")
        parent = normalise_parent(parent + separator)
        return name if parent == "." else f"{parent}/{name}"

    return normalise_path
