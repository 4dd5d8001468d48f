"""The estimator interface that every classifier implements."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from llr_labeler.arrays import Floats, Ints
from llr_labeler.errors import LabelerError
from llr_labeler.learning.graph import build_sparse_matrix
from llr_labeler.learning.manifold import UnlabelledPool
from llr_labeler.learning.projection import PointSource


def build_indicator_matrix(class_indices: Ints, class_count: int) -> sparse.csr_array:
    """Return the sparse (items, class_count) matrix with a 1 at each item's class."""
    ones = np.ones(len(class_indices), np.float32)
    return build_sparse_matrix(class_indices[:, None], ones, class_count)


class Classifier(ABC):
    """Scores unit-length points, as `Projection.transform` returns them, from any source.

    `rows` is optional throughout. It identifies each item in the numbering of `pool`, or is -1: a
    transductive classifier gives a pool member its exact score and interpolates any other.

    Subclasses see only the classes that have an example, numbered from 0. After `fit` an instance
    is not modified, so threads may share it.
    """

    def fit(
        self,
        X: PointSource,
        Y: ArrayLike | sparse.sparray,
        pool: UnlabelledPool | None = None,
        rows: Ints | None = None,
    ) -> Self:
        """Fit to at least one item. `Y` is a dense or sparse (items, classes) indicator matrix.

        Each item has exactly one class. `X` is not copied, and must not change afterwards.
        """
        indicators = sparse.csr_array(sparse.csr_array(Y) != 0)
        if indicators.ndim != 2 or indicators.shape[0] != len(X) or not len(X):
            raise LabelerError(
                f"Y has shape {indicators.shape}, but needs a row for each of the {len(X)} items "
                "of X, which must not be empty."
            )
        if (np.diff(indicators.indptr) != 1).any():
            raise LabelerError("Each row of Y must have exactly one non-zero entry.")
        self._column_count = indicators.shape[1]
        self._present_columns, class_indices = np.unique(indicators.indices, return_inverse=True)
        self._fit(X, class_indices, pool, _resolve_rows(rows, len(X)))
        return self

    def predict_scores(self, X: Floats, rows: Ints | None = None) -> Floats:
        """Return calibrated probabilities (items, classes). A row sums to at most 1."""
        return self._expand_columns(self._predict_scores(X, _resolve_rows(rows, len(X))))

    def predict_held_out(self, indices: Ints) -> Floats:
        """Return the same for these training items, each by a model fitted without its label."""
        return self._expand_columns(self._predict_held_out(indices))

    @abstractmethod
    def _fit(
        self, points: PointSource, class_indices: Ints, pool: UnlabelledPool | None, rows: Ints
    ) -> None: ...

    @abstractmethod
    def _predict_scores(self, points: Floats, rows: Ints) -> Floats: ...

    @abstractmethod
    def _predict_held_out(self, indices: Ints) -> Floats: ...

    def _expand_columns(self, scores: Floats) -> Floats:
        """Insert a column of zeros for each class of Y that has no example."""
        if len(self._present_columns) == self._column_count:
            return scores
        expanded_scores = np.zeros((len(scores), self._column_count), scores.dtype)
        expanded_scores[:, self._present_columns] = scores
        return expanded_scores


def _resolve_rows(rows: Ints | None, item_count: int) -> Ints:
    return np.full(item_count, -1) if rows is None else rows
