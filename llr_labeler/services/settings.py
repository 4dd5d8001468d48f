"""The options that a project stores."""

import logging
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from llr_labeler.domain.validation import validate_choice, validate_integer
from llr_labeler.errors import LabelerError, SaveError
from llr_labeler.features.names import FEATURES
from llr_labeler.learning.classifiers import CLASSIFIERS, DEFAULT_CLASSIFIER
from llr_labeler.learning.strategies import DEFAULT_STRATEGY, STRATEGIES, StrategyOptions
from llr_labeler.services.store import ProjectStore

MAX_BATCH_SIZE = 500
MAX_NEIGHBORS = 100

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    features: str = "auto"  # or the absolute path of an .npz file
    strategy: str = DEFAULT_STRATEGY
    classifier: str = DEFAULT_CLASSIFIER
    batch_size: int = 10
    checks: bool = True
    n_neighbors: int = StrategyOptions.n_neighbors
    mu: float = StrategyOptions.mu
    seed: int = 0

    def __post_init__(self) -> None:
        if not is_embedding_file(self.features):
            validate_choice("features", self.features, (*FEATURES, "FILE.npz"))
        validate_choice("strategy", self.strategy, STRATEGIES)
        validate_choice("classifier", self.classifier, CLASSIFIERS)
        validate_integer("The batch size", self.batch_size, 1, MAX_BATCH_SIZE)
        validate_integer("The number of neighbours", self.n_neighbors, 1, MAX_NEIGHBORS)
        validate_integer("The seed", self.seed, 0, 2**32 - 1)
        if not 0 < self.mu < float("inf"):
            raise LabelerError(f"mu must be a positive number, not {self.mu!r}.")

    @property
    def strategy_options(self) -> StrategyOptions:
        return StrategyOptions(self.n_neighbors, self.mu)


class SettingsService:
    def __init__(
        self, store: ProjectStore, image_directory: Path, overrides: dict[str, Any]
    ) -> None:
        self.current = replace(Settings(**store.settings.get("options", {})), **overrides)
        self._store = store
        self._image_directory = image_directory

    def resolve_strategy(self, name: str | None) -> str:
        return validate_choice("strategy", name or self.current.strategy, STRATEGIES)

    def resolve_classifier(self, name: str | None) -> str:
        return validate_choice("classifier", name or self.current.classifier, CLASSIFIERS)

    def save_options(self, options: dict[str, Any]) -> None:
        # Defaults are stored too, so that a later release's do not change an existing project.
        options = asdict(self.current) | self._store.settings.get("options", {}) | options
        try:
            self._store.save_settings(options=options, image_directory=str(self._image_directory))
        except SaveError as error:
            logger.warning("%s", error)


def is_embedding_file(features: str) -> bool:
    return features.lower().endswith(".npz")


def normalize_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `options` that are not None, validated and in the form that is stored."""
    for name in options:
        validate_choice("setting", name, [field.name for field in fields(Settings)])
    normalized = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in options.items()
        if value is not None
    }
    if "features" in normalized:
        name = os.fspath(normalized["features"])
        normalized["features"] = str(Path(name).resolve()) if is_embedding_file(name) else name
    Settings(**normalized)
    return normalized
