"""The projection of raw feature vectors to the unit-length points that the classifiers use."""

from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from llr_labeler.arrays import Floats, Ints
from llr_labeler.learning.numerics import CHUNK_ELEMENTS, compute_squared_norms

AXIS_COUNT = 128
# Axes that hold more than this fraction of the variance are shrunk: a few dominant ones encode
# lighting or pose more often than class.
WHITENING_THRESHOLD = 0.025


class PointSource(Protocol):
    """Points (n, dimensions) that are read by index array: an array, or `ProjectedRows`."""

    def __len__(self) -> int: ...

    def __getitem__(self, indices: Ints, /) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Projection:
    """Centring, partially whitened PCA, a constant last coordinate, then scaling to unit length.

    The constant separates points that lie on one ray from the mean.
    """

    mean: Floats  # (d,)
    axes: Floats  # (d, at most AXIS_COUNT)

    @classmethod
    def from_sample(cls, features: Floats) -> Self:
        """Fit to the feature vectors (n, d), where n may be 0."""
        row_count, feature_count = max(len(features), 1), features.shape[1]
        sample = np.array(features, np.float64)
        mean = sample.sum(axis=0) / row_count
        sample -= mean
        scale = np.linalg.norm(sample) / row_count**0.5 or 1.0
        sample = (sample / scale).astype(np.float32)
        # Subspace iteration: unlike a full decomposition, it is fast for any feature count.
        subspace_shape = (feature_count, min(feature_count, AXIS_COUNT + 32))
        axes = np.random.default_rng(0).normal(size=subspace_shape)
        for _ in range(3):
            # Orthonormalised by SVD, because NumPy holds the GIL during QR.
            axes = np.linalg.svd(
                sample.T @ (sample @ axes.astype(np.float32)), full_matrices=False
            ).U
        coordinates = sample @ axes
        variances, rotation = np.linalg.eigh(coordinates.T @ coordinates / row_count)
        variances, rotation = variances[::-1][:AXIS_COUNT], rotation[:, ::-1][:, :AXIS_COUNT]
        axes = axes @ rotation / np.sqrt(variances + WHITENING_THRESHOLD) / scale
        dtype = np.result_type(features.dtype, np.float32)
        return cls(mean.astype(dtype), axes.astype(dtype))

    def transform(self, features: Floats, rows: Ints | None = None) -> Floats:
        """Return float32 points for `rows` (default: all) of the finite `features`, (n, d).

        The dot product of two points is their similarity.
        """
        rows = np.arange(len(features)) if rows is None else rows
        points = np.ones((len(rows), self.axes.shape[1] + 1), np.float32)
        step = CHUNK_ELEMENTS // len(self.mean)
        for start in range(0, len(rows), step):
            block = _convert_floats(features[rows[start : start + step]], self.mean.dtype)
            block -= self.mean
            points[start : start + step, :-1] = block @ self.axes
        points /= np.sqrt(compute_squared_norms(points))[:, None]
        return points


@dataclass(frozen=True, eq=False)
class ProjectedRows:
    """A `PointSource` that projects on access, so that an estimator loads only what it samples."""

    projection: Projection
    features: Floats
    rows: Ints

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, indices: Ints) -> Floats:
        return self.projection.transform(self.features, self.rows[indices])


def _convert_floats(values: Floats, dtype: np.dtype[Any]) -> Floats:
    """Return a copy of the finite `values` as `dtype`.

    float16 is converted to float32 by bit operations, which is 7 times as fast as NumPy 2.4's
    scalar conversion loop on x86-64.
    """
    if (values.dtype, dtype) != (np.float16, np.float32):
        return np.array(values, dtype)
    bits = np.asarray(values).view(np.int16).astype(np.int32)
    bits <<= 13
    bits &= ~0x70000000  # Clear the exponent bits that sign extension has set.
    floats = bits.view(np.float32)
    floats *= 2.0 ** (127 - 15)  # the difference of the two formats' exponent biases
    return floats
