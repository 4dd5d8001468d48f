"""The data of the map: each image's 2-D position, and its reconstruction error."""

from collections.abc import Iterator

import numpy as np

from llr_labeler.arrays import Floats, Ints
from llr_labeler.learning.analysis.tsne import compute_tsne
from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.graph import deduplicate_points, find_nearest_neighbours
from llr_labeler.learning.llr_active import LLRActive
from llr_labeler.learning.numerics import compute_squared_norms, iterate_chunks, read_float64_rows
from llr_labeler.learning.strategies import StrategyOptions
from llr_labeler.progress import ProgressCallback, ignore_progress

POOL_SIZE = 3000
NEIGHBOUR_COUNT = 15


def compute_layout(space: FeatureSpace, progress: ProgressCallback = ignore_progress) -> Floats:
    """Return float32 positions (n, 2), similar images close together; NaN outside `space.rows`."""
    positions = np.full((len(space.features), 2), np.nan, np.float32)
    if len(space.rows) == 0:
        return positions
    rng = np.random.default_rng(space.seed)
    pool_rows = space.sample_rows(POOL_SIZE)
    points = space.project_rows(pool_rows)
    representatives, _ = deduplicate_points(points)
    pool_rows, points = pool_rows[representatives], points[representatives]
    if len(points) == 1:
        positions[space.rows] = rng.normal(size=(len(space.rows), 2))
        return positions

    neighbours, _ = find_nearest_neighbours(points, min(NEIGHBOUR_COUNT, max(2, len(points) // 5)))
    positions[pool_rows] = pool_positions = compute_tsne(points, neighbours, progress)

    # Any other row gets a similarity-weighted mean of the positions of its nearest pool point and
    # that point's neighbours on the map. Jitter keeps rows from coinciding.
    map_neighbours, map_distances = find_nearest_neighbours(pool_positions, 8)
    neighbourhoods = np.column_stack([np.arange(len(points)), map_neighbours])
    max_spacing = 2 * np.median(map_distances) + 0.1
    jitter_scales = map_distances[:, min(3, len(points) - 2)].clip(0.1, max_spacing) / 2
    outside_rows = np.setdiff1d(space.rows, pool_rows, assume_unique=True)
    stage = "Placing images"
    for rows, similarities in _iterate_similarities(space, outside_rows, points, stage, progress):
        nearest = similarities.argmax(axis=1)
        neighbourhood = neighbourhoods[nearest]
        distances = (1 - np.take_along_axis(similarities, neighbourhood, axis=1)).clip(1e-6)
        weights = (distances[:, :1] / distances) ** 3
        weighted_sums = np.einsum("np,npd->nd", weights, pool_positions[neighbourhood])
        centres = weighted_sums / weights.sum(axis=1)[:, None]
        positions[rows] = centres + jitter_scales[nearest, None] * rng.normal(size=centres.shape)
    return positions


def compute_reconstruction_errors(
    space: FeatureSpace,
    selected_rows: Ints,
    options: StrategyOptions,
    progress: ProgressCallback = ignore_progress,
) -> Floats:
    """Return each row's term of the LLR error (18), float32 (n,); NaN outside `space.rows`."""
    stage = "Measuring what the labels explain"
    errors = np.full(len(space.features), np.nan, np.float32)
    if len(space.rows) == 0:
        return errors
    progress(stage, 0, 0)
    selected_rows = np.unique(selected_rows).astype(np.intp)
    method = LLRActive(options.n_neighbors, options.mu, seed=space.seed)
    pool = method.create_selector(space.features, space.rows).get_pool(len(selected_rows))
    reconstruction = pool.solver.reconstruct_points(pool.compute_selected_mask(selected_rows))

    def compute_errors(rows: Ints, point_indices: Ints) -> Floats:
        residuals = read_float64_rows(space.features, rows) - reconstruction[point_indices]
        return compute_squared_norms(residuals)

    errors[pool.rows] = compute_errors(pool.rows, pool.point_indices)
    # A row outside the pool gets the reconstruction of its most similar pool point.
    outside_rows = np.setdiff1d(space.rows, pool.rows, assume_unique=True)
    points = space.project_rows(pool.representative_rows)
    for rows, similarities in _iterate_similarities(space, outside_rows, points, stage, progress):
        errors[rows] = compute_errors(rows, similarities.argmax(axis=1))
    errors[np.intersect1d(selected_rows, outside_rows, assume_unique=True)] = 0
    return errors


def _iterate_similarities(
    space: FeatureSpace, rows: Ints, points: Floats, stage: str, progress: ProgressCallback
) -> Iterator[tuple[Ints, Floats]]:
    """Yield chunks of `rows`, each with its similarities (chunk, len(points))."""
    for chunk in iterate_chunks(len(rows), max(len(points) // 2, 256)):
        progress(stage, chunk.start, len(rows))
        yield rows[chunk], space.project_rows(rows[chunk]) @ points.T
