"""Hashes of a file's bytes: all of them, or the image data without metadata."""

import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np
from xxhash import xxh3_128

from llr_labeler.dataset.opening import open_regular_file
from llr_labeler.dataset.samples import TIFF_SIGNATURES

_READ_SIZE = 1 << 20
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
# Ancillary chunks that hold transparency or animation frames.
_PNG_IMAGE_CHUNKS = {b"tRNS", b"acTL", b"fcTL", b"fdAT"}
_WEBP_METADATA_CHUNKS = {b"VP8X", b"EXIF", b"XMP ", b"ICCP"}
_JPEG_METADATA_MARKERS = {*range(0xE0, 0xF0), 0xFE}  # APPn and COM
_JPEG_START_OF_SCAN = 0xDA
_TIFF_DECODING_TAGS = (
    *("PhotometricInterpretation", "Compression", "Predictor", "PlanarConfiguration"),
    *("BitsPerSample", "ExtraSamples", "FillOrder", "TileWidth", "TileLength", "JPEGTables"),
)


def hash_file(file: Path | str) -> bytes:
    """Return the xxh3_128 digest of `file`. Raise OSError unless it is a readable regular file."""
    with open_regular_file(file, buffering=0) as stream:
        return compute_content_hash(stream)


def compute_content_hash(stream: BinaryIO) -> bytes:
    stream.seek(0)
    hasher = xxh3_128()
    _hash_remainder(hasher, stream)
    return hasher.digest()


def compute_data_hash(stream: BinaryIO) -> bytes:
    """Hash the image data of a JPEG, PNG, WebP or TIFF. Return b"" for other or corrupt files."""
    stream.seek(0)
    signature = stream.read(12)
    hasher = xxh3_128()
    try:
        if signature.startswith(_PNG_SIGNATURE):
            _hash_png(hasher, stream)
        elif signature.startswith(b"\xff\xd8"):
            _hash_jpeg(hasher, stream)
        elif signature.startswith(b"RIFF") and signature.endswith(b"WEBP"):
            _hash_webp(hasher, stream)
        elif signature.startswith(TIFF_SIGNATURES):
            _hash_tiff(hasher, stream)
        else:
            return b""
    except Exception:  # tifffile raises errors of every type on corrupt input.
        return b""
    return hasher.digest()


def _hash_remainder(hasher: xxh3_128, stream: BinaryIO) -> None:
    while block := stream.read(_READ_SIZE):
        hasher.update(block)


def _hash_bytes(hasher: xxh3_128, stream: BinaryIO, byte_count: int) -> None:
    while byte_count > 0:
        if not (block := stream.read(min(byte_count, _READ_SIZE))):
            raise EOFError(f"The stream ends {byte_count} bytes early.")
        hasher.update(block)
        byte_count -= len(block)


def _hash_png(hasher: xxh3_128, stream: BinaryIO) -> None:
    """Chunk boundaries are not hashed, because editors split the IDAT data differently."""
    offset = len(_PNG_SIGNATURE)
    while True:
        stream.seek(offset)
        length, chunk_type = struct.unpack(">I4s", stream.read(8))
        if chunk_type == b"IEND":
            return
        if chunk_type[:1].isupper() or chunk_type in _PNG_IMAGE_CHUNKS:
            _hash_bytes(hasher, stream, length)
        offset += length + 12


def _hash_jpeg(hasher: xxh3_128, stream: BinaryIO) -> None:
    """Everything after the first scan header is hashed, including the later frames of an MPO."""
    offset = 2
    segments = []
    while True:
        stream.seek(offset)
        prefix, marker, length = struct.unpack(">BBH", stream.read(4))
        if prefix != 0xFF:
            raise ValueError(f"There is no JPEG marker at offset {offset}.")
        if marker == _JPEG_START_OF_SCAN:
            break
        if marker == 0xFF:  # A fill byte.
            offset += 1
            continue
        if marker not in _JPEG_METADATA_MARKERS:
            segments.append((marker, stream.read(max(length - 2, 0))))
        offset += length + 2
    # Metadata editors may reorder segments of different types.
    for _, payload in sorted(segments, key=lambda segment: segment[0]):
        hasher.update(payload)
    _hash_remainder(hasher, stream)


def _hash_webp(hasher: xxh3_128, stream: BinaryIO) -> None:
    while header := stream.read(8):
        chunk_type, length = struct.unpack("<4sI", header)
        next_offset = stream.tell() + length + length % 2
        if chunk_type not in _WEBP_METADATA_CHUNKS:
            hasher.update(header)
            _hash_bytes(hasher, stream, length)
        stream.seek(next_offset)


def _hash_tiff(hasher: xxh3_128, stream: BinaryIO) -> None:
    from tifffile import TiffFile

    stream.seek(0)
    with TiffFile(stream, name="image.tif") as tiff:
        # Stacks written by ImageJ, MetaMorph or tifffile may have a page for the first frame only.
        is_stack_format = tiff.is_imagej or tiff.is_stk or tiff.is_shaped
        if tiff.pages.first.subifds or (is_stack_format and tiff.series[0].is_truncated):
            raise ValueError("The TIFF file has image data outside its main chain of pages.")
        for page in tiff.pages:
            page = page.aspage()
            if not any(page.databytecounts):
                raise ValueError(f"TIFF page {page.index} has no data.")
            tag_values = [page.tags.valueof(name, 0) for name in _TIFF_DECODING_TAGS]
            hasher.update(f"{tiff.byteorder} {page.shape} {page.dtype}".encode())
            for value in tag_values:
                hasher.update(
                    value if isinstance(value, bytes) else np.array(value, "<i8").tobytes()
                )
            if page.colormap is not None:
                hasher.update(page.colormap.tobytes())
            for offset, byte_count in zip(page.dataoffsets, page.databytecounts, strict=True):
                stream.seek(offset)
                _hash_bytes(hasher, stream, byte_count)
