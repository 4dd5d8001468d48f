import os
import sys
import unicodedata

import numpy as np
import pytest

from llr_labeler.dataset import (
    PathList,
    RowIndex,
    compute_path_keys,
    find_modified_rows,
    scan_directory,
    scanner,
    stat_hash,
)
from llr_labeler.domain.files import compute_path_key
from llr_labeler.errors import Cancelled, LabelerError
from llr_labeler.locations import EXPORT_MARKER

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's file names or links")


def write_files(directory, *paths):
    for path in paths:
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_bytes(b"x" * len(path))


@pytest.mark.parametrize("chunk_size", [4096, 2])
def test_paths_are_in_natural_order_with_parallel_metadata(tmp_path, monkeypatch, chunk_size):
    monkeypatch.setattr(scanner, "_CHUNK_SIZE", chunk_size)
    paths = ["a/1.png", "B/1.png", "c2/1.png", "c10/1.png", "img.png", "img02.png", "img2.png"]
    paths += ["IMG3.JPG", "img10.png", f"img{'9' * 40}.png", "猫.heic"]
    write_files(tmp_path, *reversed(paths))
    listing = scan_directory(tmp_path)
    assert listing.paths == paths
    assert listing.sizes.tolist() == [len(path) for path in paths]
    assert listing.mtimes.tolist() == [(tmp_path / path).stat().st_mtime_ns for path in paths]
    assert listing.path_keys.tolist() == [compute_path_key(path) for path in paths]


def test_hidden_system_and_export_entries_are_excluded(tmp_path):
    write_files(
        tmp_path, "a.png", "directory.png/b.png", "._a.png", "__MACOSX/a.png", ".hidden/a.png"
    )
    write_files(
        tmp_path, "notes.txt", "page.pdf", "labels.llr", "out/cat/a.png", f"out/{EXPORT_MARKER}"
    )
    assert scan_directory(tmp_path).paths == ["a.png", "directory.png/b.png"]
    assert scan_directory(tmp_path / "out").paths == ["cat/a.png"]


