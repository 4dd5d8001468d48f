"""Conversion of high-bit-depth images to 8 bits, with one value range per directory."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from xxhash import xxh32_intdigest

from llr_labeler.dataset.limits import UnreadableImageError
from llr_labeler.dataset.opening import open_image_file
from llr_labeler.dataset.samples import Samples, open_image

SAMPLE_FILE_COUNT = 512
SAMPLE_VALUE_COUNT = 100_000_000
MIN_SAMPLE_IMAGE_COUNT = 4
# Geographic rasters encode a missing value as the largest float.
NO_DATA_THRESHOLD = 1e30
STRIP_VALUE_COUNT = 1 << 20

ValueRange = tuple[float, float]


class _FileRange(NamedTuple):
    source_type: str
    dtype: np.dtype[Any]
    value_range: ValueRange
    value_count: int


# Called with (function, file); returns `function()` or raises `UnreadableImageError`.
FileCall = Callable[[Callable[[], Any], Path], Any]


class Brightness:
    """The sample values displayed as black and white, measured on `files` at first use."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._files = files
        self._ranges: dict[str, ValueRange] | None = None

    @property
    def checksum(self) -> int:
        """A non-zero hash of the measured ranges."""
        return xxh32_intdigest(repr(sorted(self.measure().items())).encode()) | 1

    def render(self, samples: Samples) -> Image.Image:
        """Return an 8-bit image. Values outside the measured range extend it for this image."""
        low, high = _compute_range(samples.values)
        black, white = self.measure().get(samples.source_type) or _round_range(
            low, high, samples.values.dtype
        )
        black, white = min(black, low), max(white, high)
        height, width, band_count = samples.values.shape
        colour_count = 1 if band_count == 1 else 3
        pixels = np.empty((height, width, colour_count + (samples.alpha is not None)), np.uint8)
        for rows, strip in _iterate_strips(samples.values):
            levels = np.nan_to_num(_map_bands_to_colours((strip - black) / (white - black)))
            if samples.alpha is not None:
                opacity = _compute_opacity(samples.alpha[rows])
                pixels[rows, :, -1] = np.rint(255 * opacity)
                if samples.is_premultiplied:
                    levels = np.minimum(levels / np.maximum(opacity, 1e-6)[..., None], 1)
            pixels[rows, :, :colour_count] = np.rint(
                255 * (1 - levels if samples.is_inverted else levels)
            )
        return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)

    def measure(self, call: FileCall = lambda function, file: function()) -> dict[str, ValueRange]:
        """Return the range of each source type, reading every file through `call` the first time.

        There is no lock, so that a blocked read stalls only its own thread. The first result
        is the one that is stored.
        """
        if self._ranges is None:
            ranges = _measure_ranges(self._files, call)
            if self._ranges is None:
                self._ranges = ranges
        return self._ranges


def _measure_ranges(files: Sequence[Path], call: FileCall) -> dict[str, ValueRange]:
    extremes: dict[str, ValueRange] = {}
    ranges = {}
    image_count = value_count = 0
    for file in files:
        with suppress(UnreadableImageError):
            if file_range := call(partial(_measure_file, file), file):
                source_type, dtype, (low, high), file_value_count = file_range
                minimum, maximum = extremes.get(source_type, (low, high))
                extremes[source_type] = min(low, minimum), max(high, maximum)
                ranges[source_type] = _round_range(*extremes[source_type], dtype)
                image_count += 1
                value_count += file_value_count
        if image_count >= MIN_SAMPLE_IMAGE_COUNT and value_count >= SAMPLE_VALUE_COUNT:
            break
    return ranges


def _measure_file(file: Path) -> _FileRange | None:
    """Return None for an 8-bit image."""
    with open_image_file(file) as stream:
        if not isinstance(samples := open_image(stream), Samples):
            return None
        values = samples.values
        return _FileRange(samples.source_type, values.dtype, _compute_range(values), values.size)


def _round_range(low: float, high: float, dtype: np.dtype[Any]) -> ValueRange:
    """Round a range outwards to powers of two, so that additional files rarely change it."""
    if dtype == np.uint8:
        return 0, 255
    if low > high or low == high == 0:
        return 0, 1
    if low == high:
        low, high = min(low, 0), max(high, 0)
    if 0 <= low <= high * 0.75:
        # The maximum is 4095 for 12-bit data in 16-bit samples, and 1 for floats in [0, 1].
        is_integer = dtype.kind in "iu"
        return 0, 2.0 ** math.ceil(math.log2(high + is_integer)) - is_integer
    step = 2.0 ** math.ceil(math.log2(high - low)) / 4
    return math.floor(low / step) * step, math.ceil(high / step) * step


def _compute_range(values: NDArray[Any]) -> ValueRange:
    """Return the minimum and maximum valid value, or (inf, -inf) if there is none."""
    if values.dtype.kind != "f":
        return float(values.min()), float(values.max())
    low, high = math.inf, -math.inf
    for _, strip in _iterate_strips(values):
        low = np.fmin.reduce(strip, axis=None, initial=low)
        high = np.fmax.reduce(strip, axis=None, initial=high)
    return float(low), float(high)


def _iterate_strips(values: NDArray[Any]) -> Iterator[tuple[slice, NDArray[Any]]]:
    """Yield (row slice, float values) pairs, with NaN for missing values."""
    step = max(1, STRIP_VALUE_COUNT // values[0].size)
    for start in range(0, len(values), step):
        rows = slice(start, start + step)
        strip = values[rows].astype(np.result_type(values.dtype, np.float32))
        if values.dtype.kind == "f":
            strip[np.abs(strip) > NO_DATA_THRESHOLD] = np.nan
        yield rows, strip


def _map_bands_to_colours(levels: NDArray[Any]) -> NDArray[Any]:
    """Map two bands to magenta and green, and average more than three in three groups."""
    if levels.shape[2] == 2:
        return levels[..., [0, 1, 0]]
    if levels.shape[2] > 3:
        groups = np.array_split(np.nan_to_num(levels), 3, axis=2)
        return np.dstack([group.mean(axis=2) for group in groups])
    return levels


def _compute_opacity(alpha: NDArray[Any]) -> NDArray[Any]:
    max_alpha = np.iinfo(alpha.dtype).max if alpha.dtype.kind in "iu" else 1
    return np.clip(np.nan_to_num(alpha / max_alpha), 0, 1)
