import pytest

from llr_labeler import Project
from tests.image_factory import write_dataset


@pytest.fixture
def image_directory(tmp_path):
    return tmp_path / "images"


@pytest.fixture
def ground_truth(image_directory):
    return write_dataset(image_directory)


@pytest.fixture
def project(image_directory, ground_truth):
    with Project.open(image_directory) as project:
        yield project
