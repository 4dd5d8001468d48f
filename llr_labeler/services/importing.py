"""Importing labels from label files and from other project files."""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from llr_labeler.arrays import Ints, Mask, factorize_values, iterate_batches
from llr_labeler.dataset import ImageReader, RowIndex
from llr_labeler.domain.annotations import NO_CLASS, Annotation, AnnotationValue, Origin, Status
from llr_labeler.domain.change_set import ChangeSet
from llr_labeler.domain.classes import normalize_class_name
from llr_labeler.formats import read_labels
from llr_labeler.progress import ProgressCallback, ignore_progress
from llr_labeler.services.file_tracker import FileTracker
from llr_labeler.services.store import ProjectStore
from llr_labeler.storage.project_files import open_migrated_copy, translate_errors
from llr_labeler.storage.repository import ProjectRepository

_MAX_EXAMPLES = 3
_ALL_ANNOTATIONS = sys.maxsize
# The fields of another project's annotations that a merge reads, with their array types.
_MERGED_FIELDS = {
    "id": int,
    "origin": np.int8,
    "author": object,
    "time": float,
    "prediction_shown": bool,
}


@dataclass
class ImportReport:
    added: int = 0
    agreed: int = 0
    conflicts: list[str] = field(default_factory=list)  # paths that had a different annotation
    overwritten: bool = False
    unmatched: list[str] = field(default_factory=list)
    ambiguous: list[str] = field(default_factory=list)
    predicted: int = 0
    notes: list[str] = field(default_factory=list)
    kappa: float | None = None  # Cohen's, over the images that both sides annotated

    def summary(self) -> str:
        lines = [f"Labels added: {self.added:,}."]
        if self.agreed:
            lines.append(f"Already labelled the same: {self.agreed:,}.")
        action = "replaced" if self.overwritten else "kept as they were, listed under Disagreements"
        for heading, names in (
            (f"Already labelled differently ({action})", self.conflicts),
            ("Matching no image", self.unmatched),
            ("Ambiguous, so left out", self.ambiguous),
        ):
            if names:
                examples = ", ".join(names[:_MAX_EXAMPLES] + ["…"] * (len(names) > _MAX_EXAMPLES))
                lines.append(f"{heading}: {len(names):,} ({examples}).")
        if self.predicted:
            lines.append(f"Predictions passed over: {self.predicted:,}.")
        if self.kappa is not None:
            shared_count = self.agreed + len(self.conflicts)
            lines.append(
                f"Agreement on {shared_count:,} shared images: Cohen's kappa {self.kappa:.2f}."
            )
        return "\n".join(lines + self.notes)


@dataclass(frozen=True, eq=False)
class IncomingAnnotations:
    rows: Ints
    values: list[AnnotationValue]  # class names, and Status.JUNK
    value_indices: Ints  # an index into `values` for each row
    fields: dict[str, np.ndarray]  # other `AnnotationBatch` fields, by row


