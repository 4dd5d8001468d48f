"""Back ends execute an `ExtractionJob` on the batches of a `BatchQueue`.

A back end is a generator function `(job, queue)`. It yields a `BatchResult` for every batch, and
None at least every `POLL_INTERVAL_SECONDS`, so that its caller can report progress or close it.
It returns arrays only: the calling process writes the cache.
"""
