import os
from io import BytesIO

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageDraw, ImageEnhance, ImageOps, PngImagePlugin
from sklearn.datasets import load_digits, load_sample_image

from llr_labeler.dataset import (
    MAX_PERCEPTUAL_HASH_SIZE,
    Brightness,
    ImageReader,
    UnreadableImageError,
    compare_perceptual_hashes,
    compute_fingerprint,
    decode_image,
    fingerprint,
    hash_file,
    is_same_image,
    read_with_fingerprint,
    scan_directory,
    stack_perceptual_hashes,
    trim_perceptual_hash,
)
from llr_labeler.domain.files import Fingerprint

NO_BRIGHTNESS = Brightness([])


@pytest.fixture(scope="module")
def large_photo():
    return Image.fromarray(load_sample_image("china.jpg"))


@pytest.fixture
def hash_content(tmp_path):
    def hash_content(content, size=(32, 32)):
        (tmp_path / "image").write_bytes(content)
        return read_with_fingerprint(tmp_path / "image", NO_BRIGHTNESS, size).fingerprint

    return hash_content


def encode_image(image, format="PNG", **options):
    image.save(stream := BytesIO(), format, compress_level=1, **options)
    return stream.getvalue()


def encode_tiff(values, **options):
    tifffile.imwrite(stream := BytesIO(), values, **options)
    return stream.getvalue()


def create_exif(tag, value):
    exif = Image.Exif()
    exif[tag] = value
    return exif


def draw_part(side, scratch_width=0):
    image = Image.new("L", (side, side), 30)
    draw = ImageDraw.Draw(image)
    draw.ellipse([side * 0.15] * 2 + [side * 0.85] * 2, fill=190)
    if scratch_width:
        draw.line([side * fraction for fraction in (0.4, 0.43, 0.6, 0.55)], 40, scratch_width)
    return image


def draw_spot(image, colour):
    image = image.convert("RGB")
    ImageDraw.Draw(image).circle((image.width * 0.6, image.height * 0.6), 12, colour)
    return image


def brighten_image(image, factor):
    return ImageEnhance.Brightness(image).enhance(factor)


PRESERVING_EDITS = {
    "png": encode_image,
    "jpeg_50": lambda image: encode_image(image, "JPEG", quality=50),
    "webp": lambda image: encode_image(image, "WEBP", method=0),
    "rgb": lambda image: encode_image(image.convert("RGBA"), "TIFF"),
    "half": lambda image: encode_image(image.reduce(2), "JPEG"),
    "thumbnail": lambda image: encode_image(ImageOps.contain(image, (100, 100))),
    "stretched": lambda image: encode_image(image.resize((224, 224))),
    "enlarged": lambda image: encode_image(ImageOps.scale(image, 1.7), "JPEG"),
    "brighter": lambda image: encode_image(brighten_image(image, 1.1)),
    "darker": lambda image: encode_image(brighten_image(image, 0.8), "JPEG"),
    "offset": lambda image: encode_image(image.point(lambda level: level + 15)),
    "gamma": lambda image: encode_image(image.point(lambda level: 255 * (level / 255) ** 0.9)),
}


@pytest.mark.parametrize("edit", PRESERVING_EDITS)
def test_reencoding_preserves_identity(hash_content, large_photo, edit):
    for image in (large_photo, large_photo.convert("L"), draw_part(256)):
        assert is_same_image(
            hash_content(encode_image(image)), hash_content(PRESERVING_EDITS[edit](image))
        )


# The 13 x 13 grid of a thumbnail does not resolve a spot of this size on a textured background.
@pytest.mark.parametrize("edit", [name for name in PRESERVING_EDITS if name != "thumbnail"])
def test_reencoding_does_not_hide_local_difference(hash_content, large_photo, edit):
    for original, changed in (
        (draw_part(256), draw_part(256, 2)),
        (large_photo, draw_spot(large_photo, "white")),
        (draw_spot(draw_part(256), (200, 60, 60)), draw_spot(draw_part(256), (40, 150, 40))),
    ):
        assert not is_same_image(
            hash_content(encode_image(original)), hash_content(PRESERVING_EDITS[edit](changed))
        )


