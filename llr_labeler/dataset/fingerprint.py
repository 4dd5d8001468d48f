"""Computing a file's `Fingerprint` from a single read, and comparing two of them."""

import os
from contextlib import suppress
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from PIL import Image

from llr_labeler.dataset.brightness import Brightness
from llr_labeler.dataset.data_hash import compute_content_hash, compute_data_hash
from llr_labeler.dataset.decoder import Frame, Size, load_frame, render_frame
from llr_labeler.dataset.opening import open_image_file, open_regular_file
from llr_labeler.dataset.perceptual_comparison import compare_perceptual_hashes
from llr_labeler.dataset.perceptual_hash import (
    MIN_DECODED_SIDE,
    compute_perceptual_hash,
    create_multiframe_hash,
    stack_perceptual_hashes,
)
from llr_labeler.dataset.reader import ImageReader
from llr_labeler.dataset.samples import Samples
from llr_labeler.domain.files import Fingerprint

# A larger file is streamed once for each hash, instead of being held in memory.
MAX_BUFFERED_BYTES = 32 << 20
_MP_ENTRY_TAG = 0xB002


class ReadResult(NamedTuple):
    image: Image.Image
    fingerprint: Fingerprint
    stat_result: os.stat_result  # of the open file, after it was read


def read_with_fingerprint(file: Path | str, brightness: Brightness, size: Size) -> ReadResult:
    """Decode `file` at `size`, and compute all its hashes. Raises `UnreadableImageError`."""
    with open_image_file(file, buffering=0) as raw_stream:
        stream = _buffer_stream(raw_stream)
        frame = load_frame(stream, brightness, min_side=max(*size, MIN_DECODED_SIDE))
        image = render_frame(frame, None, size)
        fingerprint = _add_perceptual_hash(_hash_stream(stream), frame)
        return ReadResult(image, fingerprint, os.fstat(raw_stream.fileno()))


def compute_fingerprint(reader: ImageReader, row: int, perceptual: bool = True) -> Fingerprint:
    """Return the hashes that can be computed, and b"" for the others. Only `perceptual` decodes."""
    fingerprint = Fingerprint()
    # Decoders raise errors of every type on corrupt input.
    with suppress(Exception), open_regular_file(reader.get_file(row), buffering=0) as raw_stream:
        stream = _buffer_stream(raw_stream)
        fingerprint = _hash_stream(stream)
        if perceptual:
            frame = load_frame(stream, reader.brightness, min_side=MIN_DECODED_SIDE)
            fingerprint = _add_perceptual_hash(fingerprint, frame)
    return fingerprint


def is_same_image(first: Fingerprint, second: Fingerprint) -> bool:
    """Return whether any hash that both fingerprints have identifies them as one image."""
    if first.content_hash and first.content_hash == second.content_hash:
        return True
    if first.data_hash and first.data_hash == second.data_hash:
        return True
    hashes = stack_perceptual_hashes([first.perceptual_hash, second.perceptual_hash])
    return bool(compare_perceptual_hashes(hashes, np.array([0]), np.array([1]))[0])


def _buffer_stream(raw_stream: Any) -> BinaryIO:
    size = raw_stream.seek(0, os.SEEK_END)
    raw_stream.seek(0)
    return BytesIO(raw_stream.read()) if size <= MAX_BUFFERED_BYTES else BufferedReader(raw_stream)


def _hash_stream(stream: BinaryIO) -> Fingerprint:
    content_hash = compute_content_hash(stream)
    return Fingerprint(content_hash, compute_data_hash(stream) or content_hash)


def _add_perceptual_hash(fingerprint: Fingerprint, frame: Frame) -> Fingerprint:
    content_hash, data_hash, _ = fingerprint
    # A TIFF file has no separate data hash if it holds frames that the decoder does not report.
    if _has_multiple_frames(frame) or (frame.source.format == "TIFF" and data_hash == content_hash):
        return Fingerprint(content_hash, data_hash, create_multiframe_hash(data_hash))
    return Fingerprint(content_hash, data_hash, compute_perceptual_hash(frame))


def _has_multiple_frames(frame: Frame) -> bool:
    source: Any = frame.source
    if isinstance(source, Samples):
        return source.has_multiple_frames
    if source.format == "MPO":
        # Cameras append much smaller previews and gain maps, which a re-saved copy omits.
        entries = source.mpinfo[_MP_ENTRY_TAG]
        return any(
            entry["Size"] * 2 > entries[0]["Size"] or "Multi-Frame" in entry["Attribute"]["MPType"]
            for entry in entries[1:]
        )
    # The frames of a PSD file are the layers of its first, composite image.
    return source.format != "PSD" and bool(getattr(source, "is_animated", False))
