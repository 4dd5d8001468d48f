"""Queries for the subsets of a directory that the Review page shows."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from llr_labeler.arrays import Ints, Mask, iterate_batches
from llr_labeler.dataset import RowIndex
from llr_labeler.domain.annotations import AnnotationValue
from llr_labeler.domain.predictions import PredictionArrays
from llr_labeler.domain.snapshot import LabelSnapshot
from llr_labeler.domain.validation import validate_choice
from llr_labeler.progress import ProgressCallback, ignore_progress
from llr_labeler.services.extraction import ExtractionService
from llr_labeler.services.predictions import PredictionService
from llr_labeler.services.selection import SelectionService
from llr_labeler.services.store import ProjectStore

VIEWS = {
    "all": "All images",
    "proposed": "Proposed",
    "labelled": "Labelled",
    "unlabelled": "Unlabelled",
    "predicted": "Predicted, surest first",
    "least-sure": "Least sure",
    "accepted": "Accepted predictions",
    "skipped": "Skipped",
    "junk": "Junk",
    "duplicates": "Duplicates",
    "suspects": "Suspected mistakes",
    "disagreements": "Disagreements",
    "similar": "Similar images",
    "selected": "Chosen images",
}
SOURCES = ("human", "predicted", "accepted")
_MAX_SIMILAR_ROWS = 500


@dataclass(frozen=True)
class Query:
    view: str = "all"
    rows: Sequence[int] | Ints = ()  # the rows of "selected", or the example of "similar"
    class_id: int | None = None  # labelled or predicted
    source: str | None = None
    confidence_range: tuple[float, float] = (0.0, 1.0)  # any narrower one excludes labels
    subdirectory: str = ""
    file_name: str = ""  # a substring, in any letter case

    @property
    def uses_predictions(self) -> bool:
        """Whether matching reveals something about a row's prediction."""
        return (
            self.class_id is not None
            or self.confidence_range != (0, 1)
            or self.source in ("predicted", "accepted")
            or self.view in ("predicted", "least-sure", "accepted")
        )


@dataclass(frozen=True, eq=False)
class QueryResult:
    rows: Ints
    predictions: PredictionArrays  # by listing row; empty unless the query `uses_predictions`
    suggestions: dict[int, AnnotationValue] = field(default_factory=dict)  # by row
    group_numbers: dict[int, int] = field(default_factory=dict)  # each row's duplicate group


