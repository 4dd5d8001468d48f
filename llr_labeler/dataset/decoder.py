"""The decoder that the viewer, thumbnails, features and perceptual hashes share."""

from pathlib import Path
from typing import BinaryIO, NamedTuple

from PIL import Image

from llr_labeler.dataset.brightness import Brightness
from llr_labeler.dataset.colour import convert_for_display, convert_for_resampling
from llr_labeler.dataset.opening import open_image_file
from llr_labeler.dataset.samples import Samples, get_orientation, open_image

Size = tuple[int, int]

# Part of every cache key. Increment it when a file would decode or hash differently.
DECODER_VERSION = 2
ORIENTATION_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
AXIS_SWAPPING_ORIENTATIONS = (5, 6, 7, 8)
JPEG_FORMATS = ("JPEG", "MPO")
# The key in a decoded image's `info` for the `Brightness.checksum` that it depends on, or 0.
BRIGHTNESS_KEY = "brightness_checksum"


class Frame(NamedTuple):
    """The first frame of a file, before resizing, colour conversion and orientation."""

    image: Image.Image  # in a mode that `convert_for_resampling` returns
    source: Image.Image | Samples
    full_size: Size
    draft_box: tuple[float, float, float, float] | None  # the extent of a reduced JPEG in `image`
    orientation: int
    profile: bytes | None
    brightness_checksum: int


def decode_image(
    file: Path | str, brightness: Brightness, max_side: int | None = None, size: Size | None = None
) -> Image.Image:
    """Return the first frame of `file` as an upright, opaque, 8-bit "RGB" or "L" image.

    It is reduced to fit `max_side`, or stretched to exactly `size`.
    """
    with open_image_file(file) as stream:
        frame = load_frame(stream, brightness, max_side, max(size) if size else None)
        return render_frame(frame, max_side, size)


def load_frame(
    stream: BinaryIO,
    brightness: Brightness,
    max_side: int | None = None,
    min_side: int | None = None,
) -> Frame:
    """Decode the first frame, reducing a JPEG by 2, 4 or 8 if possible.

    Both sides remain at least `min_side` if that is given, and else large enough for `max_side`.
    """
    source = open_image(stream)
    if isinstance(source, Samples):
        image = convert_for_resampling(brightness.render(source))
        return Frame(
            image, source, image.size, None, source.orientation, source.profile, brightness.checksum
        )
    full_size, draft = source.size, None
    if source.format in JPEG_FORMATS:
        draft = source.draft(
            None, (min_side, min_side) if min_side else fit_size(full_size, max_side)
        )
    source.load()
    orientation, profile = get_orientation(source), source.info.get("icc_profile")
    image = convert_for_resampling(source)
    if draft is None:
        return Frame(image, source, image.size, None, orientation, profile, 0)
    return Frame(image, source, full_size, draft[1], orientation, profile, 0)


def render_frame(frame: Frame, max_side: int | None, size: Size | None) -> Image.Image:
    """Resize, colour-convert and orient `frame`, as `decode_image` describes."""
    if size and frame.orientation in AXIS_SWAPPING_ORIENTATIONS:
        size = size[1], size[0]
    # At an unchanged size this makes a copy, which does not refer to the file.
    image = frame.image.resize(
        size or fit_size(frame.full_size, max_side),
        Image.Resampling.BICUBIC,
        frame.draft_box,
        reducing_gap=2,
    )
    image = convert_for_display(image, frame.profile)
    if frame.orientation in ORIENTATION_TRANSPOSES:
        image = image.transpose(ORIENTATION_TRANSPOSES[frame.orientation])
    image.info = {BRIGHTNESS_KEY: frame.brightness_checksum}
    return image


def fit_size(size: Size, max_side: int | None) -> Size:
    if max_side is None or max(size) <= max_side:
        return size
    factor = max_side / max(size)
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))
