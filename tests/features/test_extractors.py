import subprocess
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image
from sklearn.datasets import load_sample_image

from llr_labeler.dataset import (
    ImageReader,
    compare_perceptual_hashes,
    compute_fingerprint,
    scan_directory,
    stack_perceptual_hashes,
)
from llr_labeler.errors import LabelerError
from llr_labeler.features import choose_extractor
from llr_labeler.features.extractors.color import compute_histogram, compute_texture_moments


@pytest.mark.parametrize(
    ("shape", "expected"),
    [((8, 8), "pixels"), ((16, 16), "pixels"), ((28, 28), "dinov2"), ((16, 16, 3), "dinov2")],
)
def test_auto_selects_pixels_for_tiny_grey_images(image_directory, write_images, shape, expected):
    write_images(25, shape)
    (image_directory / "empty.png").touch()
    Image.new("RGB", (300, 200), "red").save(image_directory / "outlier.png")
    assert choose_extractor(ImageReader(scan_directory(image_directory))) == expected


def test_auto_selects_pixels_unless_sizes_differ(image_directory):
    assert choose_extractor(ImageReader(scan_directory(image_directory))) == "pixels"
    Image.new("RGB", (8, 8), "grey").save(image_directory / "a.png")
    assert choose_extractor(ImageReader(scan_directory(image_directory))) == "pixels"
    Image.new("L", (12, 9)).save(image_directory / "b.png")
    assert choose_extractor(ImageReader(scan_directory(image_directory))) == "dinov2"


def test_pixel_grid_is_common_size_or_32(image_directory, write_images, open_table):
    images = write_images(3, (12, 9))
    matrix = open_table(extract=True).matrix
    np.testing.assert_allclose(matrix, images.reshape(3, -1) / 255, atol=3e-4)
    Image.new("RGB", (300, 200), "white").save(image_directory / "large.png")
    matrix = open_table(extract=True).matrix
    assert matrix.shape == (4, 1024) and (matrix[3] == 1).all()


def test_color_features_distinguish_hue_and_texture(image_directory, open_table):
    stripes = np.tile(np.array([0, 0, 255, 255], np.uint8), (96, 24))
    Image.new("RGB", (50, 50), "blue").save(image_directory / "0.png")
    Image.fromarray(stripes).save(image_directory / "1.png")
    Image.fromarray(stripes.T).save(image_directory / "2.png")
    blue, vertical, horizontal = open_table("color", extract=True).matrix
    assert np.flatnonzero(blue[:64]).tolist() == [2 * 16 + 3 * 4 + 3]
    assert blue[96:].max() < 1e-2
    assert (vertical[:64] == horizontal[:64]).all() and np.abs(vertical - horizontal).max() > 0.1


def test_color_features_match_reference_formulas():
    hsv = np.random.default_rng(0).integers(0, 256, (3, 7, 9), np.uint8)
    counts = np.histogramdd(hsv.reshape(3, -1).T, 4, [(0, 256)] * 3)[0]
    np.testing.assert_allclose(compute_histogram(hsv), counts.ravel() / 63)
    hue, saturation, value = hsv / 255
    means, deviations = [], []
    for channel in (
        saturation * value * np.cos(2 * np.pi * hue),
        saturation * value * np.sin(2 * np.pi * hue),
        value,
        saturation,
    ):
        windows = np.lib.stride_tricks.sliding_window_view(channel, (3, 3)).reshape(-1, 9)
        spectrum = np.fft.rfft(windows[:, [1, 2, 5, 8, 7, 6, 3, 0]]) / 8
        magnitudes = np.abs(np.hstack([spectrum.real, spectrum.imag[:, 1:4]]))
        means += list(magnitudes.mean(axis=0))
        deviations += list(magnitudes.std(axis=0))
    np.testing.assert_allclose(compute_texture_moments(hsv), means + deviations, atol=1e-5)


def test_features_and_fingerprints_use_oriented_image(image_directory, open_table):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(load_sample_image("china.jpg")).convert("CMYK").save(
        image_directory / "a.jpg", exif=exif
    )
    reader = ImageReader(scan_directory(image_directory))
    image, table = reader.read_image(0), open_table(extract=True)
    assert image.size == (427, 640)
    expected = np.asarray(image.convert("L").resize((32, 32))).ravel() / 255
    np.testing.assert_allclose(table.matrix[0], expected, atol=0.04)
    color_table = open_table("color", extract=True)
    fingerprints = table.get_cached_fingerprints([0]) + color_table.get_cached_fingerprints([0])
    expected_fingerprint = compute_fingerprint(reader, 0)
    for fingerprint in fingerprints:
        hashes = [fingerprint.perceptual_hash, expected_fingerprint.perceptual_hash]
        assert fingerprint[:2] == expected_fingerprint[:2]
        assert compare_perceptual_hashes(stack_perceptual_hashes(hashes), *np.array([[0], [1]]))


def test_unknown_name_raises_labeler_error(open_table):
    with pytest.raises(LabelerError, match="no features called 'resnet'"):
        open_table("resnet")


def test_names_and_download_size_do_not_import_numpy():
    script = (
        "import sys; from llr_labeler.features import FEATURES, get_download_size;"
        "get_download_size('dinov2');"
        "assert not {'numpy', 'onnxruntime', 'tqdm'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
