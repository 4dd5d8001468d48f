"""LRU eviction that holds the cache directory under its size limit.

A cache entry is a file, or a directory created by `CacheLease`. A directory is not evicted while a
running process holds a lease on it.
"""

import math
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from uuid import uuid4

from llr_labeler.errors import LabelerError
from llr_labeler.locations import get_cache_directory

if TYPE_CHECKING:
    from filelock import BaseFileLock

DEFAULT_LIMIT_GB = 10
THUMBNAIL_FRACTION = 0.1
THUMBNAIL_DIRECTORY_NAME = "thumbnails"
_LEASE_DIRECTORY_NAME = "leases"
_EVICTION_LOCK_NAME = "eviction.lock"


class CacheLease:
    """Creates `directory` if necessary, and prevents its eviction until `release` is called."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._file = directory / _LEASE_DIRECTORY_NAME / uuid4().hex
        with _create_lock(get_cache_directory() / _EVICTION_LOCK_NAME):
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._lock = _create_lock(self._file)
            self._lock.acquire()

    @property
    def is_valid(self) -> bool:
        """False if the directory was deleted despite the lease."""
        return self._file.exists()

    def release(self) -> None:
        self._lock.release()
        with suppress(OSError):
            self._file.unlink()


class _CacheEntry(NamedTuple):
    access_time: float
    size: int
    path: str


def get_cache_limit() -> int:
    """Return the size limit in bytes."""
    setting = os.environ.get("LLR_LABELER_CACHE_GB") or DEFAULT_LIMIT_GB
    with suppress(ValueError):
        if 0 <= float(setting) < math.inf:
            return int(float(setting) * 10**9)
    raise LabelerError(f"LLR_LABELER_CACHE_GB must be a number of gigabytes, not {setting!r}.")


def get_cache_size() -> int:
    """Return the total size of the cache entries in bytes."""
    return sum(entry.size for entry in _iterate_entries(get_cache_directory()))


def clear_cache() -> None:
    """Evict every entry that no running process has leased."""
    for entry in list(_iterate_entries(get_cache_directory())):
        evict_entry(Path(entry.path))


def trim_thumbnail_cache() -> None:
    _trim_entries(
        list(_iterate_entries(get_cache_directory() / THUMBNAIL_DIRECTORY_NAME)),
        get_cache_limit() * THUMBNAIL_FRACTION,
    )


def trim_feature_cache() -> None:
    """Trim all entries except thumbnails, which are too many to list while a project opens."""
    _trim_entries(
        list(_iterate_entries(get_cache_directory(), excluded_name=THUMBNAIL_DIRECTORY_NAME)),
        get_cache_limit() * (1 - THUMBNAIL_FRACTION),
    )


def evict_entry(path: Path) -> bool:
    """Delete a file, or a directory that is not leased. Return whether `path` was deleted."""
    try:
        if not path.is_dir():
            path.unlink()
            return True
        with _create_lock(get_cache_directory() / _EVICTION_LOCK_NAME):
            # The lease of a killed process still exists, but is not locked.
            for lease_file in (path / _LEASE_DIRECTORY_NAME).iterdir():
                with _create_lock(lease_file).acquire(blocking=False):
                    pass
            shutil.rmtree(path)
    except OSError:  # Includes filelock.Timeout.
        return False
    return True


def _trim_entries(entries: list[_CacheEntry], limit_bytes: float) -> None:
    excess_bytes = sum(entry.size for entry in entries) - limit_bytes
    if excess_bytes > 0:
        for entry in sorted(entries, key=lambda entry: entry.access_time):
            if excess_bytes > 0 and evict_entry(Path(entry.path)):
                excess_bytes -= entry.size


def _iterate_entries(directory: Path, excluded_name: str = "") -> Iterator[_CacheEntry]:
    with suppress(OSError), os.scandir(directory) as children:
        for child in children:
            if child.name in (excluded_name, _EVICTION_LOCK_NAME):
                continue
            with suppress(OSError):  # Another process may evict the entry concurrently.
                if not child.is_dir(follow_symlinks=False):
                    stat_result = child.stat(follow_symlinks=False)
                    yield _CacheEntry(stat_result.st_mtime, stat_result.st_size, child.path)
                elif (lease_directory := Path(child, _LEASE_DIRECTORY_NAME)).exists():
                    size = sum(entry.size for entry in _iterate_entries(Path(child)))
                    yield _CacheEntry(lease_directory.stat().st_mtime, size, child.path)
                else:
                    yield from _iterate_entries(Path(child))


def _create_lock(file: Path) -> "BaseFileLock":
    from filelock import FileLock  # Deferred: it imports asyncio, which workers do not need.

    return FileLock(file, thread_local=False)
