"""The back end for directories that are extracted before worker processes would have started."""

from collections.abc import Generator
from functools import partial

from llr_labeler.features.backends.batch_queue import BatchQueue
from llr_labeler.features.backends.job import BatchResult, ExtractionJob
from llr_labeler.features.timeouts import BATCH_TIMEOUT_FACTOR, ReadTimeoutError, TimedCall

FILES_PER_BATCH = 16


def run_in_process(
    job: ExtractionJob, queue: BatchQueue
) -> Generator[BatchResult | None, None, None]:
    """Return early, leaving the unprocessed rows in `queue`, if a batch times out."""
    job.extractor.load_model()
    while batch := queue.pop_batch(FILES_PER_BATCH):
        call = TimedCall(partial(job.run, batch), batch.max_file_size, BATCH_TIMEOUT_FACTOR)
        try:
            while not call.poll_completion():
                yield None
        except ReadTimeoutError:
            queue.retry_individually(batch)
            return
        yield call.wait_for_result()
