"""Interpreter settings that bound the stalls of the GUI thread."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from PySide6.QtCore import QTimer

# The GUI thread waits this long for the GIL each time Qt calls into Python while a worker is busy.
# The default of 5 ms, dozens of times per frame, is perceptible.
_SWITCH_INTERVAL_SECONDS = 0.0002
_COLLECTION_INTERVAL_MS = 1000
_FULL_COLLECTION_PERIOD = 60  # in collections
_FREEZE_THRESHOLD = 50_000  # objects allocated since the last collection


@contextmanager
def configure_interpreter() -> Iterator[None]:
    """Shorten the switch interval, and collect garbage on the GUI thread only.

    No other thread may destroy a widget. A frozen reference cycle is never collected, so an open
    project must not be part of one, or be referenced by one.
    """
    collection_numbers = count(1)

    def collect_garbage() -> None:
        # This many new objects are long-lived (modules, loaded labels), and too slow to traverse.
        if gc.get_count()[0] > _FREEZE_THRESHOLD:
            gc.freeze()
        gc.collect(1 if next(collection_numbers) % _FULL_COLLECTION_PERIOD else 2)

    previous_interval = sys.getswitchinterval()
    timer = QTimer(interval=_COLLECTION_INTERVAL_MS)
    timer.timeout.connect(collect_garbage)
    timer.start()
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    gc.disable()
    gc.freeze()
    try:
        yield
    finally:
        timer.stop()
        sys.setswitchinterval(previous_interval)
        gc.enable()
