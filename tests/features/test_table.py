import errno
import os
import shutil

import numpy as np
import pytest
from PIL import Image

from llr_labeler.cache import clear_cache, get_cache_size
from llr_labeler.dataset import ImageReader, compute_fingerprint, scan_directory
from llr_labeler.errors import Cancelled, LabelerError
from llr_labeler.features import table as table_module
from llr_labeler.features.cache import remapped, row_store, validity_bitmap
from llr_labeler.locations import get_cache_directory


@pytest.fixture(autouse=True)
def report_every_batch(monkeypatch):
    monkeypatch.setattr(table_module, "PROGRESS_INTERVAL_SECONDS", 0)


def test_empty_directory_is_complete(open_table):
    table = open_table(extract=True)
    assert table.is_complete and len(table.matrix) == 0
    assert table.get_cached_fingerprints([]) == [] and len(table.compare_images([], [])) == 0


def test_extraction_is_shuffled_cancellable_and_resumable(
    write_images, open_table, assert_extracts
):
    images = write_images(100)
    table = open_table()

    def cancel_at_30(stage, processed_count, total):
        assert (processed_count, total) == (table.ready_mask.sum(), 100)
        if processed_count >= 30:
            raise Cancelled

    with pytest.raises(Cancelled):
        table.extract_missing(cancel_at_30)
    assert not table.is_complete and table.ready_mask[:50].any() and table.ready_mask[50:].any()
    resumed_table = open_table()
    assert (resumed_table.ready_mask == table.ready_mask).all()
    assert_extracts(resumed_table, images)
    assert resumed_table.is_complete and open_table().is_complete


def test_close_cancels_extraction(write_images, open_table):
    write_images(100)
    table = open_table()
    with pytest.raises(Cancelled):
        table.extract_missing(lambda stage, count, total: count and table.close())
    assert 0 < table.ready_mask.sum() < 100


def test_rows_stored_by_another_table_are_not_decoded(
    write_images, open_table, assert_extracts, decoded_files
):
    images = write_images(20)
    table = open_table()
    open_table(extract=True)
    assert_extracts(table, images)
    assert len(decoded_files) == 20


def test_permanent_failure_is_cached_until_file_changes(image_directory, write_images, open_table):
    write_images(3)
    (image_directory / "1.png").write_bytes(b"")
    for table in (open_table(extract=True), open_table()):
        assert table.is_complete and table.unreadable == {1: "The file is empty."}
        assert table.ready_mask.tolist() == [True, False, True]
    Image.new("L", (8, 8)).save(image_directory / "0a.png")
    assert open_table().unreadable == {2: "The file is empty."}
    Image.new("L", (8, 8)).save(image_directory / "1.png")
    assert open_table(extract=True).ready_mask.all()


def test_missing_file_is_transient_failure(
    image_directory, write_images, open_table, assert_extracts
):
    images = write_images(3)
    table = open_table()
    moved_directory = image_directory.rename(image_directory.with_name("moved"))
    table.extract_missing()
    assert table.unreadable == dict.fromkeys(range(3), "The file is missing.")
    moved_directory.rename(image_directory)
    assert not open_table().unreadable
    assert_extracts(table, images)
    assert not table.unreadable


@pytest.mark.parametrize("has_positional_io", [True, False])
def test_cached_fingerprints_require_no_image_read(
    image_directory, write_images, open_table, monkeypatch, has_positional_io
):
    if not has_positional_io:
        monkeypatch.delattr(os, "pread", raising=False)
        monkeypatch.delattr(os, "pwrite", raising=False)
    write_images(2)
    (image_directory / "2.png").touch()
    reader = ImageReader(scan_directory(image_directory))
    expected = [None, compute_fingerprint(reader, 1), compute_fingerprint(reader, 0)]
    table = open_table()
    assert table.get_cached_fingerprints([0, 1, 2]) == [None] * 3
    table.extract_missing()
    shutil.rmtree(image_directory)
    assert table.get_cached_fingerprints(np.array([2, 1, 0])) == expected


@pytest.mark.parametrize("extract", [False, True])
def test_compare_images_detects_copies(image_directory, write_images, open_table, extract):
    images = write_images(2)
    Image.fromarray(images[0]).save(image_directory / "2.bmp")
    (image_directory / "3.png").touch()
    table = open_table(extract=extract)
    for _ in range(2):
        assert table.compare_images([0, 0, 3], [1, 2, 3]).tolist() == [False, True, False]
        shutil.rmtree(image_directory, ignore_errors=True)


