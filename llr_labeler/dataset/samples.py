"""Decoding of 16-bit, float and multi-band images, which Pillow's 8-bit modes cannot hold."""

import logging
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from llr_labeler.dataset.limits import validate_image_size
from llr_labeler.dataset.opening import open_header

if TYPE_CHECKING:
    from tifffile import TiffFile

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PNG_DEPTH_OFFSET = 24
MAX_BANDS_AS_COLUMNS = 16

# These libraries log harmless format deviations, and raise an exception for real errors.
for _library in ("imagecodecs", "tifffile"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class Samples:
    values: NDArray[Any]  # height x width x bands, without alpha
    format: str
    alpha: NDArray[Any] | None = None
    is_premultiplied: bool = False
    is_inverted: bool = False
    orientation: int = 1
    profile: bytes | None = None
    has_multiple_frames: bool = False

    @property
    def source_type(self) -> str:
        """Images with equal values are assumed to have one source, and share a brightness range."""
        return f"{self.format} {self.values.dtype.name} x{self.values.shape[2]}"


def open_image(stream: BinaryIO) -> Image.Image | Samples:
    """Return an unloaded 8-bit image, or the samples of one that Pillow would clip or reject."""
    stream.seek(0)
    signature = stream.read(PNG_DEPTH_OFFSET + 1)
    if signature.startswith(TIFF_SIGNATURES) and (samples := _read_tiff_samples(stream)):
        return samples
    image = open_header(stream)
    if image.format == "PNG" and signature[PNG_DEPTH_OFFSET] == 16:
        return _read_png_samples(stream, image)
    if image.mode.startswith(("I", "F")):
        values = np.atleast_3d(np.asarray(image))
        return Samples(
            values,
            str(image.format),
            orientation=get_orientation(image),
            has_multiple_frames=getattr(image, "is_animated", False),
        )
    return image


def get_orientation(image: Image.Image) -> int:
    """Return the EXIF orientation that remains to be applied to the loaded `image`."""
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Corrupt metadata must not make the image unreadable.
        return 1


def _read_png_samples(stream: BinaryIO, header: Image.Image) -> Samples:
    from imagecodecs import png_decode

    pixel_count = header.width * header.height
    validate_image_size(pixel_count, pixel_count * 2 * len(header.getbands()))
    stream.seek(0)
    values = np.atleast_3d(png_decode(stream.read()))
    has_alpha = values.shape[2] in (2, 4)
    return Samples(
        values[..., :-1] if has_alpha else values,
        "PNG",
        alpha=values[..., -1] if has_alpha else None,
        orientation=get_orientation(header) if "exif" in header.info else 1,
        profile=header.info.get("icc_profile"),
        has_multiple_frames=getattr(header, "is_animated", False),
    )


def _read_tiff_samples(stream: BinaryIO) -> Samples | None:
    from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffFile

    stream.seek(0)
    with TiffFile(stream, name="image.tif") as tiff:
        page = tiff.pages.first
        validate_image_size(page.imagewidth * page.imagelength, page.nbytes)
        colour_count = 3 if page.photometric == PHOTOMETRIC.RGB else 1
        if page.photometric not in (
            PHOTOMETRIC.MINISWHITE,
            PHOTOMETRIC.MINISBLACK,
            PHOTOMETRIC.RGB,
        ):
            return None
        if _has_bands_as_columns(tiff):
            validate_image_size(0, tiff.series[0].nbytes)
            return Samples(tiff.asarray(maxworkers=1), "TIFF")
        is_standard_layout = page.samplesperpixel == colour_count or (
            colour_count == 3 and page.shape[2:] == (4,)
        )
        if is_standard_layout and page.dtype in (np.uint8, np.bool_):
            return None
        # The axes are: separate bands, depth, height, width, interleaved bands.
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        values = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
        extra_sample = page.extrasamples[0] if len(page.extrasamples) == 1 else None
        has_alpha = extra_sample in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
        return Samples(
            values[..., :colour_count] if has_alpha or colour_count == 3 else values,
            "TIFF",
            alpha=values[..., -1] if has_alpha else None,
            is_premultiplied=extra_sample == EXTRASAMPLE.ASSOCALPHA,
            is_inverted=page.photometric == PHOTOMETRIC.MINISWHITE,
            orientation=int(page.tags.valueof("Orientation", 1)),
            profile=page.iccprofile,
            has_multiple_frames=tiff.pages.is_multipage or page.imagedepth > 1,
        )


def _has_bands_as_columns(tiff: "TiffFile") -> bool:
    """By default tifffile saves a height x width x 5 array as one narrow page for each row."""
    if not tiff.is_shaped or tiff.pages.first.imagewidth > MAX_BANDS_AS_COLUMNS:
        return False
    shape = tiff.series[0].shape
    return len(shape) == 3 and tiff.pages.first.ndim == 2 and shape[2] < min(shape[:2])
