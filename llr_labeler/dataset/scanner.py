"""Recursive listing of the image files in a directory."""

import logging
import os
import re
import stat
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from llr_labeler.arrays import Ints, iterate_batches
from llr_labeler.dataset.key_arrays import compute_repeat_mask
from llr_labeler.dataset.limits import MAX_IMAGE_COUNT
from llr_labeler.dataset.listing import Listing, compute_path_keys
from llr_labeler.dataset.path_list import PathList, encode_paths, encode_text
from llr_labeler.dataset.stat_hash import extend_hash, get_ctime, normalize_time
from llr_labeler.errors import LabelerError
from llr_labeler.locations import EXPORT_MARKER
from llr_labeler.progress import ProgressCallback, ignore_progress

# The extension decides only whether a file is listed. Its content decides how it is decoded.
IMAGE_EXTENSIONS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".gif", ".webp", ".bmp", ".dib"),
    *(".tif", ".tiff", ".avif", ".avifs", ".heic", ".heif", ".hif", ".jp2", ".j2k", ".jpx"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".ico", ".psd", ".qoi", ".tga", ".pcx"),
)
SYSTEM_DIRECTORIES = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
PROGRESS_STAGE = "Finding images"

_NUMBER_PATTERN = re.compile(rb"0*([0-9]+)")
_CHUNK_SIZE = 4096
_DIRECTORY_SIZE = -1  # The sentinel size of a subdirectory.
_STAT_FIELDS = ("size", "mtime", "ctime", "file_id")
_METADATA_DTYPE = np.dtype(
    [("size", "i8"), ("mtime", "i8"), ("ctime", "i8"), ("file_id", "u8"), ("path_key", "u8")]
)


def scan_directory(directory: Path, progress: ProgressCallback = ignore_progress) -> Listing:
    """List the images under `directory`, in natural order."""
    directory = Path(directory).resolve()
    scanner = _Scanner(directory, progress)
    try:
        scanner.scan_tree()
    except FileNotFoundError as error:
        raise LabelerError(f"The folder {directory} does not exist.") from error
    except NotADirectoryError as error:
        raise LabelerError(f"{directory} is not a folder.") from error
    except OSError as error:
        raise LabelerError(f"The folder {directory} cannot be read: {error.strerror}.") from error
    paths = PathList(b"".join(scanner.path_buffers))
    sizes, mtimes, ctimes, file_ids, path_keys = (
        np.concatenate([chunk[field] for chunk in scanner.metadata_chunks])
        for field in (*_STAT_FIELDS, "path_key")
    )
    del scanner
    _separate_normal_forms(paths, path_keys)

    stat_fields = [field.view(np.uint64) for field in (sizes, mtimes, ctimes)]
    stat_hashes = extend_hash(path_keys, *stat_fields)
    # File ids are unstable on FAT and SMB, so they are used only where nothing else differs.
    rows = np.flatnonzero(compute_repeat_mask(extend_hash(np.uint64(0), *stat_fields)))
    for row in rows[file_ids[rows] == 0].tolist():  # On Windows, scandir reports no file id.
        with suppress(OSError):
            file_ids[row] = (directory / paths[row]).stat().st_ino % 2**64
    stat_hashes[rows] = extend_hash(stat_hashes[rows], file_ids[rows])
    return Listing(directory, paths, sizes, mtimes, path_keys, stat_hashes)


