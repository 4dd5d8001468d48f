"""Features and thumbnails from 12-megapixel JPEGs, beside a plain Pillow loop."""

import time
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import datasets
from benchmarks.temporary_home import use_temporary_home
from benchmarks.timing import measure_seconds
from llr_labeler.dataset import ImageReader, ThumbnailCache, scan_directory

PHOTOGRAPH_COUNT = 100
LINKS_PER_PHOTOGRAPH = 10
THUMBNAIL_ROWS = range(0, 200, LINKS_PER_PHOTOGRAPH)


def create_large_photographs(noise_level: int) -> Path:
    """Return a directory of Corel photographs enlarged to 4000 x 3000, with hard links to each.

    Enlarged images compress far better than a camera's. Uniform noise of up to `noise_level` grey
    levels compensates for that.
    """

    def write_files(directory: Path) -> None:
        rng = np.random.default_rng(0)
        noise = rng.integers(-noise_level, noise_level + 1, (3000, 4000, 1), np.int16)
        for index, path in enumerate(datasets.sample_dataset("corel1k", PHOTOGRAPH_COUNT)[0]):
            image = Image.open(datasets.unpack_dataset("corel1k") / path).resize((4000, 3000))
            if noise_level:
                image = Image.fromarray((np.asarray(image) + noise).clip(0, 255).astype(np.uint8))
            image.save(file := directory / f"{index}.jpg", quality=90)
            for link_index in range(1, LINKS_PER_PHOTOGRAPH):
                (directory / f"{index}-{link_index}.jpg").hardlink_to(file)

    directory = datasets.OUTPUT_DIRECTORY / "extraction" / f"photographs-{noise_level}"
    return datasets.create_directory_once(directory, write_files)


def measure_extraction_rate(reader: ImageReader, extractor_name: str) -> float:
    """Return images a second, with an empty cache, including the start-up of the workers."""
    with use_temporary_home():
        seconds = measure_seconds(lambda: datasets.extract_features(reader, extractor_name))
    return len(reader.listing) / seconds


def report_directory(directory: Path) -> None:
    listing = scan_directory(directory)
    print(f"{len(listing)} files of {listing.sizes.mean() / 1e6:.1f} MB")
    start = time.perf_counter()
    for index in range(PHOTOGRAPH_COUNT):
        Image.open(directory / f"{index}.jpg").convert("RGB").resize((32, 32))
    baseline_rate = PHOTOGRAPH_COUNT / (time.perf_counter() - start)
    print(f"  plain loop: {baseline_rate:.1f} images/s")
    for name in ("pixels", "color"):
        rate = measure_extraction_rate(ImageReader(listing), name)
        print(f"  {name}: {rate:.1f} images/s, {rate / baseline_rate:.1f} times")
    with use_temporary_home():
        thumbnails = ThumbnailCache(ImageReader(listing))
        for cache_state in ("new", "cached"):
            start = time.perf_counter()
            for row in THUMBNAIL_ROWS:
                thumbnails.get_thumbnail(row, 160)
            milliseconds = 1000 * (time.perf_counter() - start) / len(THUMBNAIL_ROWS)
            print(f"  {cache_state} thumbnail: {milliseconds:.1f} ms")


def main() -> None:
    for noise_level in (0, 8):
        report_directory(create_large_photographs(noise_level))


if __name__ == "__main__":
    main()
