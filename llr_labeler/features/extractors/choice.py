"""Resolving the feature name `auto` from a sample of a directory's images."""

from collections import Counter

import numpy as np
from PIL import Image

from llr_labeler.dataset import ImageReader
from llr_labeler.features.extractors.sampling import iterate_sample_images

# Pixels are more accurate than DINOv2 at 8 x 8, equal at 16 x 16, and less accurate from 28 x 28.
MAX_PIXELS_SIDE = 20
MAX_OUTLIERS = 2
GREY_TOLERANCE = 8


def choose_extractor(reader: ImageReader) -> str:
    """Return "pixels" for tiny grey images of one size, and "dinov2" otherwise."""
    size_counts: Counter[tuple[int, int]] = Counter()
    outlier_count = 0
    for image in iterate_sample_images(reader, MAX_PIXELS_SIDE + 1):
        if max(image.size) <= MAX_PIXELS_SIDE and _is_grey(image):
            size_counts[image.size] += 1
        elif (outlier_count := outlier_count + 1) > MAX_OUTLIERS:
            return "dinov2"
    # An empty sample gives "pixels", which requires no download.
    modal_count = max(size_counts.values(), default=0)
    outlier_count += size_counts.total() - modal_count
    return "pixels" if outlier_count <= min(MAX_OUTLIERS, modal_count // 10) else "dinov2"


def _is_grey(image: Image.Image) -> bool:
    return image.mode == "L" or bool(np.ptp(np.asarray(image), axis=2).max() <= GREY_TOLERANCE)
