import threading

from PIL import Image

from llr_labeler.errors import LabelerError
from llr_labeler.gui.pixmap_cache import PixmapCache


def read_flat_image(row, side):
    if row == 9:
        raise LabelerError("It is truncated.")
    return Image.new("L", (side, side), row)


def test_latest_request_loads_first(jobs, wait_until):
    semaphore, read_order = threading.Semaphore(0), []

    def read_image(row, side):
        read_order.append(row)
        semaphore.acquire()
        return Image.new("RGB", (side, 3))

    cache = PixmapCache(read_image, jobs, jobs)
    for row in (0, 1):
        cache.get_pixmap(row, 64)
    wait_until(lambda: len(read_order) == 2)
    for row in (2, 3, 4, 5, 3):
        cache.get_pixmap(row, 64)
    for read_count in (3, 4):
        semaphore.release()
        wait_until(lambda read_count=read_count: len(read_order) == read_count)
    semaphore.release(10)
    cache.close()
    assert read_order[2:4] == [3, 5]


def test_least_recently_used_pixmap_is_evicted(jobs, wait_until):
    cache = PixmapCache(read_flat_image, jobs, jobs, capacity_mb=4)
    for row in (0, 1, 2, 0, 3):
        wait_until(lambda row=row: cache.get_pixmap(row, 512))
    assert cache.get_pixmap(3, 512).toImage().pixelColor(0, 0).red() == 3
    assert cache.get_pixmap(0, 512) is not None
    assert cache.get_pixmap(1, 512) is None
    cache.close()


def test_two_pixmaps_larger_than_capacity_are_cached(jobs, wait_until):
    cache = PixmapCache(read_flat_image, jobs, jobs, capacity_mb=1)
    for row in (0, 1):
        wait_until(lambda row=row: cache.get_pixmap(row, 1024))
    assert cache.get_pixmap(0, 1024).width() == 1024
    cache.close()


def test_read_error_is_recorded(jobs, wait_until):
    cache = PixmapCache(read_flat_image, jobs, jobs)
    cache.get_pixmap(9, 512)
    wait_until(lambda: cache.get_error(9))
    cache.close()
    assert cache.get_error(9) == "It is truncated."
