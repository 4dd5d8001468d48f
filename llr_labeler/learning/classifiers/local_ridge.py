"""Kernel ridge regression for many labels: a small exact model for each region of the space."""

from dataclasses import dataclass

import numpy as np

from llr_labeler.arrays import Floats, Ints, iterate_batches
from llr_labeler.learning.classifiers.calibration import Calibration
from llr_labeler.learning.graph import build_sparse_matrix
from llr_labeler.learning.numerics import compute_gaussian_kernel, invert_positive_definite

RIDGE = 0.1
MEAN_REGION_SIZE = 200  # labels per region
# The labels that a region's model also takes from adjacent regions.
OVERLAP_SIZE, FAST_OVERLAP_SIZE = 250, 50
MAX_MODEL_SIZE = 1500
CALIBRATION_REGION_COUNT = 16


@dataclass(frozen=True)
class _RegionModel:
    members: Ints  # indices into the training set, ascending
    class_indices: Ints  # the distinct classes of the members
    weights: Floats  # (members, classes)


class LocalRidge:
    """Time and memory are linear in the labels, and every label is used in its own region."""

    def __init__(self, points: Floats, class_indices: Ints, fast: bool) -> None:
        self._points, self._class_indices = points, class_indices
        self._class_count = class_indices.max() + 1
        self._centres = _fit_centres(points, -(-len(points) // MEAN_REGION_SIZE))
        self._regions = _assign_regions(points, self._centres)
        nearest_similarity = np.einsum("ij,ij->i", points, self._centres[self._regions])
        # The overlap is most of the cost, which only matters once there are many regions.
        overlap = FAST_OVERLAP_SIZE if fast and len(self._centres) >= 50 else OVERLAP_SIZE
        self._models: list[_RegionModel] = []
        for centres in iterate_batches(self._centres, 32):
            for margins in nearest_similarity - centres @ points.T:
                region_size = int(np.count_nonzero(margins < 1e-5))
                size = min(region_size + overlap, MAX_MODEL_SIZE, len(points))
                members = np.sort(np.argpartition(margins, size - 1)[:size])
                self._models.append(self._fit_region(members))

    def compute_scores(self, points: Floats, rows: Ints | None = None) -> Floats:
        """Return scores (items, classes). `rows` is unused, since this model has no pool."""
        scores = np.zeros((len(points), self._class_count), np.float32)
        regions = _assign_regions(points, self._centres)
        for region in np.unique(regions):
            model, queries = self._models[region], np.flatnonzero(regions == region)
            kernel = compute_gaussian_kernel(points[queries], self._points[model.members])
            scores[np.ix_(queries, model.class_indices)] = kernel @ model.weights
        return scores

    def score_held_out(self, indices: Ints, fold_count: int) -> Floats:
        """Return leave-one-out scores, which cost no more here than `fold_count` folds."""
        scores = self.compute_scores(self._points[indices])
        regions = self._regions[indices]
        for region in np.unique(regions):
            model, queries = self._models[region], np.flatnonzero(regions == region)
            queries = queries[np.isin(indices[queries], model.members)]
            member_indices = np.searchsorted(model.members, indices[queries])
            gram_inverse = invert_positive_definite(self._compute_gram(model.members))
            residuals = (
                model.weights[member_indices] / gram_inverse.diagonal()[member_indices, None]
            )
            targets = self._class_indices[indices[queries], None] == model.class_indices
            scores[np.ix_(queries, model.class_indices)] = targets - residuals
        return scores

    def fit_calibration(self) -> Calibration:
        # Each region costs a matrix inversion. Regions are in random order.
        indices = np.flatnonzero(self._regions < CALIBRATION_REGION_COUNT)
        return Calibration(self.score_held_out, indices, self._class_indices, prior_sharpness=6)

    def _compute_gram(self, members: Ints) -> Floats:
        points = self._points[members]
        gram = compute_gaussian_kernel(points, points)
        gram[np.diag_indices_from(gram)] += RIDGE
        return gram

    def _fit_region(self, members: Ints) -> _RegionModel:
        class_indices = np.unique(self._class_indices[members])
        targets = (self._class_indices[members, None] == class_indices).astype(np.float32)
        weights = np.linalg.solve(self._compute_gram(members), targets)
        return _RegionModel(members, class_indices, weights)


def _assign_regions(points: Floats, centres: Floats) -> Ints:
    regions = np.empty(len(points), np.intp)
    for start in range(0, len(points), 4096):
        regions[start : start + 4096] = (points[start : start + 4096] @ centres.T).argmax(axis=1)
    return regions


def _fit_centres(points: Floats, centre_count: int) -> Floats:
    """Run a few iterations of spherical k-means on a sample."""
    sample = points[np.random.default_rng(0).permutation(len(points))[: 60 * centre_count]]
    centres = sample[:centre_count]
    for _ in range(4):
        regions = _assign_regions(sample, centres)[:, None]
        membership = build_sparse_matrix(regions, np.ones_like(regions, np.float32), centre_count)
        centres = centres + membership.T @ sample
        centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    return centres
