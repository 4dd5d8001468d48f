"""Label files and image directories as other applications and fixed cameras produce them."""

import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw

from llr_labeler import Project


@pytest.fixture(autouse=True)
def isolate_home(tmp_path, monkeypatch):
    monkeypatch.setenv("LLR_LABELER_HOME", str(tmp_path / "home"))


@pytest.fixture
def image_directory(tmp_path):
    directory = tmp_path / "images"
    directory.mkdir()
    return directory


def open_project(image_directory):
    return Project.open(image_directory, features="pixels")


def write_images(image_directory, paths):
    """Write a distinct 16 x 16 noise image to each relative path."""
    rng = np.random.default_rng(0)
    for path in paths:
        file = image_directory / path
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (16, 16, 3), np.uint8)).save(file)


def run_status(image_directory, encoding="utf-8"):
    """Run `llr-labeler status` with stdout and stderr piped in `encoding`."""
    return subprocess.run(
        [sys.executable, "-m", "llr_labeler", "status", str(image_directory)],
        env={**os.environ, "PYTHONIOENCODING": encoding},
        capture_output=True,
        encoding=encoding,
        errors="replace",
        timeout=120,
        check=False,
    )


def write_camera_frame(file, capture_time, subject_box, subject_color):
    """Write a 640 x 480 JPEG of a constant background with an ellipse in `subject_box`."""
    pixels = np.random.default_rng(1).integers(0, 40, (480, 640, 3), np.uint8)
    pixels[260:] += 190
    frame = Image.fromarray(pixels)
    ImageDraw.Draw(frame).ellipse(subject_box, fill=subject_color)
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = capture_time
    frame.save(file, exif=exif, quality=90)


# Each subject covers about 1% of the frame. The capture times are 18 days apart.
FOX_FRAME = ("2024:03:02 23:10:00", (300, 200, 380, 250), (170, 90, 40))
BADGER_FRAME = ("2024:03:20 02:45:00", (420, 205, 490, 255), (110, 110, 115))


def test_label_is_set_aside_when_another_frame_of_the_camera_overwrites_the_file(image_directory):
    file = image_directory / "IMG_0001.JPG"
    write_camera_frame(file, *FOX_FRAME)
    with open_project(image_directory) as project:
        project.label({file.name: "fox"})
    write_camera_frame(file, *BADGER_FRAME)
    with open_project(image_directory) as project:
        assert dict(project.labels) == {}
        assert list(project.replaced) == [file.name]


def test_duplicates_exclude_different_subjects_on_one_background(image_directory):
    write_camera_frame(image_directory / "fox.jpg", *FOX_FRAME)
    write_camera_frame(image_directory / "badger.jpg", *BADGER_FRAME)
    with Image.open(image_directory / "fox.jpg") as frame:
        frame.save(image_directory / "fox_copy.jpg", quality=80)
    write_images(image_directory, [f"other_{index}.jpg" for index in range(10)])
    with open_project(image_directory) as project:
        assert [sorted(group) for group in project.duplicates()] == [["fox.jpg", "fox_copy.jpg"]]


def test_label_follows_a_file_after_exif_time_correction_and_rename(image_directory):
    file = image_directory / "IMG_0001.JPG"
    write_camera_frame(file, *FOX_FRAME)
    with open_project(image_directory) as project:
        project.label({file.name: "fox"})
    # Only DateTimeOriginal changes; the compressed image data is identical.
    file.write_bytes(file.read_bytes().replace(b"2024:03:02", b"2025:03:02"))
    file.rename(image_directory / "north_2025-03-02.JPG")
    with open_project(image_directory) as project:
        assert dict(project.labels) == {"north_2025-03-02.JPG": "fox"}


def test_status_succeeds_when_stdout_cannot_encode_a_class_name(image_directory):
    write_images(image_directory, ["1.png", "2.png"])
    with open_project(image_directory) as project:
        project.label({"1.png": "jeż", "2.png": "fox"})
    result = run_status(image_directory, encoding="cp1252")
    assert result.returncode == 0, result.stderr.splitlines()[-1:]
    assert "fox" in result.stdout
