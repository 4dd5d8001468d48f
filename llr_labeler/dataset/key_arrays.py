"""Set operations on arrays of integer hashes. They sort, since a set takes 100 MB per million."""

import numpy as np

from llr_labeler.arrays import Ints, Mask, find_indices, find_sorted_indices


def compute_membership_mask(queries: Ints, keys: Ints) -> Mask:
    """Equivalent to `np.isin(queries, keys)`, and several times faster for hashes."""
    order = np.argsort(queries)  # Sorted queries avoid cache misses.
    mask = np.empty(len(queries), bool)
    mask[order] = find_sorted_indices(np.sort(keys), queries[order]) >= 0
    return mask


def compute_repeat_mask(keys: Ints) -> Mask:
    """Return which elements of `keys` occur more than once."""
    sorted_keys = np.sort(keys)
    repeated_keys = sorted_keys[1:][sorted_keys[1:] == sorted_keys[:-1]]
    if not len(repeated_keys):
        return np.zeros(len(keys), bool)
    return compute_membership_mask(keys, repeated_keys)


def find_unique_indices(keys: Ints, queries: Ints) -> Ints:
    """Return the index of each of `queries` in `keys`, or -1 unless it occurs exactly once."""
    unique_indices = np.flatnonzero(~compute_repeat_mask(keys))
    return np.append(unique_indices, -1)[find_indices(keys[unique_indices], queries)]


def pair_equal_keys(first_keys: Ints, second_keys: Ints) -> tuple[Ints, Ints]:
    """Return indices that pair the k-th occurrence of a key in one array with that in the other."""
    first_order = np.argsort(first_keys, kind="stable")
    second_order = np.argsort(second_keys, kind="stable")
    first_keys, second_keys = first_keys[first_order], second_keys[second_order]
    ranks = np.arange(len(first_keys)) - np.searchsorted(first_keys, first_keys)
    indices = np.searchsorted(second_keys, first_keys) + ranks
    paired_mask = indices < np.searchsorted(second_keys, first_keys, "right")
    return first_order[paired_mask], second_order[indices[paired_mask]]
