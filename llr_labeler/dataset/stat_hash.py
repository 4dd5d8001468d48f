"""A 64-bit hash of a file's path and stat fields. Equal hashes identify the same file."""

import os
import sys
from operator import attrgetter
from typing import Any

_UINT64_MASK = (1 << 64) - 1
_MULTIPLIER = 0x9E3779B97F4A7C15
# Windows reports an unset time as the year 1601, which overflows 64-bit nanoseconds.
_TIME_LIMIT_NS = 1 << 63

# From Python 3.12, `st_ctime` on Windows is the creation time in `stat` but not in `fstat`.
get_ctime = attrgetter(
    "st_birthtime_ns" if sys.platform == "win32" and sys.version_info >= (3, 12) else "st_ctime_ns"
)


def normalize_time(time_ns: int) -> int:
    return time_ns if -_TIME_LIMIT_NS <= time_ns < _TIME_LIMIT_NS else 0


def extend_hash(state: Any, *values: Any) -> Any:
    """Mix `values` into `state`. The arguments are all ints, or all uint64 arrays.

    The result is stored in project files: a change makes every labelled file be hashed again.
    """
    for value in values:
        state = (state ^ value) * _MULTIPLIER & _UINT64_MASK
        state = (state ^ state >> 32) * _MULTIPLIER & _UINT64_MASK
        state ^= state >> 29
    return state


def matches_stat_hash(stat_result: os.stat_result, path_key: int, stat_hash: int) -> bool:
    """Return whether `stat_result` describes the file for which the scan computed `stat_hash`."""
    mtime, ctime = normalize_time(stat_result.st_mtime_ns), normalize_time(get_ctime(stat_result))
    state = extend_hash(path_key, stat_result.st_size, mtime, ctime)
    return bool(stat_hash == state or stat_hash == extend_hash(state, stat_result.st_ino))
