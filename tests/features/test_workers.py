import os
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest
import tifffile
from PIL import Image

from llr_labeler.cache import clear_cache, get_cache_size
from llr_labeler.errors import Cancelled, LabelerError

# It deliberately has no __main__ guard.
SLOW_EXTRACTION_SCRIPT = """
import sys, time
from llr_labeler.dataset import ImageReader, scan_directory
from llr_labeler.features import table
from llr_labeler.features.extractors.pixels import PixelExtractor

class SlowExtractor(PixelExtractor):
    requires_workers = True
    def extract_batch(self, images):
        time.sleep(0.2 * len(images))
        return super().extract_batch(images)

def print_progress(stage, processed_count, total):
    if processed_count:
        print(processed_count, flush=True)

table.create_extractor = lambda reader, name: SlowExtractor((8, 8))
reader = ImageReader(scan_directory(sys.argv[1]))
table.FeatureTable(reader, "pixels").extract_missing(print_progress)
"""


def wait_for_exit(processes):
    """Return whether all `processes` exit within 20 seconds."""

    def is_running(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 20
    while any(map(is_running, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not any(map(is_running, processes))


def test_worker_crash_fails_one_file(
    image_directory, write_images, open_table, install_hooks, assert_extracts
):
    images = write_images(8)
    Image.new("L", (8, 8)).save(image_directory / "8.png")
    (image_directory / "9.png").touch()
    install_hooks(lambda image: image.getbbox() or os._exit(1))
    table = open_table()
    assert_extracts(table, images)
    assert "crashed" in table.unreadable[8] and "empty" in table.unreadable[9]


def test_worker_startup_failure_raises_and_fails_no_file(write_images, open_table, install_hooks):
    write_images(2)
    install_hooks(on_load=lambda: os._exit(1))
    table = open_table()
    with pytest.raises(LabelerError, match="could not start"):
        table.extract_missing()
    assert not table.unreadable


def test_workers_use_directory_brightness_scale(image_directory, open_table, install_hooks):
    for value in (1023, 4095):
        tifffile.imwrite(image_directory / f"{value}.tif", np.full((8, 8), value, np.uint16))
    install_hooks()
    assert open_table(extract=True).matrix[:, 0] == pytest.approx([0.25, 1], abs=0.01)


def test_cancellation_kills_blocked_worker(tmp_path, write_images, open_table, install_hooks):
    workers = []

    def block_worker(image):
        assert "PySide6" not in sys.modules
        (tmp_path / f"{os.getpid()}.pid").touch()
        time.sleep(600)

    def cancel_when_blocked(stage, processed_count, total):
        workers.extend(psutil.Process(int(file.stem)) for file in tmp_path.glob("*.pid"))
        if workers:
            raise Cancelled

    write_images(2)
    install_hooks(block_worker)
    with pytest.raises(Cancelled):
        open_table().extract_missing(cancel_when_blocked)
    assert wait_for_exit(workers)


def test_cache_is_shared_between_processes_and_survives_kill(
    tmp_path, image_directory, write_images, open_table, assert_extracts
):
    images = write_images(400)
    (script := tmp_path / "extract.py").write_text(SLOW_EXTRACTION_SCRIPT)
    with subprocess.Popen(
        [sys.executable, script, image_directory], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        try:
            processed_count = int(process.stdout.readline())
            workers = psutil.Process(process.pid).children()
            clear_cache()
            table = open_table()
            assert processed_count <= table.ready_mask.sum() < 400
            table.extract_missing()
            assert process.poll() is None
        finally:
            process.kill()
        assert workers and wait_for_exit(workers)
    assert_extracts(table, images)
    table.close()
    del table.matrix
    clear_cache()
    assert get_cache_size() == 0
