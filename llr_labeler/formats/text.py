"""Decoding of label files."""

import io
import locale
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

from llr_labeler.errors import LabelerError
from llr_labeler.formats.records import ImportContext
from llr_labeler.progress import ProgressCallback

_BLOCK_SIZE = 1 << 16
_SCAN_SIZE = 128
_LOCALE_ENCODING = locale.getencoding()
# A few class names cannot distinguish the Latin code pages, so only one of them is a candidate.
_LATIN_ENCODING = (
    _LOCALE_ENCODING if _LOCALE_ENCODING in ("cp1250", "cp1254", "cp1257") else "cp1252"
)
# The encodings of Excel and Notepad. More candidates cause many more errors on short files.
_CANDIDATE_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", _LATIN_ENCODING),
    *("cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "cp949", "gb18030", "big5"),
)


def detect_encoding(file: Path) -> str | None:
    """Return the encoding of `file`, or None if it is binary."""
    import chardet  # The import is slow, and most exports do not need it.

    with file.open("rb") as stream:
        # The sample starts at the first non-ASCII byte, which may be far into the file.
        chunks = iter(partial(stream.read, _SCAN_SIZE), b"")
        chunk_index = next((index for index, chunk in enumerate(chunks) if not chunk.isascii()), 0)
        stream.seek(max(0, chunk_index - 1) * _SCAN_SIZE)
        sample = stream.read(_BLOCK_SIZE)
    return chardet.detect(sample, include_encodings=_CANDIDATE_ENCODINGS)["encoding"]


@contextmanager
def open_text(file: Path, context: ImportContext) -> Iterator[TextIO]:
    """Open `file` as a text stream that reports its position to `context.progress`."""
    # One control character in a class name makes a short file look binary.
    encoding = detect_encoding(file) or "utf-8"
    if not encoding.lower().startswith(("utf", "ascii")):
        context.code_page = encoding
    try:
        reader = _ProgressReader(file, context.progress)
        with io.TextIOWrapper(reader, encoding, newline="") as stream:
            yield stream
    except UnicodeError as error:
        raise LabelerError(
            f"{file.name} is not a text file, or mixes encodings. Labels are read from CSV, JSON "
            "or class folders; in a spreadsheet, save as CSV UTF-8."
        ) from error


class _ProgressReader(io.BufferedReader):
    def __init__(self, file: Path, progress: ProgressCallback) -> None:
        self._block_count = file.stat().st_size // _BLOCK_SIZE + 1
        self._reported_block_index = -1
        self._progress = progress
        super().__init__(io.FileIO(file))

    def read1(self, size: int = -1, /) -> bytes:
        if (block_index := self.tell() // _BLOCK_SIZE) != self._reported_block_index:
            self._reported_block_index = block_index
            self._progress("Reading labels", block_index, self._block_count)
        return super().read1(size)
