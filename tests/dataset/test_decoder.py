import struct
import zipfile
import zlib
from io import BytesIO

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms, ImageOps

from llr_labeler.dataset import (
    ImageReader,
    UnreadableImageError,
    compute_fingerprint,
    opening,
    scan_directory,
)
from llr_labeler.dataset.decoder import decode_image

# The transform of an upright array that each EXIF orientation undoes.
INVERSE_ORIENTATIONS = {
    1: lambda pixels: pixels,
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: lambda pixels: np.rot90(pixels, 1),
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: lambda pixels: np.rot90(pixels, -1),
}


def compute_mean_error(first, second):
    return np.abs(np.asarray(first, int) - np.asarray(second, int)).mean()


@pytest.mark.parametrize("orientation", INVERSE_ORIENTATIONS)
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp", "a.avif", "16_bit.tif"])
def test_exif_orientation_is_applied(tmp_path, read_pixels, photo, name, orientation):
    stored_pixels = INVERSE_ORIENTATIONS[orientation](np.asarray(photo))
    if name == "16_bit.tif":
        tags = [(ExifTags.Base.Orientation, "H", 1, orientation)]
        tifffile.imwrite(tmp_path / name, stored_pixels * np.uint16(257), extratags=tags)
    else:
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        Image.fromarray(stored_pixels).save(tmp_path / name, exif=exif, speed=10)
    assert compute_mean_error(read_pixels(name), photo) < 8
    assert compute_mean_error(read_pixels(name, 40), photo.resize((40, 26))) < 8
    stretched_image = decode_image(
        tmp_path / name, ImageReader(scan_directory(tmp_path)).brightness, size=(20, 30)
    )
    assert compute_mean_error(stretched_image, photo.resize((20, 30))) < 8


@pytest.mark.parametrize(
    ("format", "mode"),
    [
        *[(format, "RGB") for format in ("BMP", "PPM", "TGA", "PCX", "QOI", "JPEG2000", "AVIF")],
        *[("JPEG", "CMYK"), ("TIFF", "CMYK"), ("TIFF", "LAB"), ("TIFF", "P"), ("TIFF", "RGBA")],
        *[("PNG", "P"), ("GIF", "P"), ("WEBP", "RGBA")],
    ],
)
def test_format_is_detected_from_content(tmp_path, read_pixels, photo, format, mode):
    (photo.quantize() if mode == "P" else photo.convert(mode)).save(tmp_path / "a.JPG", format)
    assert compute_mean_error(read_pixels("a.JPG"), photo) < 8
    assert compute_mean_error(read_pixels("a.JPG", 80), photo.resize((80, 52))) < 8


def test_max_side_never_enlarges_or_removes_an_axis(tmp_path, read_pixels):
    Image.new("1", (900, 1), 1).save(tmp_path / "a.png")
    assert read_pixels("a.png", 2000).shape == (1, 900)
    assert read_pixels("a.png", 30).tolist() == [[255] * 30]


@pytest.mark.parametrize("name", ["a.gif", "a.webp", "a.png", "a.tif"])
def test_first_frame_is_decoded(tmp_path, read_pixels, name):
    red, blue = (Image.new("RGB", (16, 16), colour) for colour in ("red", "blue"))
    red.save(tmp_path / name, save_all=True, append_images=[blue])
    assert compute_mean_error(read_pixels(name), red) < 3


@pytest.mark.parametrize(("name", "mode"), [("a.png", "RGBA"), ("a.png", "LA"), ("a.tif", "LA")])
@pytest.mark.parametrize(("foreground", "background"), [(0, 255), (255, 0)])
def test_drawing_in_alpha_channel_is_visible(
    tmp_path, read_pixels, name, mode, foreground, background
):
    drawing = np.full((8, 8, len(mode)), foreground, np.uint8)
    drawing[:4, :, -1], drawing[4:, :, -1] = 255, 0
    Image.fromarray(drawing).save(tmp_path / name)
    pixels = read_pixels(name)
    assert (pixels[:4] == foreground).all() and (pixels[4:] == background).all()


def test_transparent_palette_entry_is_filled(tmp_path, read_pixels):
    image = Image.fromarray(np.array([[0, 1]], np.uint8))
    image.putpalette([0, 255, 0, 200, 0, 0])
    image.save(tmp_path / "a.gif", transparency=0)
    assert read_pixels("a.gif").tolist() == [[[255, 255, 255], [200, 0, 0]]]


