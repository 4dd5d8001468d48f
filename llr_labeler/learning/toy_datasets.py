"""The two-circles and two-moons datasets: Figures 1 and 2 of Zhang et al."""

from dataclasses import dataclass

import numpy as np

from llr_labeler.arrays import Floats, Ints
from llr_labeler.errors import LabelerError
from llr_labeler.learning.evaluation.replay import replay_strategy
from llr_labeler.learning.feature_space import FeatureSpace

TOY_DATASETS = ("circles", "moons")

_STRATEGIES_BY_TITLE = {
    "AOD": "aod",
    "TED": "ted",
    "Sequential LLRActive": "llr",
    "Convex LLRActive": "llr-convex",
}
_SELECTION_SIZE = 8


@dataclass(frozen=True)
class ToyDataset:
    points: Floats  # (n, 2)
    class_ids: Ints
    selections: dict[str, list[int]]  # by strategy title, in order of selection


def create_toy_dataset(name: str) -> ToyDataset:
    if name not in TOY_DATASETS:
        raise LabelerError(f"The toy dataset must be circles or moons, not {name!r}.")
    clusters = _create_circles() if name == "circles" else _create_moons()
    points = np.vstack(clusters)
    class_ids = np.repeat([0, 1], [len(cluster) for cluster in clusters])
    space = FeatureSpace(points, np.arange(len(points)))
    selections = {
        title: replay_strategy(space, class_ids, strategy, _SELECTION_SIZE, _SELECTION_SIZE)
        for title, strategy in _STRATEGIES_BY_TITLE.items()
    }
    return ToyDataset(points, class_ids, selections)


def _create_arc(point_count: int, turns: float) -> Floats:
    angles = 2 * np.pi * turns * (np.arange(point_count) + 0.5) / point_count
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _create_circles() -> list[Floats]:
    return [2 * _create_arc(32, 1), _create_arc(16, 1)]


def _create_moons() -> list[Floats]:
    upper_arc = _create_arc(100, 0.5) - [0.5, 0.25]
    noise = np.random.default_rng(0).normal(0, 0.06, (2, *upper_arc.shape))
    return [upper_arc + noise[0], noise[1] - upper_arc]
