import os
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from llr_labeler.dataset import ImageReader, brightness, scan_directory
from llr_labeler.features import choose_extractor, extraction, timeouts


@pytest.fixture(autouse=True)
def shorten_timeout(monkeypatch):
    monkeypatch.setattr(timeouts, "IDLE_TIMEOUT_SECONDS", 0.5)


@pytest.fixture
def block_thread():
    """Return a function that blocks its thread until the end of the test."""
    teardown_event = threading.Event()
    yield teardown_event.wait
    teardown_event.set()


@pytest.mark.parametrize("use_workers", [False, True])
def test_blocked_file_is_transient_failure(
    image_directory, write_images, open_table, install_hooks, assert_extracts, use_workers
):
    images = write_images(6)
    Image.new("L", (8, 8)).save(image_directory / "6.png")
    install_hooks(lambda image: image.getbbox() or time.sleep(600), use_workers=use_workers)
    table = open_table()
    assert_extracts(table, images)
    assert table.is_complete and table.unreadable == {6: timeouts.TIMEOUT_REASON}
    assert not open_table().unreadable


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="requires os.mkfifo")
def test_fifo_is_transient_failure(image_directory, write_images, open_table, assert_extracts):
    images = write_images(4)
    table = open_table()
    (image_directory / "3.png").unlink()
    os.mkfifo(image_directory / "3.png")
    assert_extracts(table, images[:3])
    assert list(table.unreadable) == [3]


def test_infinite_loop_exceeds_cpu_timeout(write_images, open_table, install_hooks, monkeypatch):
    def loop_forever(image):
        while True:
            pass

    monkeypatch.setattr(timeouts, "IDLE_TIMEOUT_SECONDS", 600)
    monkeypatch.setattr(timeouts, "CPU_TIMEOUT_SECONDS", 0.2)
    write_images(1)
    install_hooks(loop_forever)
    assert open_table(extract=True).unreadable == {0: timeouts.TIMEOUT_REASON}


def test_slow_decode_that_uses_cpu_does_not_time_out(write_images, open_table, install_hooks):
    def use_cpu(image):
        deadline = time.monotonic() + 1.5
        while time.monotonic() < deadline:
            pass

    write_images(1)
    install_hooks(use_cpu)
    assert open_table(extract=True).ready_mask.all()


@pytest.mark.skipif(sys.platform == "darwin", reason="requires per-thread CPU times")
def test_thread_that_uses_cpu_does_not_time_out():
    def use_cpu():
        deadline = time.monotonic() + 1
        while time.monotonic() < deadline:
            pass
        return "result"

    assert timeouts.TimedCall(use_cpu, file_size=0).wait_for_result() == "result"


def test_idle_timeout_grows_with_file_size():
    call = timeouts.TimedCall(lambda: time.sleep(1) or "result", file_size=20_000_000)
    assert call.wait_for_result() == "result"


def test_unresponsive_directory_ends_extraction(
    write_images, open_table, install_hooks, monkeypatch
):
    monkeypatch.setattr(extraction, "MAX_CONSECUTIVE_TIMEOUTS", 1)
    write_images(20)
    install_hooks(lambda image: time.sleep(600))
    table = open_table(extract=True)
    assert table.is_complete and extraction.UNRESPONSIVE_REASON in table.unreadable.values()
    assert not open_table().unreadable


@pytest.mark.parametrize("blocked_rows", [{3}, set(range(50))])
def test_sampling_skips_blocked_files(
    image_directory, write_images, open_table, block_thread, monkeypatch, blocked_rows
):
    read_image = ImageReader.read_image

    def read_or_block(reader, row, *arguments, **options):
        if row in blocked_rows:
            block_thread()
        return read_image(reader, row, *arguments, **options)

    monkeypatch.setattr(ImageReader, "read_image", read_or_block)
    monkeypatch.setattr(timeouts, "MAX_SAMPLE_TIMEOUTS", 1 if len(blocked_rows) > 1 else 2)
    write_images(20)
    assert choose_extractor(ImageReader(scan_directory(image_directory))) == "pixels"
    assert open_table().matrix.shape[1] == (1024 if len(blocked_rows) > 1 else 64)


def test_brightness_measurement_skips_blocked_file(
    image_directory, open_table, block_thread, monkeypatch
):
    open_image_file = brightness.open_image_file

    def open_or_block(file):
        if Path(file).stem == "65535":
            block_thread()
        return open_image_file(file)

    monkeypatch.setattr(brightness, "open_image_file", open_or_block)
    for value in (1023, 4095, 65535):
        tifffile.imwrite(image_directory / f"{value}.tif", np.full((8, 8), value, np.uint16))
    assert open_table(extract=True).matrix[:2, 0] == pytest.approx([0.25, 1], abs=0.01)
