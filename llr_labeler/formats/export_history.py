"""The content hashes of exported files, which distinguish them from edited or foreign files.

An entry is an empty file in the data directory, named after the hash of a path and a content
hash. Adding one is atomic, so processes need no lock. A lost entry only causes an unmodified
export to be preserved. The syntax of a file is no evidence: an edited label leaves it valid.
"""

import os
from contextlib import suppress
from pathlib import Path

import xxhash

from llr_labeler.locations import get_data_directory

_BLOCK_SIZE = 1 << 20


def compute_content_hash(file: Path) -> bytes:
    hasher = xxhash.xxh3_128()
    with file.open("rb", buffering=0) as stream:
        while block := stream.read(_BLOCK_SIZE):
            hasher.update(block)
    return hasher.digest()


def add_entry(file: Path, content_hash: bytes) -> None:
    """Record that an export writes `content_hash` to the resolved path `file`."""
    with suppress(OSError):
        entry_file = _get_entry_file(file, content_hash)
        entry_file.parent.mkdir(exist_ok=True)
        entry_file.touch()


def has_entry(file: Path, content_hash: bytes) -> bool:
    try:
        return _get_entry_file(file, content_hash).is_file()
    except OSError:
        return False


def remove_entry(file: Path, content_hash: bytes) -> None:
    with suppress(OSError):
        _get_entry_file(file, content_hash).unlink()


def _get_entry_file(file: Path, content_hash: bytes) -> Path:
    key = os.fsencode(os.path.normcase(file)) + content_hash
    return get_data_directory() / "export-history" / xxhash.xxh3_128_hexdigest(key)
