"""Opening of image files by signature, with every failure raised as `UnreadableImageError`."""

import errno
import os
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import BinaryIO

from PIL import Image, UnidentifiedImageError

from llr_labeler.dataset.limits import (
    MAX_PIXEL_COUNT,
    UnreadableImageError,
    create_size_error,
    validate_image_size,
)

# Pillow's default list would also pass files to Ghostscript. TGA is last: it has no signature.
FORMATS = (
    *("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000"),
    *("ICO", "PSD", "QOI", "DIB", "PCX", "TGA"),
)
HEIF_BRANDS = {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1"}
# Neither flag affects a regular file. Windows has neither, and no FIFOs in directories.
_NONBLOCKING_FLAGS = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOCTTY", 0)

# Pillow's default limit rejects ordinary 200-megapixel photographs.
Image.MAX_IMAGE_PIXELS = MAX_PIXEL_COUNT
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# Registers the common formats, so that `formats=` does not import every plugin.
Image.preinit()


def open_regular_file(file: Path | str, buffering: int = -1) -> BinaryIO:
    """Open `file` for reading. Raise OSError, without blocking, if it is a FIFO or a device."""
    return open(file, "rb", buffering, opener=_open_descriptor)


def _open_descriptor(file: str, flags: int) -> int:
    descriptor = os.open(file, flags | _NONBLOCKING_FLAGS)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "Not a regular file", file)
    return descriptor


@contextmanager
def open_image_file(file: Path | str, buffering: int = -1) -> Iterator[BinaryIO]:
    """Open `file`, and raise any exception of the `with` block as `UnreadableImageError`."""
    try:
        with open_regular_file(file, buffering) as stream:
            if not stream.seek(0, os.SEEK_END):
                raise UnreadableImageError("The file is empty.")
            stream.seek(0)
            yield stream
    except UnreadableImageError:
        raise
    except Exception as error:  # Decoders raise errors of every type on damaged input.
        raise _translate_error(error) from error


def open_header(stream: BinaryIO) -> Image.Image:
    """Return the image in `stream`, with no pixels loaded."""
    stream.seek(0)
    try:
        image: Image.Image = Image.open(stream, formats=FORMATS)
    except UnidentifiedImageError:
        stream.seek(4)
        if stream.read(4) != b"ftyp" or stream.read(4) not in HEIF_BRANDS:
            raise
        image = _open_heif(stream)
    validate_image_size(image.width * image.height)
    return image


def _open_heif(stream: BinaryIO) -> Image.Image:
    if find_spec("pillow_heif") is None:
        raise UnreadableImageError(
            "HEIC images need the heic extra: pip install pillow-heif.", is_permanent=False
        )
    from pillow_heif import HeifImageFile

    stream.seek(0)
    return HeifImageFile(stream)


def _translate_error(error: Exception) -> UnreadableImageError:
    if isinstance(error, Image.DecompressionBombError):
        return create_size_error()
    if isinstance(error, MemoryError):
        return UnreadableImageError(
            "There is not enough memory to open the image.", is_permanent=False
        )
    if isinstance(error, FileNotFoundError):
        return UnreadableImageError("The file is missing.", is_permanent=False)
    if isinstance(error, OSError) and error.errno:
        reason = error.strerror or os.strerror(error.errno)
        return UnreadableImageError(f"The file cannot be read: {reason}.", is_permanent=False)
    if isinstance(error, UnidentifiedImageError):
        return UnreadableImageError(
            "The file is damaged, or is not an image in a supported format."
        )
    detail = str(error).partition("\n")[0].strip(". ")
    return UnreadableImageError(f"The file is truncated or damaged (the decoder says: {detail}).")
