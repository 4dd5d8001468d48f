"""The log of files that cannot be decoded, which prevents retrying them at every opening."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np

from llr_labeler.arrays import Ints, find_indices

FILE_NAME = "unreadable"


def append_failures(cache_directory: Path, stat_hashes: Ints, reasons: dict[int, str]) -> None:
    """Append `reasons`, which is keyed by row, under the rows' `stat_hashes`."""
    if reasons:
        entry = {int(stat_hashes[row]): reason for row, reason in reasons.items()}
        with suppress(OSError), (cache_directory / FILE_NAME).open("a", encoding="ascii") as log:
            log.write(f"\n{json.dumps(entry)}")


def load_failures(cache_directory: Path, stat_hashes: Ints) -> dict[int, str]:
    """Return {row: reason} for the logged files whose stat hash is still in `stat_hashes`."""
    reasons: dict[np.uint64, str] = {}
    with suppress(OSError):
        for line in (cache_directory / FILE_NAME).read_bytes().splitlines():
            with suppress(ValueError, AttributeError, OverflowError):  # A torn or corrupt line.
                reasons |= {np.uint64(key): str(reason) for key, reason in json.loads(line).items()}
    if not reasons:
        return {}
    rows = find_indices(stat_hashes, np.array(list(reasons))).tolist()
    return {row: reason for row, reason in zip(rows, reasons.values(), strict=True) if row >= 0}
