"""Child processes, with their duration and peak memory."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

SAMPLE_INTERVAL_SECONDS = 0.1


class ProcessResult(NamedTuple):
    output: str
    seconds: float
    peak_gb: float  # resident memory of the process and its descendants, in 10^9 bytes


def run_module(
    module: str, *arguments: object, environment: dict[str, str] | None = None
) -> ProcessResult:
    """Run `python -m module`. Raises CalledProcessError if its exit code is not 0."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    start, peak_bytes = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as output:
        child = psutil.Popen(command, stdout=output, env=environment)
        while True:
            with suppress(psutil.Error):
                process_tree = [child, *child.children(recursive=True)]
                resident_bytes = sum(process.memory_info().rss for process in process_tree)
                peak_bytes = max(peak_bytes, resident_bytes)
            with suppress(psutil.TimeoutExpired):
                exit_code = child.wait(SAMPLE_INTERVAL_SECONDS)
                break
        seconds = time.perf_counter() - start
        if exit_code:
            raise subprocess.CalledProcessError(exit_code, command)
        output.seek(0)
        return ProcessResult(output.read(), seconds, peak_bytes / 1e9)
