"""Directories of up to a million images: Fashion-MNIST, then shifted and mirrored copies."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.datasets import OUTPUT_DIRECTORY, load_fashion_mnist
from llr_labeler.dataset import scan_directory

LARGE_DIRECTORY = OUTPUT_DIRECTORY / "large"
IMAGE_COUNTS = (1_000, 10_000, 100_000, 1_000_000)
MAX_IMPORT_COUNT = 50_000
EMBEDDING_SIZE = 768  # as dinov2
_ORIGINAL_COUNT = 70_000
_SHIFTS = [(y_shift, x_shift) for y_shift in (0, 1, -1) for x_shift in (0, 1, -1)]
_load_originals = cache(load_fashion_mnist)


def create_image(index: int) -> np.ndarray:
    variant, original_index = divmod(index, _ORIGINAL_COUNT)
    pixels = np.roll(_load_originals()[0][original_index], _SHIFTS[variant // 2], axis=(0, 1))
    return pixels[:, ::-1] if variant % 2 else pixels


def parse_image_index(path: str) -> int:
    return int(path.rpartition("/")[2].partition(".")[0])


def get_true_class(path: str) -> str:
    return str(_load_originals()[1][parse_image_index(path) % _ORIGINAL_COUNT])


def get_true_labels(paths: Iterable[str]) -> dict[str, str]:
    return {path: get_true_class(path) for path in paths}


def select_import_paths(paths: Sequence[str]) -> list[str]:
    """Return evenly spaced paths: half of them, or MAX_IMPORT_COUNT if that is fewer."""
    return [paths[row] for row in range(0, len(paths), max(2, len(paths) // MAX_IMPORT_COUNT))]


def write_label_file(directory: Path, paths: Iterable[str]) -> Path:
    lines = "".join(f"{path},{get_true_class(path)}\n" for path in paths)
    (file := directory / "in.csv").write_text(f"path,label\n{lines}")
    return file


def create_image_directory(image_count: int) -> Path:
    """Each directory contains the next smaller one, so that no file is written twice."""
    names = (f"n{count}" for count in reversed(IMAGE_COUNTS) if count >= image_count)
    directory = LARGE_DIRECTORY.joinpath(*names)
    nested_count = max((count for count in IMAGE_COUNTS if count < image_count), default=0)
    if nested_count:
        create_image_directory(nested_count)
    if not (directory / f"{image_count - 1}.png").exists():
        directory.mkdir(parents=True, exist_ok=True)
        for index in range(nested_count, image_count):
            Image.fromarray(create_image(index)).save(directory / f"{index}.png", compress_level=1)
    return directory


def create_embedding_file(image_count: int) -> Path:
    """Return a substitute for dinov2 features: a random projection of the pixels."""
    file = LARGE_DIRECTORY / f"embeddings-{image_count}.npz"
    if not file.exists():
        paths = list(scan_directory(create_image_directory(image_count)).paths)
        rng = np.random.default_rng(0)
        projection = rng.normal(0, 1e-4, (784, EMBEDDING_SIZE)).astype(np.float32)
        features = np.empty((image_count, EMBEDDING_SIZE), np.float16)
        for start in range(0, image_count, 10_000):
            batch = slice(start, start + 10_000)
            pixels = np.stack([create_image(parse_image_index(path)) for path in paths[batch]])
            features[batch] = pixels.reshape(len(pixels), -1) @ projection
        np.savez(file, paths=paths, features=features)
    return file
