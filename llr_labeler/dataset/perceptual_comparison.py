"""Deciding whether two perceptual hashes describe one image.

Every grid cell must agree, within a tolerance that covers only what the two headers show to have
happened: lossy compression, resampling, or both. One global brightening is allowed in addition.
Tolerances are in levels of 255 unless they are ratios; `benchmarks.identity` measures their effect.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from llr_labeler.arrays import Floats, Ints, Mask, iterate_batches
from llr_labeler.dataset.perceptual_hash import (
    HEADER_DTYPE,
    LAYOUTS,
    MULTIFRAME_HASH_SIZE,
    MULTIFRAME_LAYOUT,
    NEUTRAL_CHROMA,
    ORIENTATION_BITS,
    Layout,
)


class _Tolerance(NamedTuple):
    rounding: float
    # Ratios to the quantization step: a constant, and a term divided by the cell area in pixels.
    dc_error: float
    ac_error: float
    # If the geometry differs: a constant, and ratios to the range of the 3 x 3 neighbourhood.
    resampling: float
    aliasing: float
    blur: float  # divided by the cell side in pixels


LUMA_TOLERANCE = _Tolerance(1.1, 0.1, 5.0, 1.0, 0.03, 0.55)
CHROMA_TOLERANCE = _Tolerance(2.1, 0.1, 15.0, 0.5, 0.03, 0.9)
# The quantization step assumed for a conversion between colour modes.
CONVERSION_STEP = 3
MAX_GAIN = 1.35
MAX_MEAN_SHIFT = 50
MIN_MEAN_SHIFT = 1
# Brightness is all that distinguishes two images with a smaller range.
MIN_BRIGHTENED_RANGE = 8
# The deviation from an affine tone curve, as a ratio to the mean shift.
NONLINEARITY = 0.2
MAX_NONLINEAR_ERROR = 3
CHROMA_CLIPPING_RATIO = 0.7
# Cells are assumed to contain clipped pixels in proportion to their level within this interval.
CLIPPING_LEVELS = (110, 225)
MIN_CLIPPED_PEAK = 235
MAX_CLIPPING_DEFICIT = 15
# The coarse grid gets the tolerance of a finer one, because clipping errors do not average out.
COARSE_MARGIN = 2.5
# A smaller change of aspect ratio indicates a different crop, not a deliberate stretch.
MIN_STRETCH = 0.1
MAX_GAMMA_CHANGE = 0.2
GAMMA_MIXING_RANGE = 150
_HEADER_BATCH_SIZE = 8192
_GRID_BATCH_SIZE = 256


class _Pairs(NamedTuple):
    """Parameters derived from the headers, each of shape (pair count,)."""

    quantization_step: Floats
    short_side: Floats  # of the smaller image, in pixels
    resampled_mask: Mask
    pixel_mismatch_mask: Mask  # lossless files of one geometry, whose pixels differ
    peak_level: Floats

    def select_pairs(self, indices: Ints) -> "_Pairs":
        return _Pairs._make(field[indices] for field in self)


def compare_perceptual_hashes(
    hashes: NDArray[np.uint8], first_indices: Ints, second_indices: Ints
) -> Mask:
    """Return whether `hashes[first_indices]` and `hashes[second_indices]` show the same images.

    `hashes` has one zero-padded hash per row, and is at least as wide as a header. It is accessed
    only as `hashes[indices, start:stop]`. A row of zeros matches nothing.
    """
    same_mask = np.zeros(len(first_indices), bool)
    for start in range(0, len(same_mask), _HEADER_BATCH_SIZE):
        batch = slice(start, start + _HEADER_BATCH_SIZE)
        same_mask[batch] = _compare_batch(hashes, first_indices[batch], second_indices[batch])
    return same_mask


def _compare_batch(hashes: NDArray[np.uint8], first_indices: Ints, second_indices: Ints) -> Mask:
    first_bytes, second_bytes = (
        np.ascontiguousarray(hashes[indices, : HEADER_DTYPE.itemsize])
        for indices in (first_indices, second_indices)
    )
    first, second = first_bytes.view(HEADER_DTYPE)[:, 0], second_bytes.view(HEADER_DTYPE)[:, 0]
    same_mask = first["layout"] == MULTIFRAME_LAYOUT
    same_mask[same_mask] = (first_bytes[same_mask] == second_bytes[same_mask])[
        :, :MULTIFRAME_HASH_SIZE
    ].all(axis=1)

    pairs = _describe_pairs(first, second)
    first_luma, second_luma = (_convert_grids(header["coarse_luma"]) for header in (first, second))
    coarse_pairs = pairs._replace(short_side=pairs.short_side / COARSE_MARGIN)
    candidate_mask = _compare_luma(first_luma, second_luma, coarse_pairs)[0]
    candidate_mask &= ~_is_cropped(first, second)
    candidates = np.flatnonzero(candidate_mask)
    layout_pairs = first["layout"][candidates].astype(int) * 256 + second["layout"][candidates]
    for layout_pair in np.unique(layout_pairs).tolist():
        first_layout, second_layout = map(LAYOUTS.get, divmod(layout_pair, 256))
        if not first_layout or not second_layout:
            continue
        for indices in iterate_batches(candidates[layout_pairs == layout_pair], _GRID_BATCH_SIZE):
            same_mask[indices] = _compare_grids(
                _unpack_grids(hashes, first_indices[indices], first_layout, second_layout),
                _unpack_grids(hashes, second_indices[indices], second_layout, first_layout),
                pairs.select_pairs(indices),
            )
    return same_mask


def _describe_pairs(first: NDArray[np.void], second: NDArray[np.void]) -> _Pairs:
    format_difference = first["pixel_format"] ^ second["pixel_format"]
    resampled_mask = (first["width"] != second["width"]) | (first["height"] != second["height"])
    resampled_mask |= format_difference & ORIENTATION_BITS != 0
    step = np.maximum(first["quantization_step"], second["quantization_step"])
    step = np.maximum(step, CONVERSION_STEP * (format_difference > ORIENTATION_BITS))
    sides = [header[name] for header in (first, second) for name in ("width", "height")]
    return _Pairs(
        step.astype(np.float32),
        np.minimum.reduce(sides).astype(np.float32),
        resampled_mask,
        ~resampled_mask & (step == 0) & (first["pixel_checksum"] != second["pixel_checksum"]),
        np.maximum(first["peak_level"], second["peak_level"]).astype(np.float32),
    )


def _is_cropped(first: NDArray[np.void], second: NDArray[np.void]) -> Mask:
    """Return where the aspect ratios differ slightly, but by more than rounding explains."""
    sides = [
        header[name].astype(np.float32)
        for header in (first, second)
        for name in ("width", "height")
    ]
    first_width, first_height, second_width, second_height = sides
    product = first_width * second_height
    deviation = np.abs(product - second_width * first_height)
    has_square = (first_width == first_height) | (second_width == second_height)
    return (
        (deviation > np.maximum.reduce(sides)) & (deviation < MIN_STRETCH * product) & ~has_square
    )


def _convert_grids(grids: NDArray[Any]) -> Floats:
    """Move the pair axis last, so that NumPy's inner loops are long even for small grids."""
    return np.moveaxis(grids, 0, -1).astype(np.float32, order="C")


