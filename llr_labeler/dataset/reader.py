"""Decoding of a listing's images by row."""

from functools import cached_property
from pathlib import Path

from PIL import Image

from llr_labeler.dataset.brightness import SAMPLE_FILE_COUNT, Brightness
from llr_labeler.dataset.decoder import decode_image
from llr_labeler.dataset.listing import Listing


class ImageReader:
    """Thread-safe."""

    def __init__(self, listing: Listing) -> None:
        self.listing = listing

    @cached_property
    def brightness(self) -> Brightness:
        rows = self.listing.sample_rows(SAMPLE_FILE_COUNT)
        return Brightness([self.get_file(row) for row in rows])

    def get_file(self, row: int) -> Path:
        return self.listing.directory / self.listing.paths[row]

    def read_image(
        self, row: int, max_side: int | None = None, use_own_range: bool = False
    ) -> Image.Image:
        """Return an upright 8-bit "RGB" or "L" image, never enlarged.

        With `use_own_range`, a 16-bit or float image is scaled by its own value range instead of
        the directory's, which preserves the detail of a dim image. Raises `UnreadableImageError`.
        """
        brightness = Brightness([]) if use_own_range else self.brightness
        return decode_image(self.get_file(row), brightness, max_side)
