"""Colour and texture: a 4 x 4 x 4 HSV histogram, followed by 64 Color Texture Moments."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from llr_labeler.arrays import Floats
from llr_labeler.features.extractors.base import Extractor

IMAGE_SIDE = 96
# The (y, x) offsets of a pixel's eight neighbours, clockwise. Starting from a corner would give
# vertical and horizontal stripes the same moments.
NEIGHBOUR_OFFSETS = ((0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0), (0, 0))
_ANGLES = np.outer(np.arange(5), np.arange(8)) * np.pi / 4
# The real Fourier basis on eight points. Its first row computes the mean of the neighbours.
FOURIER_BASIS = (np.vstack([np.cos(_ANGLES), np.sin(_ANGLES[1:4])]) / 8).astype(np.float32)


class ColorExtractor(Extractor):
    key = "color 2"
    image_size = (IMAGE_SIDE, IMAGE_SIDE)
    dimension_count = 128

    def extract_batch(self, images: Sequence[Image.Image]) -> Floats:
        vectors = []
        for image in images:
            hsv = np.asarray(image.convert("RGB").convert("HSV")).transpose(2, 0, 1)
            vectors.append(np.concatenate([compute_histogram(hsv), compute_texture_moments(hsv)]))
        # The square root prevents the few large entries from dominating distances.
        return np.sqrt(vectors)


def compute_histogram(hsv: NDArray[np.uint8]) -> Floats:
    """Return the fraction of pixels in each of 64 bins. `hsv` has shape (3, height, width)."""
    hue, saturation, value = hsv >> 6
    return np.bincount((hue * 16 + saturation * 4 + value).ravel(), minlength=64) / hue.size


def compute_texture_moments(hsv: NDArray[np.uint8]) -> Floats:
    """Return the mean and deviation of the magnitudes of 8 Fourier coefficients in 4 channels.

    The published channels are SV cos H, SV sin H and V. The fourth, S, is our extension.
    """
    hue, saturation, value = hsv / np.float32(255)
    angle, chroma = 2 * np.pi * hue, saturation * value
    channels = np.stack([chroma * np.cos(angle), chroma * np.sin(angle), value, saturation])
    height, width = value.shape[0] - 2, value.shape[1] - 2
    neighbours = np.stack(
        [channels[:, y : y + height, x : x + width] for y, x in NEIGHBOUR_OFFSETS], axis=1
    )
    magnitudes = np.abs(FOURIER_BASIS @ neighbours.reshape(4, 8, -1))
    return np.concatenate([magnitudes.mean(axis=2).ravel(), magnitudes.std(axis=2).ravel()])
