"""ThumbnailCache, cached on disk for files that are slow to decode."""

import os
import threading
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from PIL import Image
from xxhash import xxh3_128_hexdigest

from llr_labeler.cache import (
    THUMBNAIL_DIRECTORY_NAME,
    THUMBNAIL_FRACTION,
    get_cache_limit,
    trim_thumbnail_cache,
)
from llr_labeler.dataset.decoder import BRIGHTNESS_KEY, DECODER_VERSION
from llr_labeler.dataset.opening import open_regular_file
from llr_labeler.dataset.reader import ImageReader
from llr_labeler.locations import get_cache_directory

STORED_SIDES = (128, 256, 512)
MIN_FILE_SIZE = 64_000
# The cache is trimmed at the first write, and whenever this fraction of its limit has been written.
TRIM_INTERVAL_FRACTION = 0.05


class ThumbnailCache:
    """Thread-safe. Entries are keyed by image directory and stat hash."""

    def __init__(self, reader: ImageReader) -> None:
        self._reader = reader
        self._directory = get_cache_directory() / THUMBNAIL_DIRECTORY_NAME
        self._lock = threading.Lock()
        self._bytes_until_trim = 0.0

    def get_thumbnail(self, row: int, side: int) -> Image.Image:
        """Return the image reduced to at most `side` pixels, or raise `UnreadableImageError`."""
        if side > STORED_SIDES[-1] or self._reader.listing.sizes[row] < MIN_FILE_SIZE:
            return self._reader.read_image(row, side)
        stored_side = next(candidate for candidate in STORED_SIDES if candidate >= side)
        file = self._get_cache_file(row, stored_side)
        image = self._load_thumbnail(file)
        if image is None:
            image = self._reader.read_image(row, stored_side)
            with suppress(OSError):  # A full disk only makes thumbnails slower.
                self._store_thumbnail(file, image)
        image.thumbnail((side, side))
        return image

    def _get_cache_file(self, row: int, side: int) -> Path:
        listing = self._reader.listing
        key_parts = (DECODER_VERSION, listing.directory, listing.stat_hashes[row], side)
        name = xxh3_128_hexdigest(os.fsencode("\0".join(map(str, key_parts))))
        return self._directory / name[:2] / f"{name}.jpg"

    def _load_thumbnail(self, file: Path) -> Image.Image | None:
        try:
            with (
                open_regular_file(file) as stream,
                Image.open(stream, formats=["JPEG"]) as cached_image,
            ):
                checksum, image = int(cached_image.info["comment"]), cached_image.copy()
            os.utime(file)
        except (OSError, KeyError, ValueError, Image.DecompressionBombError):
            return None
        return image if not checksum or checksum == self._reader.brightness.checksum else None

    def _store_thumbnail(self, file: Path, image: Image.Image) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        temporary_file = file.with_name(uuid4().hex)
        image.save(
            temporary_file,
            "JPEG",
            quality=90,
            subsampling=0,
            comment=str(image.info[BRIGHTNESS_KEY]),
        )
        size = temporary_file.replace(file).stat().st_size
        with self._lock:
            self._bytes_until_trim -= size
            if self._bytes_until_trim > 0:
                return
            self._bytes_until_trim = get_cache_limit() * THUMBNAIL_FRACTION * TRIM_INTERVAL_FRACTION
        trim_thumbnail_cache()
