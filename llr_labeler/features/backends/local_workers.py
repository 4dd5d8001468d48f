"""The back end with one worker process per core, which a file may safely crash or block."""

import os
import signal
import threading
import time
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from typing import Any

import loky
import psutil

from llr_labeler.errors import LabelerError
from llr_labeler.features.backends.batch_queue import BatchQueue
from llr_labeler.features.backends.job import BatchResult, ExtractionJob, Failure, FileBatch
from llr_labeler.features.timeouts import (
    BATCH_TIMEOUT_FACTOR,
    POLL_INTERVAL_SECONDS,
    TIMEOUT_REASON,
    Watchdog,
)

TARGET_BATCH_SECONDS = 0.25
INITIAL_BATCH_SIZE = 4
MAX_BATCH_SIZE = 1024
SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)
# By default glibc returns each image's buffers to the system and faults them in again for the next
# image, which was measured to cost 17% to 33% more CPU time for `color` on 640 x 427 photographs.
MALLOC_ENVIRONMENT = {
    "MALLOC_MMAP_THRESHOLD_": str(16 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(32 << 20),
}
CRASH_REASON = "The decoder crashed on this file, or ran out of memory."

_worker_job: ExtractionJob  # Assigned in worker processes only.


def run_in_workers(
    job: ExtractionJob, queue: BatchQueue
) -> Generator[BatchResult | None, None, None]:
    """Empty `queue`. A file that crashes or blocks its worker is a transient failure."""
    workers: list[_Worker] = []
    try:
        for _ in range(min(loky.cpu_count(), -(-len(queue) // INITIAL_BATCH_SIZE))):
            workers.append(_Worker(job, queue))
        while futures := [worker.future for worker in workers if worker.future]:
            wait(futures, POLL_INTERVAL_SECONDS, FIRST_COMPLETED)
            results = [worker.poll_result() for worker in workers]
            # Submitting first keeps the workers busy while the caller writes the results.
            for worker in workers:
                worker.submit_if_idle()
            yield from results
    finally:
        for worker in workers:
            worker.kill_process()


class _Worker:
    """One process with one batch at a time, so that a crash or timeout implicates one batch."""

    future: Future[Any] | None  # None while idle.
    _batch: FileBatch | None  # None while the process is starting.
    _pid: int
    _thread_id: int

    def __init__(self, job: ExtractionJob, queue: BatchQueue) -> None:
        self._job = job
        self._queue = queue
        self._batch_size = INITIAL_BATCH_SIZE
        self._start_process()

    def submit_if_idle(self) -> None:
        if self.future or not (batch := self._queue.pop_batch(self._batch_size)):
            return
        self._batch, self._submit_time = batch, time.monotonic()
        timeout_factor = 1 if len(batch.rows) == 1 else BATCH_TIMEOUT_FACTOR
        self._watchdog = Watchdog(self._pid, self._thread_id, batch.max_file_size, timeout_factor)
        try:
            self.future = self._executor.submit(_run_batch, batch)
        except loky.BrokenProcessPool as error:
            self.future = Future()
            self.future.set_exception(error)

    def poll_result(self) -> BatchResult | None:
        """Return the result of the current batch if it has finished or failed, without waiting."""
        future, batch = self.future, self._batch
        if future is None:
            return None
        if not future.done():
            if batch and self._watchdog.has_expired():
                return self._abort_batch(batch, TIMEOUT_REASON)
            return None
        self.future = None
        try:
            result = future.result()
        except loky.BrokenProcessPool as error:
            if batch is None:
                raise LabelerError(
                    "The processes that extract features could not start."
                ) from error
            return self._abort_batch(batch, CRASH_REASON)
        if batch is None:
            self._pid, self._thread_id = result
            return None
        elapsed_seconds = max(time.monotonic() - self._submit_time, 1e-3)
        target_size = int(len(batch.rows) * TARGET_BATCH_SECONDS / elapsed_seconds)
        self._batch_size = max(1, min(target_size, 4 * len(batch.rows), MAX_BATCH_SIZE))
        return result

    def kill_process(self) -> None:
        # A process that is blocked in the kernel may not exit, so only an idle one is joined.
        self._executor.shutdown(wait=self.future is None, kill_workers=True)

    def _abort_batch(self, batch: FileBatch, reason: str) -> BatchResult | None:
        self.kill_process()
        self._start_process()
        if len(batch.rows) == 1:
            return BatchResult(failures={int(batch.rows[0]): Failure(reason)})
        self._queue.retry_individually(batch)
        return None

    def _start_process(self) -> None:
        self._executor = loky.ProcessPoolExecutor(
            1, env=SINGLE_THREAD_ENVIRONMENT | MALLOC_ENVIRONMENT
        )
        self._batch = None
        self.future = self._executor.submit(_initialise_worker, self._job, os.getpid())


def _initialise_worker(job: ExtractionJob, parent_pid: int) -> tuple[int, int]:
    """Return the ids of the process and of the thread that will execute batches."""
    global _worker_job
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent process handles Ctrl-C.
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()
    job.extractor.load_model()
    with suppress(psutil.Error):
        psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10))
    _worker_job = job
    return os.getpid(), threading.get_native_id()


def _run_batch(batch: FileBatch) -> BatchResult:
    return _worker_job.run(batch)


def _exit_with_parent(parent_pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    os._exit(1)
