"""The perceptual hash: grids of mean luma and chroma, and the encoding parameters of the file.

Project files store it, so a changed layout needs a new layout byte. A hash consists of:

    HEADER_DTYPE   including a 4 x 4 luma grid, on which most pairs are rejected
    luma grid      13 x 13, or 26 x 26 if the longer side has at least MIN_FINE_SIDE pixels
    chroma grids   Cb, then Cr: 6 x 6 or 12 x 12. Omitted for a grey image

Grids are upright and in row-major order. A small grid equals the 2 x 2 means of a large one.
The hash of a multi-frame file is MULTIFRAME_LAYOUT followed by its data hash.
"""

import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64

from llr_labeler.arrays import Floats
from llr_labeler.dataset.colour import convert_for_display
from llr_labeler.dataset.decoder import AXIS_SWAPPING_ORIENTATIONS, JPEG_FORMATS, Frame
from llr_labeler.dataset.samples import Samples

COARSE_SIDE = 4
HEADER_DTYPE = np.dtype(
    [
        ("layout", "u1"),
        # Orientation and colour mode. Checksums are comparable only if this field is equal.
        ("pixel_format", "u1"),
        ("quantization_step", "u1"),  # 0 for a lossless file
        ("peak_level", "u1"),
        ("width", "<u2"),
        ("height", "<u2"),
        ("pixel_checksum", "<u4"),  # 0 for a lossy file
        ("coarse_luma", "u1", (COARSE_SIDE, COARSE_SIDE)),
    ]
)
_HEADER_STRUCT = struct.Struct("<BBBBHHI")  # HEADER_DTYPE without `coarse_luma`


class Layout(NamedTuple):
    luma_side: int
    chroma_side: int
    has_chroma: bool

    @property
    def chroma_offset(self) -> int:
        return HEADER_DTYPE.itemsize + self.luma_side**2

    @property
    def size(self) -> int:
        return self.chroma_offset + self.has_chroma * 2 * self.chroma_side**2