class ImportService:
    """Each import or merge is one undo step."""

    def __init__(
        self, store: ProjectStore, index: RowIndex, reader: ImageReader, tracker: FileTracker
    ) -> None:
        self._store = store
        self._index = index
        self._reader = reader
        self._tracker = tracker

    def import_file(
        self, source: Path, overwrite: bool, progress: ProgressCallback
    ) -> ImportReport:
        """`source` is a label file or a directory of class subdirectories."""
        listing = self._index.listing
        class_names = [record.name for record in self._store.snapshot.classes.values()]
        content = read_labels(source, listing.directory, listing.paths, class_names, progress)
        report = ImportReport(
            overwritten=overwrite,
            unmatched=content.unmatched,
            ambiguous=content.ambiguous,
            predicted=content.predicted,
            notes=content.notes,
        )
        rows = self._index.get_rows(content.labels)
        fields = {
            "origin": np.full(len(rows), Origin.IMPORTED, np.int8),
            "prediction_shown": np.zeros(len(rows), bool),
        }
        incoming = IncomingAnnotations(rows, *factorize_values(content.labels.values()), fields)
        last_replaceable_id = _ALL_ANNOTATIONS if overwrite else 0
        self.apply_annotations(
            f"Import {source.name}", incoming, last_replaceable_id, report, progress
        )
        return report

    def merge_project(
        self, file: Path, overwrite: bool = False, progress: ProgressCallback = ignore_progress
    ) -> ImportReport:
        """Import the labels and junk marks of the project `file`, with their author and time."""
        report = ImportReport(overwritten=overwrite)
        with open_migrated_copy(file) as connection, translate_errors(file):
            source = ProjectRepository(connection)
            class_names = {id: record.name for id, record in source.load_classes().items()}
            incoming, _ = self.read_project(source, class_names, 0, report, progress)
        last_replaceable_id = _ALL_ANNOTATIONS if overwrite else 0
        self.apply_annotations(
            f"Merge {file.name}", incoming, last_replaceable_id, report, progress
        )
        return report

    def read_project(
        self,
        source: ProjectRepository,
        class_names: dict[int, str],
        last_ignored_id: int,
        report: ImportReport,
        progress: ProgressCallback = ignore_progress,
    ) -> tuple[IncomingAnnotations, Ints]:
        """Return the labels and junk marks of `source`, and the rows that it skipped.

        Annotations with an id of at most `last_ignored_id` are left out.
        """
        tracker = FileTracker(source.files, self._index, self._reader)
        tracker.get_cached_fingerprints = self._tracker.get_cached_fingerprints
        tracker.match_records(progress=progress, annotated_only=True)
        dtypes = _MERGED_FIELDS | dict.fromkeys(("item_id", "status", "sequence_number"), int)
        dtypes["class_id"] = object
        item_ids = source.annotations.load_annotated_items()
        columns = {name: np.empty(len(item_ids), dtype) for name, dtype in dtypes.items()}
        for indices in iterate_batches(np.arange(len(item_ids))):
            annotations = source.annotations.load_annotations(item_ids[indices])
            for name, values in zip(
                Annotation._fields, zip(*annotations, strict=True), strict=True
            ):
                if name in columns:
                    columns[name][indices] = (
                        list(map(sys.intern, values)) if name == "author" else values
                    )

        rows = tracker.row_map.find_rows(item_ids)
        is_recent, is_skipped = columns["id"] > last_ignored_id, columns["status"] == Status.SKIPPED
        report.unmatched = tracker.find_record_paths(item_ids[is_recent & ~is_skipped & (rows < 0)])
        indices = np.flatnonzero(is_recent & ~is_skipped & (rows >= 0))
        indices = indices[np.argsort(columns["sequence_number"][indices], kind="stable")]
        class_ids, value_indices = factorize_values(columns["class_id"][indices])
        incoming = IncomingAnnotations(
            rows[indices],
            [class_names[id] if id else Status.JUNK for id in class_ids],
            value_indices,
            {name: columns[name][indices] for name in _MERGED_FIELDS if name != "id"},
        )
        return incoming, rows[is_recent & is_skipped & (rows >= 0)]

    def apply_annotations(
        self,
        title: str | None,
        incoming: IncomingAnnotations,
        last_replaceable_id: int,
        report: ImportReport,
        progress: ProgressCallback = ignore_progress,
    ) -> None:
        """A differing annotation is replaced if its id is at most `last_replaceable_id`."""
        rows = incoming.rows
        with self._store.edit(
            title, rows, for_annotation=True, needs_backup=True, progress=progress
        ) as changes:
            current = changes.snapshot.columns.select_rows(rows)
            incoming_ids = _look_up_class_ids(changes, incoming.values)[incoming.value_indices]
            is_shared = np.isin(current.status, (Status.LABELLED, Status.JUNK))
            is_conflict = is_shared & (current.class_ids != incoming_ids)
            is_replaced = is_conflict.copy()
            is_replaced[is_conflict] = self._find_replaceable(
                rows[is_conflict], last_replaceable_id
            )
            _add_annotations(changes, incoming, ~is_shared | is_replaced)
            _record_conflicts(changes, incoming, is_conflict & ~is_replaced)
        report.added = int(np.count_nonzero(~is_shared))
        report.agreed = int(np.count_nonzero(is_shared & ~is_conflict))
        report.conflicts = self._index.get_paths(rows[is_conflict])
        report.kappa = _compute_kappa(current.class_ids[is_shared], incoming_ids[is_shared])

    def _find_replaceable(self, rows: Ints, last_replaceable_id: int) -> Mask:
        if last_replaceable_id in (0, _ALL_ANNOTATIONS):
            return np.full(len(rows), bool(last_replaceable_id))
        annotations = self._store.repository.annotations.load_annotations(
            self._store.item_ids[rows]
        )
        return np.array([annotation.id <= last_replaceable_id for annotation in annotations], bool)


def _look_up_class_ids(changes: ChangeSet, values: list[AnnotationValue]) -> Ints:
    """Return NO_CLASS for junk, and a distinct lower number for a class that does not exist."""
    class_ids = np.full(len(values), NO_CLASS)
    for index, value in enumerate(values):
        if isinstance(value, str):
            record = changes.classes.find_class(value)
            class_ids[index] = record.id if record else NO_CLASS - 1 - index
    return class_ids


def _add_annotations(changes: ChangeSet, incoming: IncomingAnnotations, mask: Mask) -> None:
    value_indices = incoming.value_indices[mask]
    class_ids = np.full(len(incoming.values), NO_CLASS)
    for index in np.unique(value_indices).tolist():
        if isinstance(value := incoming.values[index], str):
            class_ids[index] = changes.classes.ensure_class(value).id
    class_ids = class_ids[value_indices]
    changes.add_annotations(
        incoming.rows[mask],
        status=np.where(class_ids == NO_CLASS, Status.JUNK, Status.LABELLED),
        class_id=class_ids,
        sequence_number=changes.allocate_sequence_numbers(len(class_ids)),
        outside_sampling=True,
        **{name: column[mask] for name, column in incoming.fields.items()},
    )


def _record_conflicts(changes: ChangeSet, incoming: IncomingAnnotations, mask: Mask) -> None:
    rows, value_indices = incoming.rows[mask], incoming.value_indices[mask]
    for index in np.unique(value_indices).tolist():
        fields: dict[str, Any] = {"conflict_status": Status.JUNK.value, "conflict_class": None}
        if isinstance(value := incoming.values[index], str):
            name = normalize_class_name(value)
            fields = {"conflict_status": Status.LABELLED.value, "conflict_class": name}
        changes.amend_annotations(rows[value_indices == index], **fields)


def _compute_kappa(first_ids: Ints, second_ids: Ints) -> float | None:
    """Return None where Cohen's kappa is undefined: with no pairs, or one class throughout."""
    if len(np.union1d(first_ids, second_ids)) < 2:
        return None
    if np.array_equal(first_ids, second_ids):
        return 1.0  # importing scikit-learn takes longer than most imports of labels
    from sklearn.metrics import cohen_kappa_score

    return float(cohen_kappa_score(first_ids, second_ids))
