"""Seconds for the default learner to refit and select a batch, up to a million images.

The features are Fashion-MNIST pixels in a float16 memory map; shifted and mirrored copies make up
the larger sizes. Takes about two minutes, and needs an otherwise idle machine.
"""

import tempfile
import time
from functools import partial
from itertools import cycle, product
from pathlib import Path
from unittest.mock import patch

import numpy as np
from skactiveml.pool import MaxHerding

from benchmarks.baselines import BATCH_SIZE, UNLABELLED, NormalizedFeatures
from benchmarks.datasets import load_fashion_mnist
from benchmarks.timing import measure_seconds
from llr_labeler.learning.classifiers import DEFAULT_CLASSIFIER, laprls
from llr_labeler.learning.classifiers.fitted_model import FittedModel
from llr_labeler.learning.evaluation.replay import replay_strategy
from llr_labeler.learning.feature_space import FeatureSpace
from llr_labeler.learning.strategies import DEFAULT_STRATEGY, SelectionContext, create_strategy

IMAGE_COUNTS = (10_000, 100_000, 1_000_000)
SELECTED_LABEL_COUNTS = (100, 500)
RANDOM_LABEL_COUNTS = (2000, 10_000, 50_000)
# Never labelled, and never the source of a labelled copy.
TEST_ROWS = np.arange(60_000, 70_000)
PREDICTION_BATCH_SIZE = 10_000


def write_features(features: np.ndarray, images: np.ndarray) -> None:
    transforms = cycle(product((0, 1, -1), (0, 1, -1), (1, -1)))
    for start in range(0, len(features), len(images)):
        y_shift, x_shift, x_step = next(transforms)
        copies = np.roll(images[: len(features) - start, :, ::x_step], (y_shift, x_shift), (1, 2))
        features[start : start + len(copies)] = copies.reshape(len(copies), -1) / np.float32(255)


def run_round(space: FeatureSpace, class_ids: np.ndarray, rows: np.ndarray) -> FittedModel:
    """Select the next batch and refit the classifier, with `rows` labelled."""
    candidate_mask = np.ones(len(space.features), bool)
    candidate_mask[rows] = False
    context = SelectionContext(rows, class_ids[rows], rows[:0], candidate_mask)
    create_strategy(DEFAULT_STRATEGY, space).select_rows(BATCH_SIZE, context)
    return FittedModel(DEFAULT_CLASSIFIER, space, rows, class_ids[rows])


def time_incremental_rounds(space: FeatureSpace, class_ids: np.ndarray, rows: np.ndarray) -> float:
    """Return the median of the last five rounds up to `rows`, each with a new batch of labels."""
    space = FeatureSpace(space.features, space.rows)
    prefixes = (rows[: len(rows) - BATCH_SIZE * offset] for offset in range(5, -1, -1))
    run_round(space, class_ids, next(prefixes))
    return measure_seconds(lambda: run_round(space, class_ids, next(prefixes)), 5)


def time_max_herding(features: np.ndarray, class_ids: np.ndarray, rows: np.ndarray) -> float:
    points = NormalizedFeatures(features.astype(np.float32), 0).points
    labels = np.full(len(points), UNLABELLED)
    labels[rows] = class_ids[rows]
    strategy = MaxHerding(missing_label=UNLABELLED, random_state=0)
    return measure_seconds(lambda: strategy.query(points, labels, batch_size=BATCH_SIZE), 3)


def report_prediction_time(model: FittedModel, image_count: int) -> None:
    start = time.perf_counter()
    for first_row in range(0, image_count, PREDICTION_BATCH_SIZE):
        model.score_rows(np.arange(first_row, min(first_row + PREDICTION_BATCH_SIZE, image_count)))
    print(f"  every prediction: {time.perf_counter() - start:.1f} s")


def compute_accuracy(model: FittedModel, class_ids: np.ndarray, rows: np.ndarray) -> float:
    return np.mean(model.classes[model.score_rows(rows).argmax(axis=1)] == class_ids[rows])


def report_training_limit(space: FeatureSpace, class_ids: np.ndarray) -> None:
    """Report the cost of MAX_TRAINING_LABELS at 800,000 labels. Both splits include copies."""
    test_mask = space.rows % 70_000 >= TEST_ROWS[0]
    rows = np.random.default_rng(0).permutation(space.rows[~test_mask])[:800_000]
    for limit in (laprls.MAX_TRAINING_LABELS, len(rows)):
        with patch.object(laprls, "MAX_TRAINING_LABELS", limit):
            start = time.perf_counter()
            model = run_round(space, class_ids, rows)
        seconds = time.perf_counter() - start
        accuracy = compute_accuracy(model, class_ids, space.rows[test_mask][::7])
        print(f"  {limit:,} of {len(rows):,} labels: {seconds:.1f} s, {accuracy:.1%} correct")


def report_round_times(features: np.ndarray, class_ids: np.ndarray) -> None:
    for image_count in IMAGE_COUNTS:
        space = FeatureSpace(features[:image_count], np.arange(image_count))
        select_rows = partial(replay_strategy, space, class_ids, DEFAULT_STRATEGY)
        seconds = measure_seconds(partial(select_rows, BATCH_SIZE))
        print(f"{image_count:,} images: set-up and first batch {seconds:.2f} s")
        selected_rows = np.array(select_rows(SELECTED_LABEL_COUNTS[-1], 5 * BATCH_SIZE))
        for label_count in SELECTED_LABEL_COUNTS:
            rows = selected_rows[:label_count]
            seconds = time_incremental_rounds(space, class_ids, rows)
            print(f"  {label_count} labels: refit and next batch {seconds:.3f} s", flush=True)
            if image_count == IMAGE_COUNTS[0]:
                baseline_seconds = time_max_herding(space.features, class_ids, rows)
                ratio = baseline_seconds / seconds
                print(f"    MaxHerding {baseline_seconds:.2f} s, {ratio:.1f} times as long")
    model = run_round(space, class_ids, selected_rows[: SELECTED_LABEL_COUNTS[0]])
    report_prediction_time(model, image_count)
    for label_count in RANDOM_LABEL_COUNTS:
        rows = np.random.default_rng(0).permutation(TEST_ROWS[0])[:label_count]
        seconds = measure_seconds(partial(run_round, space, class_ids, rows), 3)
        model = FittedModel(DEFAULT_CLASSIFIER, space, rows, class_ids[rows])
        print(
            f"  {label_count:,} random labels: refit and next batch {seconds:.2f} s, "
            f"{compute_accuracy(model, class_ids, TEST_ROWS):.1%} correct"
        )
    report_prediction_time(model, image_count)
    report_training_limit(space, class_ids)


def main() -> None:
    images, class_ids = load_fashion_mnist()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        shape = (IMAGE_COUNTS[-1], images[0].size)
        features = np.memmap(Path(directory, "features"), np.float16, "w+", shape=shape)
        write_features(features, images)
        features.flush()
        report_round_times(features, np.resize(class_ids, len(features)))


if __name__ == "__main__":
    main()
