"""The feature matrix of one directory, with the derived data that strategies and models share."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from llr_labeler.arrays import Floats, Ints
from llr_labeler.learning.projection import ProjectedRows, Projection

T = TypeVar("T")

# Limits on the sample that the projection is fitted to.
_MAX_SAMPLE_ROWS = 3000
_MAX_SAMPLE_ELEMENTS = 1 << 24


class FeatureSpace:
    """`features` is (n, d), of any float type, and may be memory-mapped.

    `rows` are those known to be extracted; pools are drawn from them. Extraction may still be
    running, so strategies and models also accept extracted rows that are not among `rows`.
    """

    def __init__(self, features: Floats, rows: Ints, seed: int = 0) -> None:
        self.features = features
        self.rows = rows
        self.seed = seed
        self._cache: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    @property
    def projection(self) -> Projection:
        return self.get_cached(_fit_projection)

    def get_cached(self, factory: Callable[..., T], **kwargs: Any) -> T:
        """Return `factory(self, **kwargs)`, called once per `factory` across all threads."""
        with self._locks.setdefault(factory, threading.Lock()):
            if factory not in self._cache:
                self._cache[factory] = factory(self, **kwargs)
            return self._cache[factory]

    def sample_rows(self, count: int) -> Ints:
        """Return up to `count` of `rows`, ascending. A smaller sample is a subset of a larger."""
        return np.sort(self.get_cached(_shuffle_rows)[:count])

    def project_rows(self, rows: Ints) -> Floats:
        """Return unit-length float32 points, whose dot product is the images' similarity."""
        return self.projection.transform(self.features, rows)

    def project_rows_lazily(self, rows: Ints) -> ProjectedRows:
        return ProjectedRows(self.projection, self.features, rows)


def _shuffle_rows(space: FeatureSpace) -> Ints:
    return np.random.default_rng(space.seed).permutation(space.rows)


def _fit_projection(space: FeatureSpace) -> Projection:
    row_count = min(_MAX_SAMPLE_ROWS, _MAX_SAMPLE_ELEMENTS // space.features.shape[1])
    return Projection.from_sample(space.features[space.sample_rows(row_count)])
