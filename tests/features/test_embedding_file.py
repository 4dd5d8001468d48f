import os
import unicodedata

import numpy as np
import pytest
from PIL import Image

from llr_labeler.errors import LabelerError
from llr_labeler.features import embedding_file

PATHS = ["0.png", "1.png", "2.png"]
FEATURE_VALUES = np.array([[1e6, 1e-7], [3, 4], [5, 6]], np.float32)


@pytest.fixture
def npz_file(tmp_path, write_images, monkeypatch):
    write_images(3)
    monkeypatch.setattr(embedding_file, "MAX_CHUNK_BYTES", 16)
    return tmp_path / "embeddings.npz"


@pytest.mark.parametrize("save_arrays", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    "features",
    [
        FEATURE_VALUES,
        FEATURE_VALUES.astype(">f8"),
        np.asfortranarray(FEATURE_VALUES),
        FEATURE_VALUES.astype(int),
        FEATURE_VALUES > 3,
    ],
)
def test_rows_are_matched_by_path(npz_file, open_table, save_arrays, features):
    save_arrays(npz_file, paths=["2.png", "0.png", "1.png"], features=features)
    table = open_table(npz_file)

    def assert_all_or_none_ready(stage, processed_count, total):
        assert table.ready_mask.all() == table.ready_mask.any()

    table.extract_missing(assert_all_or_none_ready)
    assert (table.matrix == features[[1, 2, 0]]).all()
    assert table.compare_images([0, 0], [0, 1]).tolist() == [True, False]
    assert open_table(str(npz_file)).is_complete


def test_paths_are_normalised(npz_file, image_directory, open_table):
    (image_directory / "sub").mkdir()
    Image.new("L", (8, 8)).save(image_directory / "sub" / "é.png")
    decomposed_path = unicodedata.normalize("NFD", "sub\\é.png")
    paths = [
        "./0.png",
        str(image_directory.resolve() / "1.png"),
        "2.png",
        decomposed_path,
        "unlisted.png",
    ]
    for encoded_paths in (paths, [os.fsencode(path) for path in paths]):
        np.savez(npz_file, paths=encoded_paths, features=np.eye(5))
        assert (open_table(npz_file, extract=True).matrix == np.eye(5)[:4]).all()


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_absolute_paths_resolve_through_symlink(tmp_path, npz_file, image_directory, open_table):
    (tmp_path / "link").symlink_to(image_directory)
    np.savez(
        npz_file, paths=[str(tmp_path / "link" / path) for path in PATHS], features=FEATURE_VALUES
    )
    assert (open_table(npz_file, extract=True).matrix == FEATURE_VALUES).all()


def test_absent_and_non_finite_rows_are_unreadable(npz_file, open_table):
    np.savez(npz_file, paths=PATHS[:2], features=[[1, 2], [np.nan, 0]])
    for table in (open_table(npz_file, extract=True), open_table(npz_file)):
        assert table.is_complete and table.ready_mask.tolist() == [True, False, False]
        assert "not finite" in table.unreadable[1]
        assert table.unreadable[2] == "It is not in embeddings.npz."


def test_modified_file_invalidates_cache(npz_file, open_table):
    for mtime_offset, features in enumerate((FEATURE_VALUES, -FEATURE_VALUES)):
        np.savez(npz_file, paths=PATHS, features=features)
        os.utime(npz_file, (1000 + mtime_offset,) * 2)
        assert (open_table(npz_file, extract=True).matrix == features).all()


@pytest.mark.parametrize(
    ("arrays", "expected_message"),
    [
        ({"paths": PATHS}, "no array called `features`"),
        ({"paths": np.array(PATHS, object), "features": FEATURE_VALUES}, "pickled"),
        ({"paths": [1, 2, 3], "features": FEATURE_VALUES}, "array of strings"),
        ({"paths": PATHS, "features": [1, 2, 3]}, "table of numbers"),
        ({"paths": PATHS, "features": np.zeros((3, 0))}, "table of numbers"),
        ({"paths": PATHS, "features": FEATURE_VALUES[:2]}, "3 paths but 2"),
        ({"paths": PATHS, "features": np.zeros((3, 70_000), np.uint8)}, "limit"),
        ({"paths": ["a", "b", "c"], "features": FEATURE_VALUES}, "should look like 0.png"),
        (
            {"paths": ["1.png", "./1.png", "2.png"], "features": FEATURE_VALUES},
            "1.png more than once",
        ),
    ],
)
def test_invalid_arrays_raise_labeler_error(npz_file, open_table, arrays, expected_message):
    np.savez(npz_file, **arrays)
    with pytest.raises(LabelerError, match=expected_message):
        open_table(npz_file)


def test_missing_or_corrupt_file_raises_labeler_error(npz_file, open_table):
    with pytest.raises(LabelerError, match="cannot be read"):
        open_table(npz_file)
    np.savez(npz_file, paths=PATHS, features=FEATURE_VALUES)
    npz_file.write_bytes(npz_file.read_bytes()[:-40])
    with pytest.raises(LabelerError, match="damaged"):
        open_table(npz_file)
