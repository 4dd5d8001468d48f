"""The callback through which long operations report progress and are cancelled."""

from collections.abc import Callable

# Called with (stage, done, total); total is 0 when unknown. It cancels by raising `Cancelled`.
ProgressCallback = Callable[[str, int, int], None]


def ignore_progress(stage: str, done: int, total: int) -> None:
    """The default `ProgressCallback`."""