def _unpack_grids(
    hashes: NDArray[np.uint8], indices: Ints, layout: Layout, other_layout: Layout
) -> tuple[Floats, Floats]:
    """Return luma (side, side, n) and chroma (2, side, side, n) at the smaller layout's sides."""
    luma_bytes = hashes[indices, HEADER_DTYPE.itemsize : layout.chroma_offset]
    luma = _convert_grids(luma_bytes).reshape(layout.luma_side, layout.luma_side, -1)
    chroma_shape = (2, layout.chroma_side, layout.chroma_side, len(indices))
    if layout.has_chroma:
        chroma_bytes = hashes[indices, layout.chroma_offset : layout.size]
        chroma = _convert_grids(chroma_bytes).reshape(chroma_shape) - NEUTRAL_CHROMA
    else:
        chroma = np.zeros(chroma_shape, np.float32)
    if layout.luma_side > other_layout.luma_side:
        return _halve_grids(luma), _halve_grids(chroma)
    return luma, chroma


def _halve_grids(grids: Floats) -> Floats:
    row_sums = grids[..., ::2, :, :] + grids[..., 1::2, :, :]
    return (row_sums[..., ::2, :] + row_sums[..., 1::2, :]) / 4


def _compare_grids(
    first: tuple[Floats, Floats], second: tuple[Floats, Floats], pairs: _Pairs
) -> Mask:
    (first_luma, first_chroma), (second_luma, second_chroma) = first, second
    same_mask, mean_shift = _compare_luma(first_luma, second_luma, pairs)
    if not same_mask.any() or not (first_chroma.any() or second_chroma.any()):
        return same_mask
    tolerance = _compute_tolerance(first_chroma, second_chroma, pairs, CHROMA_TOLERANCE)
    # A gain scales the chroma, and the clipping of one channel shifts it.
    saturation = np.maximum(np.abs(first_chroma), np.abs(second_chroma))
    gain_ratio = mean_shift / np.maximum(np.minimum(first_luma, second_luma).mean(axis=(0, 1)), 1)
    tolerance = tolerance + saturation * np.minimum(gain_ratio, MAX_GAIN - 1)
    tolerance += mean_shift * np.where(
        pairs.peak_level >= MIN_CLIPPED_PEAK, CHROMA_CLIPPING_RATIO, NONLINEARITY
    )
    return same_mask & (np.abs(first_chroma - second_chroma) <= tolerance).all(axis=(0, 1, 2))


