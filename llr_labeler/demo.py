"""A sample image directory for trying the application."""

from pathlib import Path

import numpy as np
from PIL import Image

from llr_labeler.locations import get_data_directory
from llr_labeler.project import Project


def create_demo_directory() -> Path:
    """Write scikit-learn's digits as images, once, with ten classes and reference labels."""
    directory = get_data_directory() / "demo" / "digits"
    completion_marker = directory / ".complete"
    if not completion_marker.exists():
        from sklearn.datasets import load_digits

        digits = load_digits()
        directory.mkdir(parents=True, exist_ok=True)
        paths = [f"digit-{index:04}.png" for index in range(len(digits.images))]
        for path, image in zip(paths, digits.images, strict=True):
            Image.fromarray((255 - image * (255 / 16)).astype(np.uint8)).save(directory / path)
        with Project.open(directory, wait=False) as project:
            project.add_classes(list("0123456789"))
            project.set_reference(dict(zip(paths, map(str, digits.target), strict=True)))
        completion_marker.touch()
    return directory
