"""Recall and false matches of the perceptual hash: python -m benchmarks.identity [dataset ...]"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageDraw, ImageEnhance

from benchmarks import datasets
from benchmarks.tables import print_table
from llr_labeler.dataset import (
    Brightness,
    compare_perceptual_hashes,
    decode_image,
    hash_file,
    read_with_fingerprint,
    stack_perceptual_hashes,
)

DATASETS = ("karoo", "magnetic_tile", "trashnet", "corel1k", "cifar10", "usps")
PAIRED_IMAGE_COUNT = 2500
EDITED_IMAGE_COUNT = 100
BRIGHTNESS = Brightness([])
Resampling = Image.Resampling

# Returns the edited image and the options with which it is saved.
Edit = Callable[[Image.Image], tuple[Image.Image, dict[str, Any]]]
JPEG = {"format": "JPEG", "quality": 90}
PNG = {"format": "PNG", "compress_level": 0}


def resize_image(image: Image.Image, factor: float, resampling: Resampling) -> Image.Image:
    return image.resize((round(image.width * factor), round(image.height * factor)), resampling)


def store_rotated(image: Image.Image) -> tuple[Image.Image, dict[str, Any]]:
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return image.transpose(Image.Transpose.ROTATE_90), JPEG | {"exif": exif}


def draw_scratch(image: Image.Image, width: int) -> Image.Image:
    """Draw a line across a fifth of the image, 80 levels from the background."""
    pixels = np.asarray(image).astype(int)
    scratch = Image.fromarray(
        (pixels + (-80 if pixels.mean() > 110 else 80)).clip(0, 255).astype(np.uint8)
    )
    mask = Image.new("1", image.size)
    x, y = image.size
    ImageDraw.Draw(mask).line((x * 0.4, y * 0.42, x * 0.6, y * 0.53), 1, width)
    return Image.composite(scratch, image, mask)


def draw_spot(image: Image.Image, area_fraction: float) -> Image.Image:
    """Draw a brown disc that covers `area_fraction` of the image."""
    image = image.convert("RGB")
    radius = (area_fraction * image.width * image.height / np.pi) ** 0.5
    ImageDraw.Draw(image).circle((image.width * 0.63, image.height * 0.58), radius, (170, 90, 40))
    return image


PRESERVING_EDITS: dict[str, Edit] = {
    "PNG": lambda image: (image, PNG),
    "JPEG 75": lambda image: (image, JPEG | {"quality": 75}),
    "JPEG 50": lambda image: (image, JPEG | {"quality": 50}),
    "WebP 80": lambda image: (image, {"format": "WEBP", "method": 0}),
    "rotated by EXIF": store_rotated,
    "x 0.7, bicubic": lambda image: (resize_image(image, 0.7, Resampling.BICUBIC), JPEG),
    "x 0.5, Lanczos": lambda image: (resize_image(image, 0.5, Resampling.LANCZOS), JPEG),
    "x 0.5, nearest": lambda image: (resize_image(image, 0.5, Resampling.NEAREST), PNG),
    "x 0.25, bilinear": lambda image: (resize_image(image, 0.25, Resampling.BILINEAR), PNG),
    "x 2, bicubic": lambda image: (resize_image(image, 2, Resampling.BICUBIC), JPEG),
    "10% brighter": lambda image: (ImageEnhance.Brightness(image).enhance(1.1), JPEG),
    "20% darker": lambda image: (ImageEnhance.Brightness(image).enhance(0.8), JPEG),
    "+10 levels": lambda image: (image.point(lambda level: level + 10), PNG),
    "gamma 0.9": lambda image: (image.point(lambda level: 255 * (level / 255) ** 0.9), JPEG),
}
LOCAL_EDITS: dict[str, Edit] = {
    "1-pixel scratch": lambda image: (draw_scratch(image, 1), JPEG),
    "2-pixel scratch": lambda image: (draw_scratch(image, 2), JPEG),
    "spot of 0.1%": lambda image: (draw_spot(image, 0.001), JPEG),
    "spot of 1%": lambda image: (draw_spot(image, 0.01), JPEG),
}


def hash_image_file(file: Path) -> bytes:
    return read_with_fingerprint(file, BRIGHTNESS, (32, 32)).fingerprint.perceptual_hash


def hash_edited_copies(images: list[Image.Image], edit: Edit) -> list[bytes]:
    hashes = []
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "edited")
        for image in images:
            edited_image, options = edit(image)
            edited_image.save(file, **options)
            hashes.append(hash_image_file(file))
    return hashes


def compute_match_rate(hashes: list[bytes], edited_hashes: list[bytes]) -> float:
    indices = np.arange(len(hashes))
    matrix = stack_perceptual_hashes(hashes + edited_hashes)
    return float(compare_perceptual_hashes(matrix, indices, indices + len(hashes)).mean())


def measure_dataset(name: str) -> dict[str, str]:
    paths, class_ids = datasets.sample_dataset(name, PAIRED_IMAGE_COUNT)
    files = [datasets.unpack_dataset(name) / path for path in paths]
    hashes = [hash_image_file(file) for file in files]
    images = [decode_image(file, BRIGHTNESS) for file in files[:EDITED_IMAGE_COUNT]]
    results = {
        title: f"{compute_match_rate(hashes[: len(images)], hash_edited_copies(images, edit)):.0%}"
        for title, edit in (PRESERVING_EDITS | LOCAL_EDITS).items()
    }
    first, second = np.triu_indices(len(files), 1)
    same_mask = compare_perceptual_hashes(stack_perceptual_hashes(hashes), first, second)
    content_ids = np.unique([hash_file(file).hex() for file in files], return_inverse=True)[1]
    # TrashNet lists some identical files under two classes.
    distinct_mask = content_ids[first] != content_ids[second]
    first, second, same_mask = first[distinct_mask], second[distinct_mask], same_mask[distinct_mask]
    same_class_mask = class_ids[first] == class_ids[second]
    for title, mask in (("same class", same_class_mask), ("different classes", ~same_class_mask)):
        results[f"pairs, {title}"] = f"{same_mask[mask].sum()} of {mask.sum():,}"
    return results


def main() -> None:
    names = sys.argv[1:] or DATASETS
    columns = [measure_dataset(name) for name in names]
    rows = [[title, *(column[title] for column in columns)] for title in columns[0]]
    print_table(["Matched", *names], rows)


if __name__ == "__main__":
    main()
