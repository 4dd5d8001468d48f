"""The interface that every extractor implements."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

from PIL import Image

from llr_labeler.arrays import Floats
from llr_labeler.dataset import ImageReader


class Extractor(ABC):
    """Maps images to vectors. Instances are pickled for worker processes before `load_model`."""

    key: str  # Identifies the cache: it must change whenever the feature values would.
    image_size: tuple[int, int]  # The (width, height) to which the decoder stretches each image.
    dimension_count: int
    requires_workers = False  # True if even a few images are too costly for the calling process.

    @classmethod
    def create(cls, name: str, reader: ImageReader) -> Self:
        """Return an instance for the registry entry `name` and the images of `reader`."""
        return cls()

    def load_model(self) -> None:  # noqa: B027
        """Load what `extract_batch` requires, in the process that will call it."""

    @abstractmethod
    def extract_batch(self, images: Sequence[Image.Image]) -> Floats:
        """Return an array (len(images), dimension_count) for one or more "RGB" or "L" images.

        A row must not depend on the other images of the batch.
        """