@pytest.mark.parametrize("orientation", range(2, 9))
def test_applying_exif_orientation_preserves_identity(hash_content, large_photo, orientation):
    content = encode_image(
        large_photo, "JPEG", exif=create_exif(ExifTags.Base.Orientation, orientation)
    )
    upright_image = ImageOps.exif_transpose(Image.open(BytesIO(content)))
    assert is_same_image(hash_content(content), hash_content(encode_image(upright_image, "JPEG")))


@pytest.mark.parametrize(("format", "side"), [("JPEG", 256), ("JPEG", 1024), ("PNG", 2048)])
def test_one_pixel_scratch_is_detected(hash_content, format, side):
    intact, scratched = (
        hash_content(encode_image(draw_part(side, width), format, quality=90)) for width in (0, 1)
    )
    assert not is_same_image(intact, scratched)


def test_one_changed_pixel_distinguishes_lossless_files(hash_content, large_photo):
    changed = large_photo.copy()
    red, green, blue = changed.getpixel((5, 400))
    changed.putpixel((5, 400), (red, green, blue ^ 1))
    assert not is_same_image(
        hash_content(encode_image(large_photo)), hash_content(encode_image(changed, "BMP"))
    )


def test_16_bit_difference_below_display_precision_is_detected(hash_content):
    values = np.arange(0, 64_000, 40, np.uint16).reshape(40, 40)
    original = hash_content(encode_tiff(values))
    assert is_same_image(original, hash_content(encode_tiff(values, compression="zlib")))
    values[3, 3] += 20
    assert not is_same_image(original, hash_content(encode_tiff(values)))


def test_distinct_images_match_only_themselves(hash_content, photo):
    images = [photo, ImageOps.mirror(photo), ImageOps.invert(photo), photo.crop((4, 0, 160, 104))]
    images += [Image.new("RGB", (9, 9), colour) for colour in ("black", "#141414", "white", "red")]
    images += [draw_spot(Image.new("L", (99, 99), 30), (level,) * 3) for level in (100, 130)]
    images += map(Image.fromarray, (load_digits().images[:300] * 15).astype(np.uint8))
    hashes = stack_perceptual_hashes(
        [hash_content(encode_image(image)).perceptual_hash for image in images]
    )
    first, second = np.indices((len(images),) * 2).reshape(2, -1)
    assert (compare_perceptual_hashes(hashes, first, second) == (first == second)).all()


@pytest.mark.parametrize("format", ["TIFF", "GIF", "PNG", "WEBP", "MPO"])
def test_later_frames_distinguish_files(hash_content, photo, format):
    first, second = (
        hash_content(encode_image(photo, format, save_all=True, append_images=[frame]))
        for frame in (ImageOps.mirror(photo), ImageOps.flip(photo))
    )
    assert not is_same_image(first, second)
    assert not is_same_image(first, hash_content(encode_image(photo, format)))
    assert is_same_image(first, Fingerprint(perceptual_hash=first.perceptual_hash))


@pytest.mark.parametrize("options", [{}, {"truncate": True}, {"imagej": True, "truncate": True}])
@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_later_planes_distinguish_tiff_stacks(hash_content, options, dtype):
    values = np.random.default_rng(0).integers(0, 256, (5, 20, 20)).astype(dtype)
    original = hash_content(encode_tiff(values, **options))
    values[-1] = 0
    assert not is_same_image(original, hash_content(encode_tiff(values, **options)))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_data_hash_excludes_metadata(hash_content, photo, format):
    text = PngImagePlugin.PngInfo()
    text.add_text("Author", "Ana")
    exif = create_exif(ExifTags.Base.DateTime, "2024:03:02 23:10:00")
    original = hash_content(encode_image(photo, format))
    tagged = hash_content(encode_image(photo, format, exif=exif, comment="x", pnginfo=text))
    assert original.content_hash != tagged.content_hash
    assert original.data_hash == tagged.data_hash
    assert original.data_hash != hash_content(encode_image(ImageOps.flip(photo), format)).data_hash


