"""Array type aliases, and the index operations that several packages share."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

# The number of records converted to Python objects at once. Allocating or freeing many more holds
# the GIL for long enough to stall the GUI thread.
BATCH_SIZE = 4000


def find_sorted_indices(sorted_values: Ints, queries: Ints) -> Ints:
    """Return the index of each of `queries` in the ascending `sorted_values`, or -1."""
    if not len(sorted_values):
        return np.full(len(queries), -1)
    indices = np.searchsorted(sorted_values, queries).clip(max=len(sorted_values) - 1)
    return np.where(sorted_values[indices] == queries, indices, -1)


def find_indices(values: Ints, queries: Ints) -> Ints:
    """Return the index of each of `queries` in the unsorted `values`, or -1."""
    order = np.argsort(values)
    return np.append(order, -1)[find_sorted_indices(values[order], queries)]


def iterate_batches(values: Any, batch_size: int = BATCH_SIZE) -> Iterator[Any]:
    """Yield consecutive slices of `values`, each of at most `batch_size` elements."""
    return (values[start : start + batch_size] for start in range(0, len(values), batch_size))


def factorize_values(values: Collection[Any]) -> tuple[list[Any], Ints]:
    """Return the distinct `values` in order of appearance, and each value's index among them."""
    indices = {value: index for index, value in enumerate(dict.fromkeys(values))}
    return list(indices), np.fromiter(map(indices.__getitem__, values), int, len(values))


def deduplicate_indices(indices: Ints) -> Ints:
    """Return the distinct non-negative `indices`, ascending.

    `np.unique` builds a hash table, which is far slower for a million distinct values.
    """
    return np.flatnonzero(np.bincount(indices[indices >= 0]))
