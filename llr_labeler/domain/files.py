"""What a project records about an image file, in order to identify it later."""

import unicodedata
from typing import NamedTuple

from xxhash import xxh3_64_intdigest


class Fingerprint(NamedTuple):
    """Three hashes of one file, from the strictest to the most tolerant. `b""` means unknown."""

    content_hash: bytes = b""  # xxh3_128 of the whole file
    data_hash: bytes = b""  # of the image data, without metadata
    perceptual_hash: bytes = b""  # tolerates re-encoding and resizing, but no local difference


class FileRecord(NamedTuple):
    """A row of the `files` table. The 64-bit hashes are signed, as SQLite's integers are."""

    id: int
    path: str  # "" if only `path_key` is known
    path_key: int
    size: int | None
    mtime: int | None  # nanoseconds
    stat_hash: int | None  # the element of `Listing.stat_hashes` when the file was last matched
    missing: bool  # no file matched when the project was last opened
    content_hash: bytes
    data_hash: bytes


def compute_path_key(path: str) -> int:
    """Return an unsigned 64-bit hash of a relative path, equal for both Unicode normal forms."""
    return xxh3_64_intdigest(unicodedata.normalize("NFC", path).encode("utf-8", "surrogatepass"))