def _compare_luma(first: Floats, second: Floats, pairs: _Pairs) -> tuple[Mask, Floats]:
    """Return which pairs of grids agree, and the mean brightening that this required, or 0."""
    tolerance = _compute_tolerance(first, second, pairs, LUMA_TOLERANCE)
    difference = second - first
    unchanged_mask = (np.abs(difference) <= tolerance).all(axis=(0, 1)) & ~pairs.pixel_mismatch_mask
    signed_shift = difference.mean(axis=(0, 1))
    mean_shift = np.abs(signed_shift)
    shift = difference * np.sign(signed_shift)
    dark = first + difference * (signed_shift < 0)
    brightened_mask = (mean_shift >= MIN_MEAN_SHIFT) & (mean_shift <= MAX_MEAN_SHIFT)
    # Brightening darkens no cell. This inexpensive test rejects most pairs.
    brightened_mask &= (shift >= -tolerance).all(axis=(0, 1)) & ~unchanged_mask
    indices = np.flatnonzero(brightened_mask)
    if len(indices):
        dark, shift, tolerance = (
            array.take(indices, axis=-1) for array in (dark, shift, tolerance)
        )
        tolerance = tolerance + np.minimum(NONLINEARITY * mean_shift[indices], MAX_NONLINEAR_ERROR)
        clipped_mask = pairs.peak_level[indices] >= MIN_CLIPPED_PEAK
        brightened_mask[indices] = (np.ptp(dark, axis=(0, 1)) >= MIN_BRIGHTENED_RANGE) & (
            _is_affine_brightening(dark, shift, tolerance, clipped_mask)
            | _is_gamma_brightening(dark, shift, tolerance)
        )
    return unchanged_mask | brightened_mask, mean_shift * brightened_mask


