"""Similarity search and duplicate detection."""

from collections.abc import Callable

import numpy as np

from llr_labeler.arrays import Floats, Ints, Mask
from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.numerics import iterate_chunks
from llr_labeler.progress import ProgressCallback, ignore_progress

# Given two arrays of rows, returns which pairs show the same image.
ImageComparator = Callable[[Ints, Ints], Mask]

# Features only generate candidates: each image is compared with this many most similar ones.
CANDIDATE_COUNT = 3
# Candidates are searched within buckets of similar images, which are redrawn in each round.
MAX_BUCKET_SIZE = 2048
ROUND_COUNT = 4

_COMPARISON_BATCH_SIZE = 1024
_SEARCH_STAGE = "Finding duplicates"


def find_similar_rows(
    space: FeatureSpace, row: int, count: int, progress: ProgressCallback = ignore_progress
) -> Ints:
    """Return the `count` other rows of `space.rows` most similar to `row`, most similar first."""
    query = space.project_rows(np.array([row]))[0]
    rows, points = space.get_cached(
        _quantise_points, stage="Finding similar images", progress=progress
    )
    similarities = np.concatenate(
        [points[chunk] @ query for chunk in iterate_chunks(*points.shape)]
    )
    similar_rows = rows[np.argsort(-similarities, kind="stable")[: count + 1]]
    return similar_rows[similar_rows != row][:count]


def find_duplicate_groups(
    space: FeatureSpace,
    compare_images: ImageComparator,
    progress: ProgressCallback = ignore_progress,
) -> list[Ints]:
    """Return groups of two or more rows (each ascending), largest first.

    `compare_images` has matched every row of a group with its first, so groups do not chain.
    """
    if len(space.rows) < 2:
        return []
    rows, points = space.get_cached(_quantise_points, stage=_SEARCH_STAGE, progress=progress)

    def compare_indices(first_indices: Ints, second_indices: Ints) -> Mask:
        match_mask = np.empty(len(first_indices), bool)
        for start in range(0, len(first_indices), _COMPARISON_BATCH_SIZE):
            progress("Comparing likely duplicates", start, len(first_indices))
            batch = slice(start, start + _COMPARISON_BATCH_SIZE)
            match_mask[batch] = compare_images(
                rows[first_indices[batch]], rows[second_indices[batch]]
            )
        return match_mask

    rng = np.random.default_rng(space.seed)
    roots = np.arange(len(rows))
    for _ in range(ROUND_COUNT):
        root_indices = np.flatnonzero(roots == np.arange(len(rows)))
        buckets = _partition_points(points, root_indices, rng, progress)
        candidates = np.full((len(rows), CANDIDATE_COUNT), -1)
        for bucket_index, bucket in enumerate(buckets):
            progress(_SEARCH_STAGE, bucket_index, len(buckets))
            candidates[bucket] = _find_candidates(points[bucket].astype(np.float32), bucket)
        for candidate_column in candidates.T:
            _merge_groups(roots, candidate_column, compare_indices)
        if len(buckets) == 1:
            break
    grouped_indices = np.flatnonzero(np.bincount(roots)[roots] > 1)
    groups = [rows[members] for members in _group_values(roots[grouped_indices], grouped_indices)]
    return sorted(groups, key=len, reverse=True)


def _quantise_points(
    space: FeatureSpace, stage: str, progress: ProgressCallback
) -> tuple[Ints, Ints]:
    """Return the rows, ascending, and their points in 16-bit fixed point, to halve the memory."""
    rows = np.sort(space.rows)
    points = np.empty((len(rows), space.project_rows(rows[:1]).shape[1]), np.int16)
    for chunk in iterate_chunks(len(rows), 256):
        progress(stage, chunk.start, len(rows))
        points[chunk] = np.rint(space.project_rows(rows[chunk]) * np.iinfo(np.int16).max)
    return rows, points


def _group_values(keys: Ints, values: Ints) -> list[Ints]:
    """Return the `values` of each distinct key, by ascending key."""
    order = np.argsort(keys, kind="stable")
    return np.split(values[order], np.unique(keys[order], return_index=True)[1])[1:]


def _partition_points(
    points: Ints, indices: Ints, rng: np.random.Generator, progress: ProgressCallback
) -> list[Ints]:
    """Split `indices` by nearest random centre into ascending buckets of bounded size."""
    if len(indices) <= MAX_BUCKET_SIZE:
        return [indices]
    centres = points[rng.choice(indices, 2 * len(indices) // MAX_BUCKET_SIZE)].astype(np.float32)
    direction = rng.standard_normal(len(points[0]), np.float32)
    nearest, offsets = np.empty(len(indices), np.intp), np.empty(len(indices), np.float32)
    for chunk in iterate_chunks(len(indices), max(len(centres), points.shape[1])):
        progress(_SEARCH_STAGE, chunk.start, len(indices))
        block = points[indices[chunk]].astype(np.float32)
        nearest[chunk], offsets[chunk] = (block @ centres.T).argmax(axis=1), block @ direction
    order = np.argsort(offsets, kind="stable")
    return [
        np.sort(bucket)
        for cluster in _group_values(nearest[order], indices[order])
        for bucket in np.array_split(cluster, -(-len(cluster) // MAX_BUCKET_SIZE))
    ]


def _find_candidates(points: Floats, bucket: Ints) -> Ints:
    """Return each member's most similar earlier members of `bucket`, padded with -1."""
    candidates = np.full((len(bucket), CANDIDATE_COUNT), -1)
    for chunk in iterate_chunks(len(bucket), 2 * MAX_BUCKET_SIZE):
        similarities = points[chunk] @ points[: chunk.stop].T
        similarities[:, chunk][~np.tri(len(similarities), k=-1, dtype=bool)] = -np.inf
        indices = np.arange(len(similarities))
        for rank in range(CANDIDATE_COUNT):
            nearest = similarities.argmax(axis=1)
            valid_mask = similarities[indices, nearest] > -np.inf
            candidates[chunk, rank] = np.where(valid_mask, bucket[nearest], -1)
            similarities[indices, nearest] = -np.inf
    return candidates


def _merge_groups(roots: Ints, candidates: Ints, compare_indices: ImageComparator) -> None:
    """Attach each root to its candidate's root if they match, updating `roots` in place."""
    sources = np.flatnonzero((candidates >= 0) & (roots == np.arange(len(roots))))
    candidate_roots = roots[candidates]
    # A source's target is only known once its candidate is processed, so go by dependency depth.
    depths = np.zeros_like(roots)
    for source, candidate_root in zip(sources, candidate_roots[sources], strict=True):
        depths[source] = depths[candidate_root] + 1
    for batch in _group_values(depths[sources], sources):
        targets = roots[candidate_roots[batch]]
        match_mask = compare_indices(targets, batch)
        roots[batch[match_mask]] = targets[match_mask]
    # The members of a merged group move to the new root if they match it, or else become roots.
    orphans = np.flatnonzero(roots[roots] != roots)
    targets = roots[roots[orphans]]
    roots[orphans] = np.where(compare_indices(targets, orphans), targets, orphans)
