"""Copying images into an exported directory, under names that are valid on every platform."""

import os
import posixpath
import re
import shutil
import sys
from collections import Counter
from pathlib import Path

from pathvalidate import sanitize_filename

from llr_labeler.errors import LabelerError
from llr_labeler.formats.names import fold_name, normalize_class_name
from llr_labeler.formats.records import ExportRequest

# Well below the usual limit of 255, because Windows also limits the length of the path.
_MAX_NAME_BYTES = 120
# Names that need no sanitizing. The lookahead excludes the prefixes of Windows device names.
_PORTABLE_NAME = re.compile(
    r"(?!con|prn|aux|nul|com|lpt)[a-z0-9][\w-]{0,80}(\.\w{1,8})?", re.IGNORECASE | re.ASCII
)


class NameAllocator:
    """Allocates portable file names that stay distinct on case-insensitive file systems."""

    def __init__(self) -> None:
        self._used_keys: set[str] = set()
        self._collision_counts: Counter[str] = Counter()

    def allocate_class_name(self, label: str) -> str:
        return self._allocate_name(_sanitize_name(label), "")

    def allocate_image_name(self, path: str) -> str:
        """Return the base name of `path` or, if that is in use, `path` with "_" for "/"."""
        stem, suffix = posixpath.splitext(path)
        suffix = "." + _sanitize_name(suffix[1:]) if suffix else ""
        base_stem = _sanitize_name(posixpath.basename(stem))
        if fold_name(base_stem + suffix) in self._used_keys:
            base_stem = _sanitize_name(stem.replace("/", "_"))
        return self._allocate_name(base_stem, suffix)

    def _allocate_name(self, stem: str, suffix: str) -> str:
        name = stem + suffix
        requested_key = fold_name(name)
        while fold_name(name) in self._used_keys:
            self._collision_counts[requested_key] += 1
            name = f"{stem} ({self._collision_counts[requested_key] + 1}){suffix}"
        self._used_keys.add(fold_name(name))
        return name


def _sanitize_name(name: str) -> str:
    if _PORTABLE_NAME.fullmatch(name):
        return name
    # Training libraries skip names that start with a dot or two underscores.
    visible_name = re.sub(r"^[._]+", "_", normalize_class_name(name))
    # The "?" that replaces a character outside the file system's encoding is sanitized below.
    encoding = sys.getfilesystemencoding()
    visible_name = visible_name.encode(encoding, "replace").decode(encoding)
    truncated_name = visible_name.encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
    portable_name = sanitize_filename(truncated_name, replacement_text="_", platform="universal")
    return re.sub(r"^[._]+", "_", portable_name.rstrip(". ")) or "_"


def export_image(request: ExportRequest, path: str, target: Path) -> None:
    """Copy or link the image `path` to `target`. Hard links are preferred: they survive a move."""
    original_file = request.image_directory / path
    if not original_file.is_file():
        raise LabelerError(f"The image {path} is missing, so nothing was exported.")
    if not request.link:
        shutil.copyfile(original_file, target)
        original_stat = original_file.stat()
        os.utime(target, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
        return
    original_file = original_file.resolve()
    try:
        target.hardlink_to(original_file)
    except OSError:
        target.symlink_to(original_file)
