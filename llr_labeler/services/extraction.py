"""Choosing and computing the features that a project uses."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from llr_labeler import features
from llr_labeler.arrays import Floats
from llr_labeler.dataset import ImageReader
from llr_labeler.progress import ProgressCallback, ignore_progress
from llr_labeler.services.file_tracker import FileTracker
from llr_labeler.services.images import ImageService
from llr_labeler.services.model_cache import ModelCache
from llr_labeler.services.settings import SettingsService, is_embedding_file, normalize_options

FALLBACK_FEATURES = "color"

logger = logging.getLogger(__name__)


class ExtractionService:
    """`models` is replaced when the features or the seed change."""

    def __init__(
        self,
        reader: ImageReader,
        settings: SettingsService,
        tracker: FileTracker,
        images: ImageService,
        are_features_explicit: bool,
    ) -> None:
        self.notice = ""  # why the features in use are not those requested
        self._images = images
        self._index = images.index
        self._reader = reader
        self._settings = settings
        self._tracker = tracker
        name = settings.current.features
        if not are_features_explicit and is_embedding_file(name) and not Path(name).is_file():
            self._set_notice(f"{name} is gone, so features are chosen automatically.")
            settings.current = replace(settings.current, features="auto")
        self.models = self._create_models(settings.current.features, settings.current.seed)

    @property
    def feature_name(self) -> str:
        """The features in use; never "auto"."""
        return str(self.models.table.name)

    @property
    def is_complete(self) -> bool:
        return self.models.table.is_complete

    @property
    def unreadable_count(self) -> int:
        return len(self.models.table.unreadable)

    def get_unreadable_files(self) -> dict[str, str]:
        reasons = self.models.table.unreadable
        return {self._index.listing.paths[row]: reasons[row] for row in sorted(reasons)}

    def get_readable_paths(self) -> list[str]:
        return self._index.get_paths(np.flatnonzero(self.models.get_readable_mask()))

    def get_readable_features(self) -> Floats:
        models = self.models
        matrix = models.table.matrix
        return matrix[models.get_readable_mask()] if models.table.unreadable else matrix

    def get_download_size(self) -> int:
        """Return the bytes that `extract_features` would download first."""
        return 0 if self.is_complete else features.get_download_size(self.feature_name)

    def extract_features(
        self, progress: ProgressCallback = ignore_progress, download: bool = True
    ) -> None:
        """Compute the missing features; if their model is unavailable, use FALLBACK_FEATURES."""
        was_complete = self.is_complete
        try:
            if self.get_download_size():
                if not download:
                    raise features.ModelUnavailableError("The model has not been downloaded.")
                features.download_model(self.feature_name, progress)
            self.models.table.extract_missing(progress)
        except features.ModelUnavailableError as error:
            self._switch_features(FALLBACK_FEATURES, self._settings.current.seed)
            self._set_notice(
                f"Using {FALLBACK_FEATURES} features, which are less accurate. {error}"
            )
            self.models.table.extract_missing(progress)
        if not was_complete:
            self._images.complete_records()

    def apply_options(self, options: dict[str, Any], persist: bool) -> None:
        """Change settings, and switch to other features if they require it."""
        options, old = normalize_options(options), self._settings.current
        new = replace(old, **options)
        retries_fallback = "features" in options and self.notice
        if (old.features, old.seed) != (new.features, new.seed) or retries_fallback:
            self._switch_features(new.features, new.seed)
        self._settings.current = new
        if persist:
            self._settings.save_options(options)

    def close(self) -> None:
        self.models.close()

    def _create_models(self, name: str, seed: int) -> ModelCache:
        name = features.choose_extractor(self._reader) if name == "auto" else name
        table = features.FeatureTable(self._reader, name)
        self._tracker.get_cached_fingerprints = table.get_cached_fingerprints
        return ModelCache(table, seed)

    def _switch_features(self, name: str, seed: int) -> None:
        old_table, self.models = self.models.table, self._create_models(name, seed)
        old_table.close()
        self.notice = ""

    def _set_notice(self, notice: str) -> None:
        self.notice = notice
        logger.warning("%s", notice)
