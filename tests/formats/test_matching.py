import pytest

from llr_labeler.dataset.scanner import IMAGE_EXTENSIONS
from llr_labeler.formats.names import has_image_suffix

PATHS = ["1.jpg", "cats/1.jpg", "cats/2.jpg", "dogs/2.jpg", "dogs/old/Café 3.JPG", "4.jpg"]


def format_table(*names):
    return "path,label\n" + "".join(f"{name},x\n" for name in names)


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("1.jpg", "1.jpg"),
        (".\\cats\\1.jpg", "cats/1.jpg"),
        ("{directory}/cats/1.jpg", "cats/1.jpg"),
        ("C:\\Users\\Ann\\pictures\\cats\\1.jpg", "cats/1.jpg"),
        ("\\\\server\\share\\CATS\\2.JPG", "cats/2.jpg"),
        ("photos/dogs/2.jpg", "dogs/2.jpg"),
        ("cafe\u0301 3.jpg", "dogs/old/Café 3.JPG"),
        ("old/Café\xa03.JPG", "dogs/old/Café 3.JPG"),
        ("file:///D:/x/dogs/old/Caf%C3%A9%203.JPG", "dogs/old/Café 3.JPG"),
        ("https://example.org/set/cats/2.jpg?signature=1", "cats/2.jpg"),
    ],
)
def test_name_variant_resolves_to_path(import_text, tmp_path, name, path):
    result = import_text(format_table(name.format(directory=tmp_path / "photos")), PATHS)
    assert result.labels == {path: "x"}


@pytest.mark.parametrize("name", ["5.jpg", "dogs/1.jpg", "{directory}/birds/1.jpg", "birds/2.jpg"])
def test_equal_base_name_in_other_directory_is_unmatched(import_text, tmp_path, name):
    name = name.format(directory=tmp_path / "photos")
    result = import_text(format_table(name), PATHS)
    assert (result.labels, result.unmatched) == ({}, [name])


@pytest.mark.parametrize(
    ("local_name", "external_name"),
    [("1.jpg", "test/4.jpg"), ("photos/1.jpg", "test/4.jpg"), ("/d/photos/1.jpg", "/d/test/4.jpg")],
)
def test_names_in_sibling_directory_are_unmatched(import_text, local_name, external_name):
    result = import_text(format_table(external_name, local_name), PATHS)
    assert (result.labels, result.unmatched) == ({"1.jpg": "x"}, [external_name])


def test_names_with_different_anchors_match(import_text, tmp_path):
    result = import_text(
        format_table(tmp_path / "photos/1.jpg", "Z:\\x\\cats\\2.jpg", "dogs/2.jpg"), PATHS
    )
    assert set(result.labels) == {"1.jpg", "cats/2.jpg", "dogs/2.jpg"}


def test_base_name_matching_several_images_is_ambiguous(import_text):
    result = import_text(format_table("2.jpg"), PATHS)
    assert (result.labels, result.ambiguous) == ({}, ["2.jpg"])


def test_image_with_conflicting_labels_is_ambiguous(import_text):
    result = import_text("1.jpg,a\n./1.jpg,b\n1.jpg,a\n4.jpg,e\u0301\n4.jpg, é\n", PATHS)
    assert (result.labels, result.ambiguous) == ({"4.jpg": "é"}, ["1.jpg"])


def test_image_suffix_pattern_covers_scanned_extensions():
    assert [suffix for suffix in IMAGE_EXTENSIONS if not has_image_suffix("a" + suffix)] == []
