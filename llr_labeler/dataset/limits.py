"""Size limits, and the error raised for a file that cannot be decoded."""

from llr_labeler.errors import LabelerError

MAX_IMAGE_COUNT = 5_000_000
MAX_PIXEL_COUNT = 300_000_000
# Pillow allocates four bytes per pixel. The same limit applies to 16-bit and multi-band images.
MAX_DECODED_BYTES = 4 * MAX_PIXEL_COUNT


class UnreadableImageError(LabelerError):
    """A file cannot be decoded; `message` gives the reason.

    `is_permanent` is true if the cause is the file's content. Otherwise a retry may succeed.
    """

    def __init__(self, message: str, is_permanent: bool = True) -> None:
        super().__init__(message)
        self.is_permanent = is_permanent


def create_size_error() -> UnreadableImageError:
    return UnreadableImageError(
        f"The image is too large: the limit is {MAX_PIXEL_COUNT // 10**6} megapixels "
        f"and {MAX_DECODED_BYTES / 10**9:g} GB of decoded samples."
    )


def validate_image_size(pixel_count: int, decoded_bytes: int = 0) -> None:
    if pixel_count > MAX_PIXEL_COUNT or decoded_bytes > MAX_DECODED_BYTES:
        raise create_size_error()