def test_icc_profile_is_applied_unless_corrupt(tmp_path, read_pixels):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    red = Image.new("RGB", (4, 4), "red")
    red.save(tmp_path / "swapped.png", icc_profile=swapped)
    red.save(tmp_path / "damaged.png", icc_profile=b"invalid", exif=b"Exif\0\0invalid")
    assert compute_mean_error(read_pixels("swapped.png"), [0, 0, 255]) < 2
    assert compute_mean_error(read_pixels("damaged.png"), red) == 0


def test_heic_requires_the_extra(tmp_path, read_pixels, photo, monkeypatch):
    pillow_heif.from_pillow(photo).save(tmp_path / "a.heic", quality=90)
    assert compute_mean_error(read_pixels("a.heic"), photo) < 8
    monkeypatch.setattr(opening, "find_spec", lambda name: None)
    with pytest.raises(UnreadableImageError, match="heic extra") as error_info:
        read_pixels("a.heic")
    assert not error_info.value.is_permanent


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "GIF", "WEBP", "BMP", "AVIF"])
@pytest.mark.parametrize("max_side", [None, 16])
def test_truncated_file_is_permanently_unreadable(tmp_path, read_pixels, photo, format, max_side):
    photo.save(content := BytesIO(), format, speed=10)
    (tmp_path / "a.jpg").write_bytes(content.getvalue()[: content.tell() // 2])
    with pytest.raises(UnreadableImageError, match="damaged") as error_info:
        read_pixels("a.jpg", max_side)
    assert error_info.value.is_permanent


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
        (b"II*\0" + b"\xff" * 40, "damaged"),
    ],
)
def test_non_image_file_is_rejected_with_reason(tmp_path, read_pixels, content, reason):
    (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(UnreadableImageError, match=reason):
        read_pixels("a.jpg")


def test_missing_file_is_temporarily_unreadable(tmp_path, photo):
    photo.save(tmp_path / "a.png")
    reader = ImageReader(scan_directory(tmp_path))
    (tmp_path / "a.png").unlink()
    with pytest.raises(UnreadableImageError, match="missing") as error_info:
        reader.read_image(0)
    assert not error_info.value.is_permanent


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(("side", "depth"), [(18_000, 8), (100_000, 8), (17_000, 16)])
def test_oversized_png_is_rejected_by_header(tmp_path, read_pixels, side, depth):
    Image.new("RGB", (1, 1)).save(content := BytesIO(), "PNG")
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, depth, 2, 0, 0, 0)
    header += struct.pack(">I", zlib.crc32(header))
    (tmp_path / "a.png").write_bytes(content.getvalue()[:12] + header + content.getvalue()[33:])
    with pytest.raises(UnreadableImageError, match="limit is 300 megapixels"):
        read_pixels("a.png")


def test_oversized_tiff_is_rejected_by_header(tmp_path, read_pixels):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((4, 4), np.float64))
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength"):
            tiff.pages.first.tags[tag].overwrite(15_000)
    with pytest.raises(UnreadableImageError, match="too large"):
        read_pixels("a.tif")


def test_200_megapixel_jpeg_is_decoded(tmp_path, read_pixels):
    Image.new("L", (16_320, 12_240), 90).save(tmp_path / "a.jpg")
    assert compute_mean_error(read_pixels("a.jpg", 400), np.full((300, 400), 90)) < 1


def test_every_format_sample_is_decoded(tmp_path, data_directory):
    with zipfile.ZipFile(data_directory / "formats.zip") as archive:
        archive.extractall(tmp_path)
    reader = ImageReader(scan_directory(tmp_path))
    files = [file for file in tmp_path.rglob("*.*") if file.suffix not in (".txt", ".README")]
    assert len(reader.listing.paths) == len(files)
    images = {path: reader.read_image(row, 64) for row, path in enumerate(reader.listing.paths)}
    assert all(all(compute_fingerprint(reader, row)) for row in range(len(files)))
    landscapes = [image for path, image in images.items() if "Landscape_" in path]
    assert all(compute_mean_error(image, landscapes[1]) < 3 for image in landscapes)
    assert compute_mean_error(landscapes[1], ImageOps.mirror(landscapes[1])) > 10
