"""Grey pixel values, for small aligned images such as digits and cropped faces."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from PIL import Image

from llr_labeler.arrays import Floats
from llr_labeler.dataset import ImageReader
from llr_labeler.features.extractors.base import Extractor
from llr_labeler.features.extractors.sampling import iterate_sample_images

MAX_SIDE = 32
DEFAULT_SIZE = (MAX_SIDE, MAX_SIDE)
# A table lookup is faster than a conversion to 16-bit floats.
_FEATURE_BY_GREY_LEVEL = (np.arange(256, dtype=np.float32) / 255).astype(np.float16)


class PixelExtractor(Extractor):
    def __init__(self, image_size: tuple[int, int] = DEFAULT_SIZE) -> None:
        self.image_size = image_size
        self.dimension_count = image_size[0] * image_size[1]
        self.key = f"pixels 1 {image_size}"

    @classmethod
    def create(cls, name: str, reader: ImageReader) -> Self:
        """Use the size of the sampled images if they all have one size, at most `MAX_SIDE`."""
        sizes = set()
        for image in iterate_sample_images(reader, MAX_SIDE + 1):
            sizes.add(image.size)
            if len(sizes) > 1 or max(image.size) > MAX_SIDE:
                return cls()
        return cls(*sizes)

    def extract_batch(self, images: Sequence[Image.Image]) -> Floats:
        grey_images = (image if image.mode == "L" else image.convert("L") for image in images)
        levels = np.frombuffer(b"".join(image.tobytes() for image in grey_images), np.uint8)
        return _FEATURE_BY_GREY_LEVEL.take(levels).reshape(len(images), -1)
