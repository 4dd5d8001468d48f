import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from llr_labeler.dataset import Listing

RAMP = np.linspace(0, 1, 256).reshape(16, 16)
LEVELS = np.arange(256).reshape(16, 16)


def write_samples(file, values, **options):
    if file.suffix == ".png":
        file.write_bytes(imagecodecs.png_encode(values))
    elif file.suffix == ".pgm":
        Image.fromarray(values).save(file)
    else:
        tifffile.imwrite(file, values, **options)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
@pytest.mark.parametrize("max_value", [65535, 4095, 255])
def test_used_bit_depth_maps_to_full_range(tmp_path, read_pixels, name, max_value):
    write_samples(tmp_path / name, np.rint(RAMP * max_value).astype(np.uint16))
    assert (read_pixels(name) == LEVELS).all()


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.png", {}), ("a.tif", {"compression": "lzw"}), ("a.tif", {"byteorder": ">"})],
)
def test_twelve_bit_colour_preserves_levels(tmp_path, read_pixels, name, options):
    colours = np.dstack([RAMP, RAMP.T, 1 - RAMP])
    write_samples(tmp_path / name, np.rint(colours * 4095).astype(np.uint16), **options)
    assert (read_pixels(name) == np.rint(colours * 255)).all()


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        *[(0, 1, "f2"), (0, 1e-4, "f4"), (-3, 5, "f4"), (0, 1e9, "f8"), (273, 310, "f4")],
        *[(-1000, 3000, "i2"), (30_000, 31_000, "u2"), (0, 4e9, "u4"), (-128, 127, "i1")],
    ],
)
def test_value_range_is_scaled_without_clipping(tmp_path, read_pixels, low, high, dtype):
    write_samples(tmp_path / "a.tif", (low + RAMP * (high - low)).astype(dtype))
    pixels = read_pixels("a.tif").ravel()
    assert np.ptp(pixels) > 120
    assert np.abs(pixels - np.linspace(pixels[0], pixels[-1], 256)).max() <= 1.5


def test_missing_values_are_black_and_excluded_from_range(tmp_path, read_pixels):
    values = RAMP.astype(np.float32)
    values[8, :4] = np.nan, np.inf, -np.inf, np.finfo(np.float32).min
    write_samples(tmp_path / "a.tif", values)
    write_samples(tmp_path / "all_nan.tif", np.full((4, 4), np.nan, np.float32))
    expected = LEVELS.copy()
    expected[8, :4] = 0
    assert (read_pixels("a.tif") == expected).all()
    assert not read_pixels("all_nan.tif").any()


def test_directory_shares_one_brightness_range(tmp_path, read_pixels):
    for name, max_value in (("bright.tif", 4095), ("dim.tif", 511)):
        write_samples(tmp_path / name, np.rint(RAMP * max_value).astype(np.uint16))
    assert (read_pixels("bright.tif").max(), read_pixels("dim.tif").max()) == (255, 32)
    assert read_pixels("dim.tif", use_own_range=True).max() == 255


def test_values_outside_sampled_range_are_not_clipped(tmp_path, read_pixels, monkeypatch):
    monkeypatch.setattr(Listing, "sample_rows", lambda self, count: [0])
    write_samples(tmp_path / "a.tif", np.rint(RAMP * 1000).astype(np.uint16))
    write_samples(tmp_path / "b.tif", np.rint(RAMP * 50_000).astype(np.uint16))
    assert (read_pixels("b.tif") == LEVELS).all()


@pytest.mark.parametrize("layout", ["contig", "separate", None])
@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_every_band_of_multiband_tiff_is_rendered(tmp_path, read_pixels, layout, dtype):
    bands = np.zeros((16, 20, 6), dtype)
    for band in range(6):
        bands[:, band, band] = np.iinfo(dtype).max
    stored_bands = bands.transpose(2, 0, 1) if layout == "separate" else bands
    write_samples(tmp_path / "a.tif", stored_bands, photometric="minisblack", planarconfig=layout)
    pixels = read_pixels("a.tif")
    assert pixels.shape == (16, 20, 3)
    assert pixels[0, :6].argmax(axis=1).tolist() == [0, 0, 1, 1, 2, 2]
    assert not pixels[:, 6:].any()


def test_stack_inverted_grey_and_16_bit_alpha_are_decoded(tmp_path, read_pixels):
    ramp = np.rint(RAMP * 65535).astype(np.uint16)
    write_samples(tmp_path / "stack.tif", np.stack([ramp] + [0 * ramp] * 19))
    write_samples(tmp_path / "inverted.tif", ramp, photometric="miniswhite")
    write_samples(tmp_path / "alpha.png", np.dstack([0 * ramp, ramp]))
    assert (read_pixels("stack.tif") == LEVELS).all()
    assert (read_pixels("inverted.tif") == 255 - LEVELS).all()
    assert (read_pixels("alpha.png") == 255 - LEVELS).all()
