"""Progress reports and counts in messages."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from llr_labeler.progress import ProgressCallback

T = TypeVar("T")


def iterate_with_progress(
    items: Iterable[T], progress: ProgressCallback, stage: str, total: int = 0, interval: int = 8192
) -> Iterator[T]:
    """Yield `items`, calling `progress`, which may cancel, once per `interval` items."""
    for index, item in enumerate(items):
        if not index % interval:
            progress(stage, index, total)
        yield item


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
