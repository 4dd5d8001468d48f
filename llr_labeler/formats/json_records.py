"""Streaming of the objects of a JSON array or of JSON Lines, through ijson."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import ijson

from llr_labeler.errors import LabelerError

# Numbers are int or Decimal, so that the class 1.10 stays distinct from the class 1.1.
Record = dict[str, Any]

# ijson builds all objects of a chunk at once; larger chunks trigger more garbage collections.
_CHUNK_SIZE = 1 << 13
_MAX_VALUE_LENGTH = 1 << 26
# The memory that ijson uses for prefixes is quadratic in the depth.
_MAX_DEPTH = 10_000
# ijson 3.6 crashes the process on an integer that exceeds Python's limit of 4,300 digits.
_EXCESSIVE_DIGITS = b"0" * 4301
_NUMBER_SHAPES = bytes.maketrans(b"123456789E", b"000000000e")
# Member values that ijson rejects (Python writes NaN for a missing value) or respells (1e3 as
# 1E+3). A quote after a word character ends a string, so this never matches inside one.
_SPECIAL_VALUE = re.compile(rb'":(?<=\w":)\s*+(?:NaN|-?Infinity|(-?[0-9.]++[eE][-+]?[0-9]+))')


def read_records(stream: TextIO, source: Path) -> Iterator[Record]:
    """Yield the top-level objects of the seekable `stream`, or those of its top-level array."""
    start = next(filter(None, map(str.lstrip, iter(partial(stream.read, _CHUNK_SIZE), ""))), "")
    if not start:
        return
    prefix = "item" if start.startswith("[") else ""
    stream.seek(0)
    try:
        yield from _parse_records(_read_chunks(stream), prefix)
    except ijson.JSONError as error:
        reason = str(error).partition("\n")[0].rpartition(" error: ")[2].rstrip(".")
        reason = reason.replace("premature EOF", "the file ends too early")
        raise LabelerError(
            f"{source.name}, line {_find_error_line(stream, prefix)}: "
            f"this is not valid JSON for labels ({reason})."
        ) from error


def _parse_records(chunks: Iterable[str], prefix: str) -> Iterator[Record]:
    reader = ijson.from_iter(map(_encode_chunk, chunks))
    try:
        for record in ijson.items(reader, prefix, multiple_values=True):
            if type(record) is not dict:
                raise ijson.JSONError("expected an object with a path and a label")
            yield record
    except UnicodeDecodeError as error:
        if error.object[error.start : error.start + 1] != b"\xed":
            raise
        raise ijson.JSONError("a string contains an unpaired surrogate") from error
    except ArithmeticError as error:
        raise ijson.JSONError("a number is out of range") from error


def _read_chunks(stream: TextIO) -> Iterator[str]:
    """Yield the text of `stream`, split after commas so that no number spans two chunks."""
    remainder = ""
    while text := stream.read(max(_CHUNK_SIZE, len(remainder))):
        chunk, comma, remainder = (remainder + text).rpartition(",")
        if comma:
            yield chunk + comma
        if len(remainder) > _MAX_VALUE_LENGTH:
            raise ijson.JSONError("a value is over 64 MB")
    if remainder:
        yield remainder


def _encode_chunk(text: str) -> bytes:
    """Return `text` in UTF-8, without the constructs that ijson mishandles."""
    # Concatenated files contain further byte-order marks.
    chunk = text.replace("\n\ufeff", "\n").encode()
    shapes = chunk.translate(_NUMBER_SHAPES)
    # The substring tests are several times faster than the pattern.
    if b"0e" in shapes or b"NaN" in chunk or b"Infinity" in chunk:
        chunk = _SPECIAL_VALUE.sub(
            lambda match: b'":"%b"' % match[1] if match[1] else b'":null', chunk
        )
    if _EXCESSIVE_DIGITS in shapes:
        raise ijson.JSONError("a number has over 4,300 digits")
    unclosed_text = chunk.partition(b"}")[0].partition(b"]")[0]
    if unclosed_text.count(b"{") + unclosed_text.count(b"[") > _MAX_DEPTH:
        raise ijson.JSONError("it is nested too deeply")
    return chunk


def _find_error_line(stream: TextIO, prefix: str) -> int:
    """Parse `stream` again line by line, because ijson's errors have no position."""
    line_number = 1

    def iterate_lines() -> Iterator[str]:
        nonlocal line_number
        newline_count = 0
        for chunk in _read_chunks(stream):
            for line in re.findall(r"[^\n]*+\n\ufeff?|[^\n]+", chunk):
                line_number = newline_count + 1
                newline_count += "\n" in line
                yield line

    stream.seek(0)
    with suppress(ijson.JSONError):
        for _ in _parse_records(iterate_lines(), prefix):
            pass
    return line_number
