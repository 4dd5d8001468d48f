"""Decoding a sample of a directory's images in the calling process."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from PIL import Image

from llr_labeler.dataset import ImageReader, UnreadableImageError
from llr_labeler.features.timeouts import SampleTimer

SAMPLE_SIZE = 32
MAX_ATTEMPTS = 256


def iterate_sample_images(reader: ImageReader, max_side: int) -> Iterator[Image.Image]:
    """Yield up to `SAMPLE_SIZE` images, reduced to fit `max_side`; skip files that time out."""

    def iterate_readable_images() -> Iterator[Image.Image]:
        timer = SampleTimer()
        for row in reader.listing.sample_rows(MAX_ATTEMPTS):
            # The directory's brightness scale would cost hundreds of further reads.
            read_image = partial(reader.read_image, row, max_side, use_own_range=True)
            with suppress(UnreadableImageError):
                yield timer.call_with_timeout(read_image, int(reader.listing.sizes[row]))

    return islice(iterate_readable_images(), SAMPLE_SIZE)