class ReviewService:
    def __init__(
        self,
        store: ProjectStore,
        index: RowIndex,
        extraction: ExtractionService,
        predictions: PredictionService,
        selection: SelectionService,
    ) -> None:
        self._store = store
        self._index = index
        self._extraction = extraction
        self._predictions = predictions
        self._selection = selection

    def run_query(self, query: Query, progress: ProgressCallback = ignore_progress) -> QueryResult:
        """A query that uses predictions never matches a pending or skipped check."""
        snapshot = self._store.snapshot
        if query.uses_predictions:
            predictions = self._predictions.predict_visible(progress)
        else:
            predictions = PredictionArrays.create_empty(len(snapshot))
        result = self._evaluate_view(query, snapshot, predictions, progress)
        rows = result.rows[_compute_filter_mask(query, snapshot, predictions)[result.rows]]
        if query.subdirectory or query.file_name:
            rows = self._filter_by_path(rows, query)
        if query.uses_predictions:
            rows = self._predictions.exclude_blind_rows(rows)
        return replace(result, rows=rows)

    def find_similar_rows(
        self, row: int, count: int, progress: ProgressCallback = ignore_progress
    ) -> Ints:
        """Return up to `count` other rows, most similar first; none if `row` has no features."""
        from llr_labeler.learning.analysis.similarity import find_similar_rows

        models = self._extraction.models
        if not models.table.ready_mask[row]:
            return np.empty(0, int)
        return find_similar_rows(models.get_space(), row, count, progress)

    def find_duplicate_groups(self, progress: ProgressCallback = ignore_progress) -> list[Ints]:
        """Return groups of rows, largest first."""
        from llr_labeler.learning.analysis.similarity import find_duplicate_groups

        models = self._extraction.models
        return find_duplicate_groups(models.get_space(), models.table.compare_images, progress)

    def find_suspects(self) -> dict[int, str]:
        """Return {row: suggested class} for doubtful labels, most doubtful first."""
        from llr_labeler.learning.analysis.suspects import find_suspects

        snapshot, models = self._store.snapshot, self._extraction.models
        rows = models.filter_ready(snapshot.labelled_rows)
        if len(np.unique(snapshot.class_ids[rows])) < 2:
            return {}
        indices, class_ids, _ = find_suspects(models.get_space(), rows, snapshot.class_ids[rows])
        return dict(zip(rows[indices].tolist(), snapshot.get_class_names(class_ids), strict=True))

    def _find_conflicts(self) -> dict[int, AnnotationValue]:
        with self._store.read() as repository:
            rows = np.flatnonzero(self._store.snapshot.conflict_mask)
            annotations = repository.annotations.load_annotations(self._store.item_ids[rows])
            pairs = zip(rows.tolist(), annotations, strict=True)
            return {row: annotation.conflict for row, annotation in pairs if annotation.conflict}

    def _evaluate_view(
        self,
        query: Query,
        snapshot: LabelSnapshot,
        predictions: PredictionArrays,
        progress: ProgressCallback,
    ) -> QueryResult:
        rows: Ints
        match validate_choice("view", query.view, VIEWS):
            case "all":
                rows = np.flatnonzero(self._extraction.models.get_readable_mask())
            case "unlabelled":
                is_readable = self._extraction.models.get_readable_mask()
                rows = np.flatnonzero(snapshot.unlabelled_mask & is_readable)
            case "accepted":
                rows = np.flatnonzero(snapshot.accepted_class_ids >= 0)
            case "skipped":
                rows = np.flatnonzero(snapshot.skipped_mask)
            case "junk":
                rows = np.flatnonzero(snapshot.junk_mask)
            case "proposed":
                rows = self._selection.get_proposed_rows()
            case "labelled":
                rows = snapshot.labelled_rows[::-1]
            case "predicted" | "least-sure":
                rows = np.flatnonzero(predictions.class_ids >= 0)
                step = -1 if query.view == "predicted" else 1
                rows = rows[np.argsort(predictions.confidence[rows])[::step]]
            case "selected":
                rows = np.asarray(query.rows, int)
            case "similar":
                rows = self._extraction.models.filter_ready(np.asarray(query.rows[:1], int))
                if len(rows):
                    similar_rows = self.find_similar_rows(rows.item(), _MAX_SIMILAR_ROWS, progress)
                    rows = np.concatenate([rows, similar_rows])
            case "duplicates":
                groups = enumerate(self.find_duplicate_groups(progress), start=1)
                numbers = {row: number for number, group in groups for row in group.tolist()}
                return QueryResult(np.fromiter(numbers, int), predictions, group_numbers=numbers)
            case view:
                suggestions = self.find_suspects() if view == "suspects" else self._find_conflicts()
                return QueryResult(np.fromiter(suggestions, int), predictions, {**suggestions})
        return QueryResult(rows, predictions)

    def _filter_by_path(self, rows: Ints, query: Query) -> Ints:
        prefix = (
            query.subdirectory
            and _normalize_text(query.subdirectory).replace("\\", "/").strip("/") + "/"
        )
        file_name = _normalize_text(query.file_name)
        matches = (
            path.startswith(prefix) and file_name in path.rpartition("/")[2]
            for batch in iterate_batches(rows)
            for path in map(_normalize_text, self._index.get_paths(batch))
        )
        return rows[np.fromiter(matches, bool, len(rows))]


def _compute_filter_mask(
    query: Query, snapshot: LabelSnapshot, predictions: PredictionArrays
) -> Mask:
    mask, is_predicted = np.ones(len(snapshot), bool), predictions.class_ids >= 0
    if query.class_id is not None:
        mask &= (snapshot.class_ids == query.class_id) | (predictions.class_ids == query.class_id)
    if query.source:
        is_accepted = snapshot.accepted_class_ids >= 0
        source_masks = (snapshot.labelled_mask, is_predicted & ~is_accepted, is_accepted)
        mask &= source_masks[SOURCES.index(validate_choice("source", query.source, SOURCES))]
    low, high = query.confidence_range
    if (low, high) != (0, 1):
        mask &= is_predicted & (predictions.confidence >= low) & (predictions.confidence <= high)
    return mask


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()
