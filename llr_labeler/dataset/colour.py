"""Conversion from any of Pillow's 8-bit modes to opaque sRGB or grey."""

from functools import lru_cache
from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

WHITE_THRESHOLD = 240


def convert_for_resampling(image: Image.Image) -> Image.Image:
    """Return `image` in a mode whose pixels can be averaged: L, RGB, CMYK, LA or RGBA."""
    is_grey = image.mode in ("1", "L", "LA", "La")
    if image.has_transparency_data:
        mode = "LA" if is_grey else "RGBA"
    else:
        mode = "L" if is_grey else "CMYK" if image.mode == "CMYK" else "RGB"
    return image if image.mode == mode else image.convert(mode)


def convert_for_display(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Apply the ICC `profile` to a result of `convert_for_resampling`, and make it opaque."""
    alpha = None
    if image.mode in ("LA", "RGBA"):
        alpha, image = image.getchannel("A"), image.convert(image.mode[:-1])
    mode = "L" if image.mode == "L" else "RGB"
    if profile and (transform := _build_srgb_transform(profile, image.mode)):
        image = transform.apply(image)
    if image.mode != mode:
        image = image.convert(mode)
    return image if alpha is None else _fill_transparency(image, alpha)


def _fill_transparency(image: Image.Image, alpha: Image.Image) -> Image.Image:
    """Composite `image` on white, or on black if all its visible pixels are white."""
    white_composite = Image.composite(image, Image.new(image.mode, image.size, "white"), alpha)
    if np.min(white_composite.getextrema()) < WHITE_THRESHOLD or alpha.getbbox() is None:
        return white_composite
    return Image.composite(image, Image.new(image.mode, image.size, "black"), alpha)


@lru_cache(maxsize=16)
def _build_srgb_transform(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    """Return None if `profile` is sRGB already, is corrupt, or describes another mode."""
    from PIL import ImageCms

    try:
        source = ImageCms.ImageCmsProfile(BytesIO(profile))
        if (source.profile.profile_description or "").startswith("sRGB IEC61966"):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None
