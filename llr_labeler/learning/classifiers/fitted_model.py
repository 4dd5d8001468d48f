"""A classifier fitted to rows of a feature space."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from llr_labeler.arrays import Floats, Ints, find_sorted_indices
from llr_labeler.errors import LabelerError
from llr_labeler.learning.classifiers import create_classifier
from llr_labeler.learning.classifiers.base import build_indicator_matrix
from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.manifold import get_unlabelled_pool
from llr_labeler.learning.validation import validate_features


class FittedModel:
    """The classifier `name`, fitted to one or more `rows` with any non-negative `class_ids`.

    `classes` holds the distinct class ids, ascending: the columns of every result.
    """

    def __init__(self, name: str, space: FeatureSpace, rows: Ints, class_ids: Ints) -> None:
        self._space, self.rows = space, rows
        self.classes, class_indices = np.unique(class_ids, return_inverse=True)
        self.classifier = create_classifier(name).fit(
            space.project_rows_lazily(rows),
            build_indicator_matrix(class_indices, len(self.classes)),
            get_unlabelled_pool(space),
            rows,
        )

    def predict_probabilities(self, rows: Ints) -> Floats:
        """Return float32 (len(rows), classes). A training row gets its held-out probabilities."""
        order, sorted_rows = self._row_lookup
        indices = find_sorted_indices(sorted_rows, rows)
        training_mask = indices >= 0
        probabilities = np.empty((len(rows), len(self.classes)), np.float32)
        if training_mask.any():
            training_indices = order[indices[training_mask]]
            probabilities[training_mask] = self.classifier.predict_held_out(training_indices)
        if not training_mask.all():
            probabilities[~training_mask] = self.score_rows(rows[~training_mask])
        return probabilities

    def score_rows(self, rows: Ints) -> Floats:
        """Return probabilities (len(rows), classes) from all labels, including a row's own."""
        return self.classifier.predict_scores(self._space.project_rows(rows), rows)

    def score_features(self, features: ArrayLike) -> Floats:
        """Return probabilities (n, classes) for vectors (n, d) of the same extractor.

        They may come from any directory: they pass through this model's fitted projection.
        """
        vectors, projection = validate_features(features), self._space.projection
        if vectors.shape[1] != len(projection.mean):
            raise LabelerError(
                f"The features have {vectors.shape[1]} columns, but the model was fitted to "
                f"{len(projection.mean)}."
            )
        return self.classifier.predict_scores(projection.transform(vectors))

    @cached_property
    def _row_lookup(self) -> tuple[Ints, Ints]:
        order = np.argsort(self.rows)
        return order, self.rows[order]
