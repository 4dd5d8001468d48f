"""The two-dimensional layout of the images, and what the Map page colours it by."""

from llr_labeler.arrays import Floats
from llr_labeler.progress import ProgressCallback, ignore_progress
from llr_labeler.services.extraction import ExtractionService
from llr_labeler.services.settings import SettingsService
from llr_labeler.services.store import ProjectStore


class MapService:
    def __init__(
        self, store: ProjectStore, settings: SettingsService, extraction: ExtractionService
    ) -> None:
        self._store = store
        self._settings = settings
        self._extraction = extraction

    def compute_layout(self, progress: ProgressCallback = ignore_progress) -> Floats:
        """Return (rows, 2) coordinates, NaN for a row without features; cached per space."""
        from llr_labeler.learning.analysis.layout import compute_layout

        return self._extraction.models.get_space().get_cached(compute_layout, progress=progress)

    def compute_reconstruction_errors(self, progress: ProgressCallback = ignore_progress) -> Floats:
        """Return each row's LLR reconstruction error, given the labelled rows."""
        from llr_labeler.learning.analysis.layout import compute_reconstruction_errors

        models, options = self._extraction.models, self._settings.current.strategy_options
        rows = models.filter_ready(self._store.snapshot.labelled_rows)
        return compute_reconstruction_errors(models.get_space(), rows, options, progress)
