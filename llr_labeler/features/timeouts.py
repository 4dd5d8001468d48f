"""Detecting a read or decode that will never finish, without interrupting one that is slow."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from typing import Generic

from llr_labeler.dataset import UnreadableImageError
from llr_labeler.features.daemon_thread import Result, run_in_daemon_thread

# A thread that uses no CPU time for this long is blocked: a FIFO, a dead share or a deadlock.
IDLE_TIMEOUT_SECONDS = 20.0
# A thread that uses this much CPU time on one file is in an infinite loop.
CPU_TIMEOUT_SECONDS = 120.0
# Both timeouts grow with the file's size: one large read from a slow share uses no CPU time.
BYTES_PER_EXTRA_SECOND = 250_000
# Scales both timeouts for a batch, whose files are retried individually if it expires.
BATCH_TIMEOUT_FACTOR = 0.25
POLL_INTERVAL_SECONDS = 0.1
# Just under the 10 ms resolution of per-thread CPU times on Linux.
_MIN_CPU_PROGRESS_SECONDS = 0.009
# After this many timeouts, the remaining files of a sample are skipped.
MAX_SAMPLE_TIMEOUTS = 3
TIMEOUT_REASON = "Reading the file timed out."


class ReadTimeoutError(UnreadableImageError):
    """A file's read or decode exceeded a timeout. The failure is never permanent."""

    def __init__(self) -> None:
        super().__init__(TIMEOUT_REASON, is_permanent=False)


class Watchdog:
    """Tracks the CPU time of the thread with the native id `thread_id` in the process `pid`."""

    def __init__(self, pid: int, thread_id: int, file_size: int, timeout_factor: float = 1) -> None:
        self._pid, self._thread_id = pid, thread_id
        extra_seconds = file_size / BYTES_PER_EXTRA_SECOND
        self._idle_timeout = timeout_factor * (IDLE_TIMEOUT_SECONDS + extra_seconds)
        self._cpu_timeout = timeout_factor * (CPU_TIMEOUT_SECONDS + extra_seconds)
        self._last_poll_time = time.monotonic()
        self._initial_cpu_time: float | None = None
        self._last_cpu_time = self._idle_seconds = 0.0

    def has_expired(self) -> bool:
        """Return whether a timeout is exceeded. Call it about every `POLL_INTERVAL_SECONDS`."""
        elapsed_seconds = time.monotonic() - self._last_poll_time
        if elapsed_seconds < POLL_INTERVAL_SECONDS:
            return False
        self._last_poll_time += elapsed_seconds
        cpu_time = self._get_cpu_time()
        if self._initial_cpu_time is None:
            self._initial_cpu_time = cpu_time
        if cpu_time - self._last_cpu_time >= _MIN_CPU_PROGRESS_SECONDS:
            self._last_cpu_time, self._idle_seconds = cpu_time, 0.0
        else:
            # A long interval means that the caller was suspended too.
            self._idle_seconds += min(elapsed_seconds, 5 * POLL_INTERVAL_SECONDS)
        return (
            self._idle_seconds > self._idle_timeout
            or cpu_time - self._initial_cpu_time > self._cpu_timeout
        )

    def _get_cpu_time(self) -> float:
        import psutil

        with suppress(psutil.Error):
            for thread in psutil.Process(self._pid).threads():
                if thread.id == self._thread_id:
                    return thread.user_time + thread.system_time
        # macOS has no times by thread id. A worker's total is equivalent; the caller's is not.
        with suppress(psutil.Error):
            if self._pid != os.getpid():
                return sum(psutil.Process(self._pid).cpu_times()[:2])
        return self._last_cpu_time


class TimedCall(Generic[Result]):
    """Runs `function`, which reads files of at most `file_size` bytes, on a daemon thread.

    A thread cannot be killed, so one that times out is abandoned.
    """

    def __init__(
        self, function: Callable[[], Result], file_size: int, timeout_factor: float = 1
    ) -> None:
        self._watchdog: Watchdog | None = None

        def run_function() -> Result:
            thread_id = threading.get_native_id()
            self._watchdog = Watchdog(os.getpid(), thread_id, file_size, timeout_factor)
            return function()

        self._future = run_in_daemon_thread(run_function)

    def poll_completion(self) -> bool:
        """Wait one poll interval, and return whether the call ended. Raises `ReadTimeoutError`."""
        if wait([self._future], POLL_INTERVAL_SECONDS).done:
            return True
        if self._watchdog and self._watchdog.has_expired():
            raise ReadTimeoutError
        return False

    def wait_for_result(self, on_poll: Callable[[], None] = lambda: None) -> Result:
        """Return the function's result, or raise its exception or `ReadTimeoutError`."""
        while not self.poll_completion():
            on_poll()
        return self._future.result()


class SampleTimer:
    """Applies timeouts to the reads of one sample. `on_poll` may raise to cancel a slow read."""

    def __init__(self, on_poll: Callable[[], None] = lambda: None) -> None:
        self._on_poll = on_poll
        self._timeout_count = 0

    def call_with_timeout(self, function: Callable[[], Result], file_size: int) -> Result:
        if self._timeout_count >= MAX_SAMPLE_TIMEOUTS:
            raise ReadTimeoutError
        try:
            return TimedCall(function, file_size).wait_for_result(self._on_poll)
        except ReadTimeoutError:
            self._timeout_count += 1
            raise