def _is_affine_brightening(
    dark: Floats, shift: Floats, tolerance: Floats, clipped_mask: Mask
) -> Mask:
    """Test whether `shift` is a non-negative affine function of `dark`, except for clipping."""
    low_level, high_level = CLIPPING_LEVELS
    local_peak = _filter_neighbourhood(dark + shift, np.maximum)
    clipping = ((local_peak - low_level) / (high_level - low_level)).clip(0, 1) * clipped_mask
    expected_shift = _fit_affine_shift(dark, shift, np.ones_like(dark))
    for _ in range(2):  # Reweighting removes the bias that clipped cells cause.
        weights = 1.02 - clipping * (shift < expected_shift - 1)
        expected_shift = _fit_affine_shift(dark, shift, weights)
    expected_shift = np.minimum(expected_shift, 255 - dark)
    deficit = clipping * np.minimum(expected_shift, MAX_CLIPPING_DEFICIT)
    return _is_within_tolerance(shift - expected_shift, tolerance, deficit)


def _fit_affine_shift(dark: Floats, shift: Floats, weights: Floats) -> Floats:
    weights = weights / weights.sum(axis=(0, 1))
    mean_level, mean_shift = (weights * dark).sum(axis=(0, 1)), (weights * shift).sum(axis=(0, 1))
    centred = dark - mean_level
    variance = (weights * centred**2).sum(axis=(0, 1))
    slope = (weights * centred * shift).sum(axis=(0, 1)) / np.maximum(variance, 1e-3)
    # The bounds keep the shift non-negative at black and at white. Without them, a changed object
    # on a plain background would pass as a change of contrast.
    max_slope = np.minimum(mean_shift / np.maximum(mean_level, 1), MAX_GAIN - 1)
    slope = slope.clip(-mean_shift / np.maximum(255 - mean_level, 1), max_slope)
    return mean_shift + slope * centred


def _is_within_tolerance(residual: Floats, tolerance: Floats, deficit: Floats) -> Mask:
    within_mask = (residual <= tolerance) & (residual >= -tolerance - deficit)
    return np.asarray(within_mask.all(axis=(0, 1)))


def _is_gamma_brightening(dark: Floats, shift: Floats, tolerance: Floats) -> Mask:
    """Test whether `shift` is proportional to the derivative of a gamma curve at gamma = 1."""
    derivative = -dark * np.log(np.maximum(dark, 1) / 255)
    norm = np.maximum((derivative**2).sum(axis=(0, 1)), 1e-3)
    gamma_change = ((derivative * shift).sum(axis=(0, 1)) / norm).clip(0, MAX_GAMMA_CHANGE)
    expected_shift = gamma_change * derivative
    # The curve is concave, so a cell that mixes dark and bright pixels shifts less.
    deficit = expected_shift * np.minimum(_compute_local_range(dark) / GAMMA_MIXING_RANGE, 1)
    return _is_within_tolerance(shift - expected_shift, tolerance, deficit)


def _compute_tolerance(first: Floats, second: Floats, pairs: _Pairs, terms: _Tolerance) -> Floats:
    """Return the largest difference per cell that compression and resampling can explain."""
    cells_per_pixel = np.minimum(first.shape[-2] / np.maximum(pairs.short_side, 1), 1)
    step_ratio = terms.dc_error + terms.ac_error * cells_per_pixel**2
    tolerance = terms.rounding + pairs.quantization_step * step_ratio
    if not pairs.resampled_mask.any():
        return tolerance
    # The smaller range is used, so that an object in one image does not raise its own tolerance.
    local_range = np.minimum(_compute_local_range(first), _compute_local_range(second))
    range_ratio = terms.aliasing + terms.blur * cells_per_pixel
    return tolerance + pairs.resampled_mask * (terms.resampling + range_ratio * local_range)


def _compute_local_range(grids: Floats) -> Floats:
    return _filter_neighbourhood(grids, np.maximum) - _filter_neighbourhood(grids, np.minimum)


def _filter_neighbourhood(grids: Floats, function: np.ufunc) -> Floats:
    """Reduce the 3 x 3 neighbourhood of each cell with `np.minimum` or `np.maximum`."""
    for _ in range(2):
        result = grids.copy()
        function(result[..., 1:, :], grids[..., :-1, :], out=result[..., 1:, :])
        function(result[..., :-1, :], grids[..., 1:, :], out=result[..., :-1, :])
        grids = result.swapaxes(-2, -3)
    return grids