def test_data_hash_includes_palette_and_transparency(hash_content, photo):
    image = photo.quantize()
    contents = [
        encode_image(image),
        encode_image(image, transparency=0),
        encode_image(image, "TIFF"),
    ]
    image.putpalette(image.getpalette()[::-1])
    contents += [encode_image(image), encode_image(image, "TIFF")]
    assert len({hash_content(content).data_hash for content in contents}) == len(contents)


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_perceptual_hash_is_independent_of_decoded_size(hash_content, large_photo, format):
    content = encode_image(large_photo, format)
    hashes = stack_perceptual_hashes(
        [hash_content(content, (side, side)).perceptual_hash for side in (8, 96, 224)]
    )
    assert np.ptp(hashes[:, 12:], axis=0).max() <= 1


@pytest.mark.parametrize("max_buffered_bytes", [0, 1 << 20])
def test_single_read_equals_separate_calls(tmp_path, large_photo, monkeypatch, max_buffered_bytes):
    large_photo.save(file := tmp_path / "a.png", compress_level=1)
    expected = compute_fingerprint(ImageReader(scan_directory(tmp_path)), 0)
    monkeypatch.setattr(fingerprint, "MAX_BUFFERED_BYTES", max_buffered_bytes)
    result = read_with_fingerprint(file, NO_BRIGHTNESS, (20, 30))
    assert result.image == decode_image(file, NO_BRIGHTNESS, size=(20, 30))
    assert result.fingerprint == expected
    assert expected.content_hash == hash_file(file)
    assert result.stat_result.st_size == file.stat().st_size


def test_stored_layout_is_stable(hash_content, large_photo):
    red_hash = hash_content(
        encode_image(Image.new("RGB", (5, 7), "red"), "JPEG", quality=100)
    ).perceptual_hash
    assert list(red_hash) == [
        2,
        0,
        1,
        254,
        5,
        0,
        7,
        0,
        0,
        0,
        0,
        0,
        *[76] * 185,
        *[85] * 36,
        *[255] * 36,
    ]
    assert trim_perceptual_hash(red_hash + bytes(50)) == red_hash
    assert len(hash_content(encode_image(draw_part(28))).perceptual_hash) == 197
    assert len(hash_content(encode_image(large_photo)).perceptual_hash) == MAX_PERCEPTUAL_HASH_SIZE


@pytest.mark.parametrize("perceptual_hash", [b"", bytes(197), b"\1\2", b"\x09" * 197, b"\1" * 101])
def test_unknown_or_invalid_hash_matches_nothing(perceptual_hash):
    value = Fingerprint(perceptual_hash=perceptual_hash)
    assert not is_same_image(value, value)


def test_unreadable_file_has_partial_fingerprint(tmp_path):
    (tmp_path / "a.png").write_bytes(b"")
    reader = ImageReader(scan_directory(tmp_path))
    empty_hash = bytes.fromhex("99aa06d3014798d86001c324468d497f")
    assert compute_fingerprint(reader, 0) == (empty_hash, empty_hash, b"")
    (tmp_path / "a.png").unlink()
    assert compute_fingerprint(reader, 0) == Fingerprint()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="requires os.mkfifo")
def test_fifo_is_rejected_without_blocking(tmp_path):
    (file := tmp_path / "a.png").write_bytes(b"x")
    reader = ImageReader(scan_directory(tmp_path))
    file.unlink()
    os.mkfifo(file)
    assert compute_fingerprint(reader, 0) == Fingerprint()
    assert reader.brightness.measure() == {}
    with pytest.raises(OSError, match="Not a regular file"):
        hash_file(file)
    with pytest.raises(UnreadableImageError, match="Not a regular file"):
        reader.read_image(0)
    with pytest.raises(UnreadableImageError, match="Not a regular file") as error_info:
        read_with_fingerprint(file, NO_BRIGHTNESS, (8, 8))
    assert not error_info.value.is_permanent