def test_row_reader_returns_matrix_rows(write_images, open_table, monkeypatch):
    monkeypatch.setattr(remapped, "MIN_REMAPPED_BYTES", 0)
    write_images(40)
    table, rows = open_table(extract=True), np.array([39, 0])
    row_reader = table.get_row_reader()
    assert row_reader is not table.matrix and (row_reader[rows] == table.matrix[rows]).all()


@pytest.mark.parametrize(
    "file_name",
    ["features", "records", "fingerprints", "file_keys", "unreadable", "validity_bitmap"],
)
@pytest.mark.parametrize("corruption", ["truncate", "randomise", "zero", "delete"])
@pytest.mark.parametrize("is_listing_changed", [False, True])
def test_corrupt_cache_is_rebuilt(
    image_directory,
    write_images,
    open_table,
    assert_extracts,
    monkeypatch,
    file_name,
    corruption,
    is_listing_changed,
):
    monkeypatch.setattr(validity_bitmap, "MIN_STORE_BYTES", 0)
    images = write_images(6)
    (image_directory / "6.png").touch()
    table = open_table(extract=True)
    expected_fingerprints = table.get_cached_fingerprints(range(6))
    table.close()
    del table.matrix  # Windows cannot rewrite a mapped file.
    (file,) = get_cache_directory().glob(f"features/*/{file_name}")
    content = file.read_bytes()
    replacements = {
        "randomise": np.random.default_rng(0).bytes(len(content)),
        "zero": bytes(len(content)),
    }
    file.write_bytes(replacements.get(corruption, content[:21]))
    if corruption == "delete":
        file.unlink()
    if is_listing_changed:
        os.utime(image_directory / "0.png", (1000, 1000))
    table = open_table()
    assert_extracts(table, images)
    assert list(table.unreadable) == [6]
    for row, fingerprint in enumerate(table.get_cached_fingerprints(range(6))):
        assert fingerprint in (None, expected_fingerprints[row])


def test_validity_bitmap_replaces_verification_until_next_write(
    write_images, open_table, assert_extracts, monkeypatch
):
    monkeypatch.setattr(validity_bitmap, "MIN_STORE_BYTES", 0)
    images = write_images(20)
    open_table(extract=True)
    with monkeypatch.context() as patch:
        patch.delattr(row_store.RowStore, "iterate_valid_blocks")
        assert open_table().ready_mask.all()
    with next(get_cache_directory().glob("features/*/features")).open("r+b") as stream:
        stream.write(b"corrupt")
    table = open_table()
    assert np.flatnonzero(~table.ready_mask).tolist() == [0]
    assert_extracts(table, images)


def test_open_table_is_never_evicted(write_images, open_table, assert_extracts, monkeypatch):
    images = write_images(20)
    table = open_table()
    clear_cache()
    monkeypatch.setenv("LLR_LABELER_CACHE_GB", "0")
    color_table = open_table("color")
    assert_extracts(table, images)
    table.close()
    color_table.close()
    del table.matrix, color_table.matrix
    open_table("color").close()
    assert len(list((get_cache_directory() / "features").iterdir())) == 1 and get_cache_size() > 0


def test_layout_1_cache_is_evicted(write_images, open_table):
    obsolete_directory = get_cache_directory() / "features" / "1-2-3"
    (obsolete_directory / "leases").mkdir(parents=True)
    (obsolete_directory / "stamps").write_bytes(bytes(16))
    write_images(1)
    assert not open_table().ready_mask.any() and not obsolete_directory.exists()


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot delete a mapped file")
def test_deleting_cache_in_use_raises_and_sets_no_rows(write_images, open_table):
    write_images(5)
    table = open_table()
    shutil.rmtree(get_cache_directory())
    open_table()
    with pytest.raises(LabelerError, match="deleted while in use"):
        table.extract_missing()
    assert not table.ready_mask.any()


def test_full_disk_raises_labeler_error(write_images, open_table, monkeypatch):
    def raise_disk_full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_images(5)
    table = open_table()
    monkeypatch.setattr(row_store, "_write_at_offset", raise_disk_full)
    with pytest.raises(LabelerError, match="No space left"):
        table.extract_missing()
    assert not table.ready_mask.any()
