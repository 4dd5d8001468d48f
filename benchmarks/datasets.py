"""The labelled datasets of the benchmarks, as image directories and as feature matrices."""

import csv
import gzip
import os
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image
from xxhash import xxh32_hexdigest

from llr_labeler import features as feature_extraction
from llr_labeler.dataset import ImageReader, RowIndex, scan_directory

PHOTO_DATASETS = ("corel1k", "cifar10", "trashnet", "magnetic_tile", "caltech101")
DATASETS = ("yale32", "usps", "coil20", *PHOTO_DATASETS)
HARD_DATASETS = ("plantdoc", "karoo")
OUTPUT_DIRECTORY = Path(__file__).parent / "output"
FASHION_MNIST_DIRECTORY = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


def get_data_directory() -> Path:
    if "LLR_LABELER_DATA" not in os.environ:
        raise SystemExit("Set LLR_LABELER_DATA to the directory of the benchmark datasets.")
    return Path(os.environ["LLR_LABELER_DATA"])


def create_directory_once(directory: Path, write_files: Callable[[Path], None]) -> Path:
    """Create `directory` atomically with `write_files(staging_directory)`, unless it exists."""
    if not directory.exists():
        directory.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory.parent) as staging_parent:
            (staging_directory := Path(staging_parent, directory.name)).mkdir()
            write_files(staging_directory)
            staging_directory.rename(directory)
    return directory


def unpack_dataset(name: str) -> Path:
    """Return the image directory of dataset `name`, unpacking it on first use."""

    def write_files(directory: Path) -> None:
        if (archive_file := get_data_directory() / f"{name}.zip").exists():
            with zipfile.ZipFile(archive_file) as archive:
                archive.extractall(directory.parent)
        else:
            write_images(directory, *load_arrays(name))

    return create_directory_once(OUTPUT_DIRECTORY / "sets" / name, write_files)


def load_arrays(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the uint8 images (n, height, width) and class ids (n,) of an .npz dataset."""
    with np.load(get_data_directory() / f"{name}.npz") as arrays:
        return arrays["images"], arrays["labels"].astype(int)


def load_pixels(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return `load_arrays(name)` with the images flattened and scaled to [0, 1]."""
    images, class_ids = load_arrays(name)
    return images.reshape(len(images), -1) / 255, class_ids


def write_images(directory: Path, images: np.ndarray, class_ids: np.ndarray) -> None:
    """Write each image as `directory/<class id>/<index>.png`."""
    for class_id in np.unique(class_ids):
        (directory / str(class_id)).mkdir(parents=True)
    for index, (image, class_id) in enumerate(zip(images, class_ids, strict=True)):
        Image.fromarray(image).save(directory / str(class_id) / f"{index}.png", compress_level=1)


def load_labels(name: str) -> dict[str, str]:
    """Return {relative path: class name}: from karoo.csv for karoo, else from subdirectories."""
    if name == "karoo":
        label_file = zipfile.Path(get_data_directory() / "karoo.zip", "karoo.csv")
        records = csv.DictReader(label_file.read_text(encoding="utf-8").splitlines())
        return {record["path"]: record["label"] for record in records}
    files = unpack_dataset(name).glob("*/*")
    return {f"{file.parent.name}/{file.name}": file.parent.name for file in files}


def sample_dataset(name: str, limit: int | None = 2000) -> tuple[list[str], np.ndarray]:
    """Return up to `limit` relative paths in a fixed random order, and class ids from 0."""
    labels = load_labels(name)
    paths = sorted(labels)
    paths = [paths[row] for row in np.random.default_rng(0).permutation(len(paths))[:limit]]
    return paths, np.unique([labels[path] for path in paths], return_inverse=True)[1]


def create_reader(name: str, paths: list[str]) -> ImageReader:
    """Return a reader of dataset `name` whose rows are `paths`, in that order."""
    listing = scan_directory(unpack_dataset(name))
    rows = RowIndex(listing).get_rows(paths)
    return ImageReader(listing.select_rows(rows))


def extract_features(reader: ImageReader, extractor_name: str) -> np.ndarray:
    """Return a copy of the complete feature matrix. Exits if an image is unreadable."""
    with closing(feature_extraction.FeatureTable(reader, extractor_name)) as table:
        table.extract_missing()
        if table.unreadable:
            raise SystemExit(f"Unreadable images in {reader.listing.directory}: {table.unreadable}")
        return np.array(table.matrix)


def load_features(
    name: str, extractor_name: str = "auto", limit: int | None = 2000
) -> tuple[np.ndarray, np.ndarray]:
    """Return the float32 features (n, d) and class ids (n,) of `sample_dataset(name, limit)`."""
    paths, class_ids = sample_dataset(name, limit)
    reader = create_reader(name, paths)
    if extractor_name == "auto":
        extractor_name = feature_extraction.choose_extractor(reader)
    extractor_key = feature_extraction.create_extractor(reader, extractor_name).key
    stem = f"{name}-{len(paths)}-{extractor_name}-{xxh32_hexdigest(extractor_key.encode())}"
    cache_file = OUTPUT_DIRECTORY / "features" / f"{stem}.npz"
    if not cache_file.exists():
        feature_extraction.download_model(extractor_name)
        cache_file.parent.mkdir(exist_ok=True)
        temporary_file = cache_file.with_name(f"{os.getpid()}.npz")
        np.savez(temporary_file, features=extract_features(reader, extractor_name))
        temporary_file.replace(cache_file)
    with np.load(cache_file) as arrays:
        return arrays["features"].astype(np.float32), class_ids


def load_fashion_mnist() -> tuple[np.ndarray, np.ndarray]:
    """Return all uint8 images (70000, 28, 28) and their class ids."""

    def read_idx_files(kind: str, header_size: int) -> np.ndarray:
        files = [
            FASHION_MNIST_DIRECTORY / f"{split}-{kind}-ubyte.gz" for split in ("train", "t10k")
        ]
        content = b"".join(gzip.decompress(file.read_bytes())[header_size:] for file in files)
        return np.frombuffer(content, np.uint8)

    images = read_idx_files("images-idx3", 16).reshape(-1, 28, 28)
    return images, read_idx_files("labels-idx1", 8).astype(np.int64)
