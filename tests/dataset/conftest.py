import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

from llr_labeler.dataset import ImageReader, scan_directory


@pytest.fixture(scope="session")
def photo():
    return Image.fromarray(load_sample_image("china.jpg")).resize((160, 104))


@pytest.fixture
def read_pixels(tmp_path):
    """A function that decodes a file of `tmp_path` to an array of ints."""

    def read_pixels(name, max_side=None, **options):
        reader = ImageReader(scan_directory(tmp_path))
        image = reader.read_image(reader.listing.paths.index(name), max_side, **options)
        assert image.mode in ("RGB", "L")
        return np.asarray(image).astype(int)

    return read_pixels
