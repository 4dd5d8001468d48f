"""Validation of the arguments of the public estimators."""

from collections.abc import Iterable
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from llr_labeler.arrays import Floats, Ints, Mask
from llr_labeler.errors import LabelerError
from llr_labeler.learning.numerics import iterate_chunks


def validate_integer(name: str, value: object, minimum: int) -> int:
    if not isinstance(value, Integral) or int(value) < minimum:
        raise LabelerError(f"{name} must be an integer of at least {minimum}, not {value!r}.")
    return int(value)


def validate_positive_number(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise LabelerError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def validate_features(values: ArrayLike) -> Floats:
    """Return `values` as a finite (n, d) array, without copying one that is memory-mapped."""
    shape_message = "The features must be a dense (n, d) array of numbers, a row for each point."
    try:
        features = np.asarray(values)
    except ValueError as error:
        raise LabelerError(shape_message) from error
    if features.ndim != 2 or features.shape[1] == 0 or features.dtype.kind not in "biuf":
        raise LabelerError(shape_message)
    if not all(np.isfinite(features[chunk]).all() for chunk in iterate_chunks(*features.shape)):
        raise LabelerError("The features contain NaN or infinite values.")
    return features


def validate_rows(name: str, values: Iterable[int], row_count: int) -> Ints:
    """Return the distinct indices in `values`, ascending."""
    rows = np.array(list(values))
    if rows.size == 0:
        return np.empty(0, np.intp)
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= row_count:
        raise LabelerError(f"{name} must hold row indices from 0 to {row_count - 1}.")
    return np.unique(rows).astype(np.intp)


def validate_selection(
    k: int, selected: Iterable[int], exclude: Iterable[int], row_count: int
) -> tuple[int, Ints, Mask]:
    """Convert the arguments of `select` to (k, selected rows, candidate mask)."""
    selected_rows = validate_rows("selected", selected, row_count)
    candidate_mask = np.ones(row_count, bool)
    candidate_mask[selected_rows] = False
    candidate_mask[validate_rows("exclude", exclude, row_count)] = False
    return validate_integer("k", k, 0), selected_rows, candidate_mask
