"""A cached row is reused if, and only if, a stat hash or content hash identifies its file."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from llr_labeler.dataset import ImageReader, compute_fingerprint, scan_directory
from llr_labeler.errors import Cancelled
from llr_labeler.features import FeatureTable
from llr_labeler.features import table as table_module
from llr_labeler.locations import get_cache_directory


def set_equal_mtimes(directory):
    for file in directory.iterdir():
        os.utime(file, (1000, 1000))


def rotate_file_numbers(directory, file_count):
    """Rename each i.bmp to (i - 1).bmp, and 0.bmp to the last number."""
    (directory / "0.bmp").rename(directory / f"{file_count}.bmp")
    for index in range(file_count):
        (directory / f"{index + 1}.bmp").rename(directory / f"{index}.bmp")


def test_only_new_content_is_decoded(
    image_directory, write_images, open_table, assert_extracts, decoded_files
):
    images = write_images(6, suffix="bmp")
    open_table(extract=True).close()
    (image_directory / "0.bmp").rename(image_directory / "9.bmp")
    (image_directory / "1.bmp").unlink()
    Image.fromarray(~images[3]).save(image_directory / "3.bmp")
    Image.fromarray(images[3]).save(image_directory / "7.bmp")
    decoded_files.clear()
    table = open_table()
    assert table.ready_mask.tolist() == [True, False, True, True, False, False]
    assert_extracts(table, [images[2], ~images[3], images[4], images[5], images[3], images[0]])
    assert [Path(file).name for file in decoded_files] == ["3.bmp"]
    assert len(list((get_cache_directory() / "features").iterdir())) == 1


@pytest.mark.parametrize("renamed_count", [1, 9])
def test_imported_rows_retain_fingerprints(
    image_directory, write_images, open_table, renamed_count
):
    write_images(10)
    open_table(extract=True).close()
    for index in range(renamed_count):
        (image_directory / f"{index}.png").rename(image_directory / f"x{index}.png")
    reader = ImageReader(scan_directory(image_directory))
    expected = [compute_fingerprint(reader, row) for row in range(10)]
    assert open_table(extract=True).get_cached_fingerprints(range(10)) == expected


def test_renumbered_files_with_equal_size_and_mtime_get_correct_rows(
    image_directory, write_images, open_table, assert_extracts, decoded_files
):
    images = write_images(40, suffix="bmp")
    set_equal_mtimes(image_directory)
    open_table(extract=True).close()
    rotate_file_numbers(image_directory, 40)
    assert_extracts(open_table(), np.roll(images, -1, axis=0))
    assert len(decoded_files) == 40


def test_content_hash_import_is_cancellable_and_resumable(
    image_directory, write_images, open_table, assert_extracts, decoded_files, monkeypatch
):
    def cancel_after_first_batch(stage, processed_count, total):
        if processed_count:
            raise Cancelled

    monkeypatch.setattr(table_module, "PROGRESS_INTERVAL_SECONDS", 0)
    images = write_images(60, suffix="bmp")
    open_table(extract=True).close()
    rotate_file_numbers(image_directory, 60)
    table = open_table()
    with pytest.raises(Cancelled):
        table.extract_missing(cancel_after_first_batch)
    assert 0 < table.ready_mask.sum() < 60
    assert_extracts(open_table(), np.roll(images, -1, axis=0))
    assert len(decoded_files) == 60


def test_renamed_directory_is_complete_on_opening(image_directory, write_images, open_table):
    write_images(5)
    expected = np.array(open_table(extract=True).matrix)
    table = open_table(directory=image_directory.rename(image_directory.with_name("renamed")))
    assert table.is_complete and (table.matrix == expected).all()


@pytest.mark.parametrize("copy_function", [shutil.copy2, shutil.copyfile])
def test_copied_directory_is_not_decoded(
    image_directory, write_images, open_table, assert_extracts, decoded_files, copy_function
):
    images = write_images(5)
    set_equal_mtimes(image_directory)
    open_table(extract=True)
    copy_directory = image_directory.with_name("copy")
    shutil.copytree(image_directory, copy_directory, copy_function=copy_function)
    assert_extracts(open_table(directory=copy_directory), images)
    assert len(decoded_files) == 5


def test_equal_stat_hashes_in_another_directory_are_not_trusted(
    image_directory, write_images, open_table, assert_extracts
):
    other_directory = image_directory.with_name("other")
    write_images(5, suffix="bmp")
    images = write_images(5, seed=1, suffix="bmp", directory=other_directory)
    open_table(extract=True)
    listing = replace(scan_directory(image_directory), directory=other_directory.resolve())
    table = FeatureTable(ImageReader(listing), "pixels")
    assert_extracts(table, images)
    table.close()


@pytest.mark.parametrize("is_replacement_valid", [True, False])
def test_file_replaced_between_scan_and_read_is_not_cached(
    image_directory, write_images, open_table, assert_extracts, is_replacement_valid
):
    images = write_images(3)
    table = open_table()
    original_directory = image_directory.rename(image_directory.with_name("original"))
    write_images(3, seed=1)
    set_equal_mtimes(image_directory)
    if not is_replacement_valid:
        (image_directory / "1.png").write_bytes(b"not an image")
    table.extract_missing()
    assert table.is_complete and table.get_cached_fingerprints(range(3)) == [None] * 3
    shutil.rmtree(image_directory)
    original_directory.rename(image_directory)
    assert_extracts(open_table(), images)


def test_rows_survive_temporary_absence_of_most_files(image_directory, write_images, open_table):
    write_images(9, directory=image_directory / "disk")
    write_images(1, seed=1)
    open_table(extract=True).close()
    unmounted_directory = (image_directory / "disk").rename(image_directory.with_name("unmounted"))
    open_table(extract=True).close()
    unmounted_directory.rename(image_directory / "disk")
    assert open_table().is_complete


def test_deep_rows_are_recomputed_when_brightness_scale_changes(
    image_directory, open_table, assert_extracts
):
    Image.new("L", (4, 4), 255).save(image_directory / "a.png")
    tifffile.imwrite(image_directory / "b.tif", np.full((4, 4), 1023, np.uint16))
    open_table(extract=True)
    tifffile.imwrite(image_directory / "c.tif", np.full((4, 4), 511, np.uint16))
    assert open_table(extract=True).ready_mask.all()
    (image_directory / "c.tif").rename(image_directory / "c2.tif")
    assert open_table().ready_mask.tolist() == [True, True, False]
    tifffile.imwrite(image_directory / "d.tif", np.full((4, 4), 4095, np.uint16))
    table, reader = open_table(), ImageReader(scan_directory(image_directory))
    assert_extracts(table, np.array([reader.read_image(row) for row in range(4)]))
    assert table.matrix[1, 0] == pytest.approx(0.25, abs=0.01)