@linux_only
def test_links_are_followed_once_without_cycles(tmp_path):
    root = tmp_path / "root"
    write_files(tmp_path, "root/real/a.png", "elsewhere/b.png", "sibling.png")
    links = {"real/up": root, "alias": root / "real", "parent": tmp_path, "self": root / "self"}
    links |= {"out": tmp_path / "elsewhere", "out/back": root, "out/again": tmp_path / "elsewhere"}
    links |= {"file.png": root / "real/a.png", "broken.png": root / "nothing"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe.png")
    assert scan_directory(root).paths == ["broken.png", "file.png", "out/b.png", "real/a.png"]


@linux_only
def test_unusual_file_names_are_preserved(tmp_path):
    composed, decomposed = (unicodedata.normalize(form, "é.png") for form in ("NFC", "NFD"))
    names = {composed, decomposed, os.fsdecode(b"caf\xe9.png"), "back\\slash.png", "a\nb.png"}
    write_files(tmp_path, *names)
    listing = scan_directory(tmp_path)
    assert set(listing.paths) == names
    assert len(set(listing.path_keys.tolist())) == len(names)
    assert (
        listing.path_keys[listing.paths.index(composed)]
        == compute_path_key(composed)
        == compute_path_key(decomposed)
    )


def test_empty_missing_and_oversized_directories(tmp_path, monkeypatch):
    assert scan_directory(tmp_path).paths == scan_directory(tmp_path).sample_rows(3) == []
    with pytest.raises(LabelerError, match="does not exist"):
        scan_directory(tmp_path / "nothing")
    write_files(tmp_path, "a.png", "b.png", "c.png")
    with pytest.raises(LabelerError, match="not a folder"):
        scan_directory(tmp_path / "a.png")
    monkeypatch.setattr(scanner, "MAX_IMAGE_COUNT", 2)
    with pytest.raises(LabelerError, match="more than 2 images"):
        scan_directory(tmp_path)


def test_scan_is_cancellable(tmp_path, monkeypatch):
    monkeypatch.setattr(scanner, "_CHUNK_SIZE", 2)
    write_files(tmp_path, "a.png", "b.png", "c.png")

    def cancel_scan(stage, done, total):
        if done == 2:
            raise Cancelled

    with pytest.raises(Cancelled):
        scan_directory(tmp_path, cancel_scan)


def test_sample_persists_when_a_file_is_added(tmp_path):
    write_files(tmp_path, *(f"{index}.png" for index in range(1, 60)))
    before = scan_directory(tmp_path)
    write_files(tmp_path, "0.png")
    after = scan_directory(tmp_path)
    assert np.isin(
        before.path_keys[before.sample_rows(10)], after.path_keys[after.sample_rows(11)]
    ).all()


@linux_only
def test_row_index_distinguishes_coexisting_normal_forms(tmp_path):
    composed, decomposed = (unicodedata.normalize(form, "é.png") for form in ("NFC", "NFD"))
    write_files(tmp_path, composed, decomposed, f"only/{decomposed}")
    index = RowIndex(scan_directory(tmp_path))
    queries = [decomposed, composed, f"only/{composed}"]
    assert index.get_paths(index.get_rows(queries)) == [decomposed, composed, f"only/{decomposed}"]
    assert [index.find_row(path) for path in queries] == index.find_rows(queries).tolist()
    signed_keys = index.listing.path_keys.view(np.int64)
    assert index.find_rows_by_key(signed_keys).tolist() == [0, 1, 2]
    with pytest.raises(LabelerError, match="is not an image"):
        index.get_rows(["absent.png"])


@pytest.mark.parametrize("paths", [[], ["", "e\u0301", "\u0301x", "\udce9"], ["a\0b", "c"]])
def test_batched_path_keys_equal_scalar_keys(paths):
    assert compute_path_keys(paths).tolist() == list(map(compute_path_key, paths))


def test_path_list_behaves_like_a_list():
    expected = [f"猫{index % 7 * 'x'}/{index}\udce9.png" for index in range(9000)]
    paths = PathList.from_paths(expected)
    assert list(paths) == expected and list(PathList.from_paths([])) == []
    for index in (0, -1, np.int64(5), slice(3, 80), slice(None, None, -3), slice(9, 2)):
        assert paths[index] == expected[index]
    for rows in (np.random.default_rng(0).integers(-9000, 9000, 5000), np.arange(100, 4500)):
        assert paths.get_paths(rows) == [expected[row] for row in rows]
    assert expected[0] in paths and expected[77] in paths and expected[77][1:] not in paths
    for index in (9000, -9001):
        with pytest.raises(IndexError):
            paths[index]


def test_stat_hash_detects_swap_of_files_with_equal_size_and_mtime(tmp_path, monkeypatch):
    for module in (scanner, stat_hash):
        monkeypatch.setattr(module, "get_ctime", lambda stat_result: 0)
    write_files(tmp_path, "a.png", "b.png", "unchanged.png", "deleted.png")
    for file in tmp_path.glob("*.png"):
        os.utime(file, (1000, 1000))
    before = scan_directory(tmp_path)
    assert not len(find_modified_rows(before, np.arange(4)))
    for source, target in (("a", "c"), ("b", "a"), ("c", "b")):
        (tmp_path / f"{source}.png").rename(tmp_path / f"{target}.png")
    (tmp_path / "deleted.png").unlink()
    assert find_modified_rows(before, np.arange(4)).tolist() == [0, 1]
    after = scan_directory(tmp_path)
    assert np.isin(after.stat_hashes, before.stat_hashes).tolist() == [False, False, True]


def test_negative_mtime_has_equal_scalar_and_array_stat_hash(tmp_path):
    write_files(tmp_path, "a.png")
    os.utime(tmp_path / "a.png", (-1000, -1000))
    assert not len(find_modified_rows(scan_directory(tmp_path), [0]))