class _Scanner:
    """Processes directory entries in chunks, which is faster than one at a time."""

    def __init__(self, root: Path, progress: ProgressCallback) -> None:
        self.path_buffers: list[bytes] = []
        self.metadata_chunks = [np.empty(0, _METADATA_DTYPE)]
        self._root = root
        self._progress = progress
        self._image_count = 0
        self._visited_trees = [root]

    def scan_tree(self) -> None:
        stack = [self._visit_directory("")]
        while stack:
            try:
                path = next(stack[-1], None)
            except OSError as error:
                if len(stack) == 1:
                    raise
                logging.getLogger(__name__).warning("Skipped a folder: %s", error)
                path = None
            if path is None:
                stack.pop()
            else:
                stack.append(self._visit_directory(f"{path}/"))

    def _visit_directory(self, prefix: str) -> Iterator[str]:
        """Append a directory's images in order, yielding the path of each subdirectory in turn."""
        directory = self._root / prefix
        if prefix and not self._should_visit(directory):
            return
        paths, metadata, sort_keys = self._read_directory(directory, prefix)
        # Unlike `sorted`, NumPy releases the GIL while it sorts a million names.
        order = np.argsort(sort_keys, kind="stable")
        del sort_keys
        subdirectory_indices = np.flatnonzero(metadata["size"][order] == _DIRECTORY_SIZE)
        start = 0
        for stop in [*subdirectory_indices.tolist(), len(order)]:
            for indices in iterate_batches(order[start:stop], _CHUNK_SIZE):
                self.path_buffers.append(encode_paths(map(paths.__getitem__, indices.tolist())))
                self.metadata_chunks.append(metadata[indices])
            if stop < len(order):
                yield paths[order[stop]]
            start = stop + 1
        while paths:  # Freeing all the strings in one call would hold the GIL for too long.
            del paths[-_CHUNK_SIZE:]

    def _should_visit(self, directory: Path) -> bool:
        stat_result = directory.lstat()
        is_hidden = getattr(stat_result, "st_file_attributes", 0) & stat.FILE_ATTRIBUTE_HIDDEN
        if (
            is_hidden
            or directory.name in SYSTEM_DIRECTORIES
            or (directory / EXPORT_MARKER).exists()
        ):
            return False
        is_junction = getattr(stat_result, "st_reparse_tag", 0) == getattr(
            stat, "IO_REPARSE_TAG_MOUNT_POINT", None
        )
        if stat.S_ISLNK(stat_result.st_mode) or is_junction:
            # A link into a visited tree, or to an ancestor of one, would list its files twice.
            target = directory.resolve()
            if any(
                target.is_relative_to(tree) or tree.is_relative_to(target)
                for tree in self._visited_trees
            ):
                return False
            self._visited_trees.append(target)
        return True

    def _read_directory(
        self, directory: Path, prefix: str
    ) -> tuple[list[str], NDArray[np.void], NDArray[np.bytes_]]:
        """Return the paths, metadata and sort keys of the images and subdirectories."""
        paths: list[str] = []
        metadata_chunks, sort_keys = [np.empty(0, _METADATA_DTYPE)], [np.empty(0, "S1")]
        with os.scandir(directory) as entries:
            # Each entry is freed immediately: retaining a chunk of them takes a third longer.
            for first_entry in entries:
                self._progress(PROGRESS_STAGE, self._image_count, 0)
                names, values = _stat_entries(
                    chain([first_entry], islice(entries, _CHUNK_SIZE - 1))
                )
                if not names:
                    continue
                paths += (chunk_paths := [prefix + name for name in names])
                metadata_chunks.append(metadata := _create_metadata(values))
                metadata["path_key"] = compute_path_keys(chunk_paths)
                sort_keys.append(np.array(_compute_sort_keys(names)))
                self._image_count += int(np.count_nonzero(metadata["size"] != _DIRECTORY_SIZE))
                if self._image_count > MAX_IMAGE_COUNT:
                    raise LabelerError(f"The folder holds more than {MAX_IMAGE_COUNT:,} images.")
        return paths, np.concatenate(metadata_chunks), np.concatenate(sort_keys)


def _stat_entries(entries: Iterable[os.DirEntry[str]]) -> tuple[list[str], list[int]]:
    """Return the names of the images and directories, and their `_STAT_FIELDS` in a flat list."""
    names: list[str] = []
    values: list[int] = []
    for entry in entries:
        name = entry.name
        if name[0] == ".":
            continue
        is_image = name.lower().endswith(IMAGE_EXTENSIONS)
        try:
            if entry.is_dir():
                values += (_DIRECTORY_SIZE, 0, 0, 0)
            elif is_image and stat.S_ISREG((result := entry.stat()).st_mode):
                values += (result.st_size, result.st_mtime_ns, get_ctime(result), result.st_ino)
            else:
                continue
        except OSError:
            if not is_image:
                continue
            # A broken link is listed, so that the reader can report the cause.
            values += (0, 0, 0, 0)
        names.append(name)
    return names, values


def _create_metadata(values: list[int]) -> NDArray[np.void]:
    """Convert the flat list of `_stat_entries` to records, with `path_key` uninitialised."""
    field_count = len(_STAT_FIELDS)
    metadata = np.empty(len(values) // field_count, _METADATA_DTYPE)
    for index, field in enumerate(_STAT_FIELDS):
        column = values[index::field_count]
        try:
            metadata[field] = column
        except OverflowError:  # Only a time can overflow.
            metadata[field] = list(map(normalize_time, column))
    return metadata


def _compute_sort_keys(names: list[str]) -> list[bytes]:
    """Return keys for natural order: each number is prefixed by its length; names break ties."""
    joined_names = "\0".join(names)
    parts = _NUMBER_PATTERN.split(
        encode_text(unicodedata.normalize("NFD", joined_names).casefold())
    )
    parts[1::2] = [b"0%c%b" % (min(len(digits), 255), digits) for digits in parts[1::2]]
    folded_keys, exact_keys = b"".join(parts).split(b"\0"), encode_text(joined_names).split(b"\0")
    return list(map(b"\1".join, zip(folded_keys, exact_keys, strict=True)))


def _separate_normal_forms(paths: PathList, path_keys: Ints) -> None:
    """Where a path exists in several normal forms, rehash all but the NFC form in `path_keys`."""
    for row in np.flatnonzero(compute_repeat_mask(path_keys)).tolist():
        if not unicodedata.is_normalized("NFC", paths[row]):
            path_keys[row] = xxh3_64_intdigest(encode_text(paths[row]))
