import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from llr_labeler.cache import (
    CacheLease,
    clear_cache,
    get_cache_limit,
    get_cache_size,
    trim_feature_cache,
)
from llr_labeler.dataset import ImageReader, ThumbnailCache, scan_directory
from llr_labeler.errors import LabelerError
from llr_labeler.locations import get_cache_directory


def create_thumbnail_cache(directory):
    return ThumbnailCache(ImageReader(scan_directory(directory)))


def list_thumbnail_files():
    return list(get_cache_directory().rglob("*.jpg"))


def create_cache_entry(name, size, access_time=None):
    lease = CacheLease(get_cache_directory() / "features" / name)
    (lease.directory / "content").write_bytes(bytes(size))
    if access_time:
        lease.release()
        os.utime(lease.directory / "leases", (access_time, access_time))
    return lease


def test_thumbnails_are_cached_only_for_large_files(tmp_path, photo):
    photo.resize((640, 416)).save(tmp_path / "large.bmp")
    photo.save(tmp_path / "small.jpg")
    thumbnails = create_thumbnail_cache(tmp_path)
    assert thumbnails.get_thumbnail(1, 80).size == (80, 52)
    assert not list_thumbnail_files()
    with ThreadPoolExecutor(4) as pool:
        first, *_ = pool.map(thumbnails.get_thumbnail, [0] * 4, [80] * 4)
    (tmp_path / "large.bmp").unlink()
    cached = thumbnails.get_thumbnail(0, 80)
    assert first.size == cached.size == (80, 52)
    assert np.abs(np.asarray(cached, int) - photo.resize((80, 52))).mean() < 4


def test_stale_and_corrupt_thumbnails_are_regenerated(tmp_path, photo):
    photo = photo.resize((320, 208))
    photo.save(tmp_path / "a.bmp")
    expected = np.asarray(create_thumbnail_cache(tmp_path).get_thumbnail(0, 128))
    list_thumbnail_files()[0].write_bytes(list_thumbnail_files()[0].read_bytes()[:2000])
    assert (np.asarray(create_thumbnail_cache(tmp_path).get_thumbnail(0, 128)) == expected).all()
    ImageOps.invert(photo).save(tmp_path / "a.bmp")
    os.utime(tmp_path / "a.bmp", (1000, 1000))
    assert np.mean(create_thumbnail_cache(tmp_path).get_thumbnail(0, 128)) == pytest.approx(
        255 - expected.mean(), abs=1
    )


def test_thumbnail_is_invalidated_by_brightness_range(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.full((200, 200), 1023, np.uint16))
    assert np.max(create_thumbnail_cache(tmp_path).get_thumbnail(0, 64)) == 255
    tifffile.imwrite(tmp_path / "b.tif", np.full((200, 200), 4095, np.uint16))
    assert np.max(create_thumbnail_cache(tmp_path).get_thumbnail(0, 64)) == 64


def test_thumbnail_cache_respects_its_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("LLR_LABELER_CACHE_GB", "0.001")
    for index, noise in enumerate(np.random.default_rng(0).integers(0, 256, (20, 160, 160, 3))):
        Image.fromarray(noise.astype(np.uint8)).save(tmp_path / f"{index}.bmp")
    thumbnails = create_thumbnail_cache(tmp_path)
    for row in range(20):
        thumbnails.get_thumbnail(row, 128)
    assert 50_000 < get_cache_size() <= 100_000


def test_eviction_is_lru_and_skips_leased_entries(monkeypatch):
    monkeypatch.setenv("LLR_LABELER_CACHE_GB", "0.00001")
    in_use, old, recent = (
        create_cache_entry("a", 4000),
        create_cache_entry("b", 4000, 2000),
        create_cache_entry("c", 4000, 3000),
    )
    os.utime(in_use.directory / "leases", (1000, 1000))
    trim_feature_cache()
    assert [lease.directory.exists() for lease in (in_use, old, recent)] == [True, False, True]
    (get_cache_directory() / "loose").write_bytes(bytes(10))
    assert get_cache_size() == 8010
    clear_cache()
    assert get_cache_size() == 4000
    in_use.release()
    clear_cache()
    assert get_cache_size() == 0


@pytest.mark.parametrize("setting", ["lots", "-1", "nan"])
def test_invalid_cache_limit_is_rejected(monkeypatch, setting):
    monkeypatch.setenv("LLR_LABELER_CACHE_GB", setting)
    with pytest.raises(LabelerError, match="number of gigabytes"):
        get_cache_limit()
