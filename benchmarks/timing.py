"""Wall-clock timing."""

import statistics
import time
from collections.abc import Callable


def measure_seconds(function: Callable[[], object], repeat_count: int = 1) -> float:
    """Return the median duration of `repeat_count` calls. Freeing the result is not timed."""
    durations = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        result = function()
        durations.append(time.perf_counter() - start)
        del result
    return statistics.median(durations)
