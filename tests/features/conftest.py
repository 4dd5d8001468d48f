import numpy as np
import pytest
from PIL import Image

from llr_labeler.dataset import ImageReader, scan_directory
from llr_labeler.features import FeatureTable, table
from llr_labeler.features.backends import job
from llr_labeler.features.extractors.pixels import PixelExtractor


@pytest.fixture
def image_directory(tmp_path):
    (tmp_path / "images").mkdir()
    return tmp_path / "images"


@pytest.fixture
def write_images(image_directory):
    """Return a function that writes noise images 0.png, 1.png... and returns their pixels."""

    def write_images(image_count, shape=(8, 8), seed=0, suffix="png", directory=image_directory):
        images = np.random.default_rng(seed).integers(0, 256, (image_count, *shape), np.uint8)
        directory.mkdir(exist_ok=True)
        for index, image in enumerate(images):
            Image.fromarray(image).save(directory / f"{index}.{suffix}")
        return images

    return write_images


@pytest.fixture
def open_table(image_directory):
    tables = []

    def open_table(name="pixels", directory=image_directory, extract=False):
        tables.append(FeatureTable(ImageReader(scan_directory(directory)), name))
        if extract:
            tables[-1].extract_missing()
        return tables[-1]

    yield open_table
    for feature_table in tables:
        feature_table.close()


@pytest.fixture
def assert_extracts():
    """Return a function that completes a `pixels` table and compares its ready rows to `images`."""

    def assert_extracts(feature_table, images):
        feature_table.extract_missing()
        pixels = np.rint(feature_table.matrix[feature_table.ready_mask] * np.float32(255))
        np.testing.assert_array_equal(pixels, np.reshape(images, (len(images), -1)))

    return assert_extracts


@pytest.fixture
def decoded_files(monkeypatch):
    """The files that in-process extraction has decoded."""
    files, read_with_fingerprint = [], job.read_with_fingerprint

    def record_read(file, *arguments):
        files.append(file)
        return read_with_fingerprint(file, *arguments)

    monkeypatch.setattr(job, "read_with_fingerprint", record_read)
    return files


@pytest.fixture
def install_hooks(monkeypatch):
    """Return a function that gives `pixels` hooks, which run in the process that extracts."""

    def install_hooks(on_image=lambda image: None, on_load=lambda: None, use_workers=True):
        class HookedExtractor(PixelExtractor):
            requires_workers = use_workers

            def load_model(self):
                on_load()

            def extract_batch(self, images):
                for image in images:
                    on_image(image)
                return super().extract_batch(images)

        monkeypatch.setattr(table, "create_extractor", lambda reader, name: HookedExtractor((8, 8)))

    return install_hooks