LAYOUTS = {
    1: Layout(13, 6, False),
    2: Layout(13, 6, True),
    3: Layout(26, 12, False),
    4: Layout(26, 12, True),
}
MULTIFRAME_LAYOUT = 5
MULTIFRAME_HASH_SIZE = 17
_HASH_SIZES = {layout_id: layout.size for layout_id, layout in LAYOUTS.items()}
_HASH_SIZES[MULTIFRAME_LAYOUT] = MULTIFRAME_HASH_SIZE
MAX_PERCEPTUAL_HASH_SIZE = max(_HASH_SIZES.values())
MIN_FINE_SIDE = 104
NEUTRAL_CHROMA = 128
ORIENTATION_BITS = 0b111  # of `pixel_format`
# Every image is first box-reduced as far as a JPEG decoder would for this side length. The hash is
# therefore independent, up to rounding, of the format and of the size that the extractor needs.
MIN_DECODED_SIDE = 64
_MAX_DRAFT_FACTOR = 8
_MIN_REDUCED_SIDE = 96
_STRIP_PIXEL_COUNT = 1 << 16
_LOSSLESS_FORMATS = {"PNG", "BMP", "DIB", "PPM", "TIFF", "ICO", "PSD", "QOI", "PCX", "TGA"}
# The luma DC step of JPEG quality 50. It is assumed for lossy formats whose step is unknown.
MAX_QUANTIZATION_STEP = 16
_RGB_TO_YCBCR = np.array(
    [[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32
)


def compute_perceptual_hash(frame: Frame) -> bytes:
    width, height = frame.full_size
    x_factor, y_factor = _choose_reduction_factors(width, height)
    draft_factor = round(width / frame.draft_box[2]) if frame.draft_box else 1
    image = frame.image
    if (x_factor, y_factor) != (draft_factor, draft_factor):
        image = image.reduce((x_factor // draft_factor, y_factor // draft_factor))
    # An RGB or grey profile is ignored, because many programs drop it when they re-save a file.
    image = convert_for_display(image, frame.profile if image.mode == "CMYK" else None)
    has_chroma = image.mode == "RGB"
    layout_id = 1 + has_chroma + 2 * (max(width, height) >= MIN_FINE_SIDE)
    layout = LAYOUTS[layout_id]

    pixel_bytes = image.tobytes()
    pixels = np.frombuffer(pixel_bytes, np.uint8)
    planes = pixels.astype(np.float32)
    if has_chroma:
        planes = _RGB_TO_YCBCR @ planes.reshape(-1, 3).T
    y_weights = _compute_axis_weights(height / y_factor, layout)
    x_weights = _compute_axis_weights(width / x_factor, layout)
    planes = planes.reshape(-1, y_weights.luma.shape[1], x_weights.luma.shape[1])
    # One product yields both luma grids, as its diagonal blocks.
    blocks = y_weights.luma.dot(planes[0]).dot(x_weights.luma.T)
    blocks += 0.5
    blocks = blocks.astype(np.uint8)
    grids = [blocks[:COARSE_SIDE, :COARSE_SIDE], blocks[COARSE_SIDE:, COARSE_SIDE:]]
    if has_chroma:
        chroma = y_weights.chroma @ planes[1:] @ x_weights.chroma.T
        grids.append(np.minimum(chroma + (NEUTRAL_CHROMA + 0.5), 255).astype(np.uint8))
    if frame.orientation != 1:
        grids = [_orient_grid(grid, frame.orientation) for grid in grids]

    if frame.orientation in AXIS_SWAPPING_ORIENTATIONS:
        width, height = height, width
    quantization_step = _get_quantization_step(frame)
    header = _HEADER_STRUCT.pack(
        layout_id,
        _encode_pixel_format(frame),
        quantization_step,
        pixels[pixels.argmax()],  # `max` has a higher overhead.
        min(width, 0xFFFF),
        min(height, 0xFFFF),
        0
        if quantization_step
        else _hash_pixels(frame, pixel_bytes if image is frame.image else b""),
    )
    return header + b"".join([grid.tobytes() for grid in grids])


def create_multiframe_hash(data_hash: bytes) -> bytes:
    return bytes([MULTIFRAME_LAYOUT]) + data_hash


def trim_perceptual_hash(padded_hash: bytes) -> bytes:
    """Remove the zero padding. Return b"" if the layout byte is 0 or unknown."""
    return padded_hash[: _HASH_SIZES.get(padded_hash[0], 0)] if padded_hash else b""


def stack_perceptual_hashes(hashes: Sequence[bytes]) -> NDArray[np.uint8]:
    """Return a zero-padded row per hash. A hash of invalid length becomes all zeros."""
    hashes = [
        value if value and len(value) == _HASH_SIZES.get(value[0]) else b"" for value in hashes
    ]
    width = max([HEADER_DTYPE.itemsize, *map(len, hashes)])
    return np.array(hashes, f"S{width}").view(np.uint8).reshape(len(hashes), width)


def _choose_reduction_factors(width: int, height: int) -> tuple[int, int]:
    factor = _MAX_DRAFT_FACTOR
    while factor > 1 and min(width, height) < factor * MIN_DECODED_SIDE:
        factor //= 2
    unit = factor * _MIN_REDUCED_SIDE
    return factor * max(1, width // unit), factor * max(1, height // unit)


class _AxisWeights(NamedTuple):
    luma: Floats  # (COARSE_SIDE + luma_side, pixel count)
    chroma: Floats  # (chroma_side, pixel count)


@lru_cache(maxsize=512)
def _compute_axis_weights(extent: float, layout: Layout) -> _AxisWeights:
    small_side, fine_layout = LAYOUTS[1].luma_side, LAYOUTS[4]
    # The coarse grid is derived from the small one, so that it is equal in all layouts.
    small_weights = _compute_weights(extent, small_side, fine_layout.luma_side)
    coarse_weights = _compute_weights(small_side, COARSE_SIDE, small_side * COARSE_SIDE)
    luma_weights = _compute_weights(extent, layout.luma_side, fine_layout.luma_side)
    return _AxisWeights(
        np.vstack([coarse_weights @ small_weights, luma_weights]),
        _compute_weights(extent, layout.chroma_side, fine_layout.chroma_side),
    )


def _compute_weights(extent: float, side: int, fine_side: int) -> Floats:
    """Return the (side, ceil(extent)) matrix that resamples an axis of `extent` pixels.

    A triangle filter is integrated over each pixel for `fine_side` cells, which are then averaged.
    """
    edges = np.minimum(np.arange(np.ceil(extent) + 1), extent) * (fine_side / extent)
    distances = (edges - np.arange(0.5, fine_side)[:, None]).clip(-1, 1)
    weights = np.diff(distances - distances * np.abs(distances) / 2)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights.reshape(side, fine_side // side, -1).mean(axis=1).astype(np.float32)


def _orient_grid(grid: NDArray[Any], orientation: int) -> NDArray[Any]:
    if orientation in AXIS_SWAPPING_ORIENTATIONS:
        grid = grid.swapaxes(-1, -2)
    if orientation in (2, 3, 6, 7):
        grid = grid[..., ::-1]
    return grid[..., ::-1, :] if orientation in (3, 4, 7, 8) else grid


def _get_quantization_step(frame: Frame) -> int:
    source: Any = frame.source
    if source.format in JPEG_FORMATS and (table := source.quantization.get(0)):
        return int(min(max(table[0], 1), MAX_QUANTIZATION_STEP))
    is_lossless = isinstance(source, Samples) or (
        source.format in _LOSSLESS_FORMATS and "jpeg" not in str(source.info.get("compression"))
    )
    return 0 if is_lossless else MAX_QUANTIZATION_STEP


def _encode_pixel_format(frame: Frame) -> int:
    source = frame.source
    return (
        (frame.orientation - 1 if 1 <= frame.orientation <= 8 else 0)
        | isinstance(source, Samples) << 3
        | (frame.image.mode not in ("L", "RGB")) << 4
        | (not isinstance(source, Samples) and source.mode in ("P", "1")) << 5
        | (frame.image.mode in ("L", "LA")) << 6
    )


def _hash_pixels(frame: Frame, image_bytes: bytes) -> int:
    """Return 32 bits of a hash of all pixels. `image_bytes` is `frame.image.tobytes()`, or b""."""
    source, image = frame.source, frame.image
    hasher = xxh3_64()
    if isinstance(source, Samples):
        for array in (source.values, source.alpha):
            if array is not None:
                hasher.update(np.ascontiguousarray(array).data)
    elif image_bytes:
        hasher.update(image_bytes)
    else:  # In strips, which avoids a copy of the image.
        strip_height = max(1, _STRIP_PIXEL_COUNT // image.width)
        for top in range(0, image.height, strip_height):
            bottom = min(top + strip_height, image.height)
            hasher.update(image.crop((0, top, image.width, bottom)).tobytes())
    return hasher.intdigest() & 0xFFFFFFFF
