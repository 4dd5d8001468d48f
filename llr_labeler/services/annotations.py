"""Editing annotations and classes. Each method is one undo step."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from llr_labeler.arrays import Ints, deduplicate_indices, factorize_values
from llr_labeler.domain import annotation_rules
from llr_labeler.domain.annotations import NO_CLASS, AnnotationValue, Status
from llr_labeler.domain.assignments import Assignment, AssignmentKind
from llr_labeler.domain.classes import normalize_class_name
from llr_labeler.domain.snapshot import LabelSnapshot
from llr_labeler.services.assignments import AssignmentService
from llr_labeler.services.store import ProjectStore, UndoResult

_STEP_VERBS = {Status.LABELLED: "Label", Status.SKIPPED: "Skip", Status.JUNK: "Junk"}


def format_step_title(verb: str, image_count: int) -> str:
    return f"{verb} {image_count:,} image{'' if image_count == 1 else 's'}"


class AnnotationService:
    def __init__(self, store: ProjectStore, assignments: AssignmentService) -> None:
        self._store = store
        self._assignments = assignments

    def annotate_rows(
        self, rows: Ints, value: AnnotationValue, prediction_shown: bool = False
    ) -> None:
        """Give every row `value`; a name creates its class. Skipping leaves labels unchanged."""
        rows = np.asarray(rows, int)
        if value == Status.UNANNOTATED:
            with self._store.edit(format_step_title("Unlabel", len(rows))) as changes:
                annotation_rules.remove_annotations(changes, deduplicate_indices(rows))
        else:
            self._write_annotations(rows, [value], np.zeros_like(rows), prediction_shown)

    def annotate_values(
        self, values: Mapping[int, AnnotationValue], prediction_shown: bool = False
    ) -> None:
        """Give each row its own value, which must not be UNANNOTATED."""
        rows = np.fromiter(values, int)
        self._write_annotations(rows, *factorize_values(values.values()), prediction_shown)

    def label_rows(self, rows: Ints, names: Collection[str], prediction_shown: bool) -> None:
        for name in names:
            if not isinstance(name, str):
                normalize_class_name(name)  # raises the error for an invalid name
        self._write_annotations(rows, *factorize_values(names), prediction_shown)

    def undo_step(self) -> UndoResult | None:
        return self._store.replay_step(is_undo=True)

    def redo_step(self) -> UndoResult | None:
        return self._store.replay_step(is_undo=False)

    def _write_annotations(
        self, rows: Ints, values: list[AnnotationValue], value_indices: Ints, prediction_shown: bool
    ) -> None:
        if not len(rows):
            return
        statuses = [Status.LABELLED if isinstance(value, str) else value for value in values]
        status_by_row = np.array(statuses, np.int8)[value_indices]

        def get_applicable_indices(snapshot: LabelSnapshot) -> Ints:
            # Of a repeated row, the last occurrence applies.
            indices = np.sort(len(rows) - 1 - np.unique(rows[::-1], return_index=True)[1])
            is_labelled = snapshot.class_ids[rows[indices]] >= 0
            return indices[~(is_labelled & (status_by_row[indices] == Status.SKIPPED))]

        indices = get_applicable_indices(snapshot := self._store.snapshot)
        title = format_step_title(_STEP_VERBS[min(statuses)], len(indices))
        with self._store.edit(title, rows[indices], for_annotation=True) as changes:
            if changes.snapshot is not snapshot:  # another process or thread has made an edit
                indices = indices[np.isin(indices, get_applicable_indices(changes.snapshot))]
            class_ids = [
                changes.classes.ensure_class(value).id if isinstance(value, str) else NO_CLASS
                for value in values
            ]
            annotation_rules.annotate_rows(
                changes,
                rows[indices],
                status_by_row[indices],
                np.array(class_ids)[value_indices[indices]],
                self._get_blind_assignments(rows[indices]),
                prediction_shown and Status.LABELLED in statuses,
            )

    def _get_blind_assignments(self, rows: Ints) -> Mapping[int, Assignment]:
        """Return the assignments, without those checks among `rows` whose prediction was seen.

        Undoing an answer that was given with a prediction shown does not make the next one blind.
        """
        assignments, store = self._assignments.get_assignments(), self._store
        check_rows = [row for row, (kind, _) in assignments.items() if kind == AssignmentKind.CHECK]
        rows = rows[np.isin(rows, check_rows)]
        exposed_mask = store.repository.annotations.find_exposed_mask(store.item_ids[rows])
        exposed_rows = set(rows[exposed_mask].tolist())
        return {row: assignments[row] for row in assignments if row not in exposed_rows}


class ClassService:
    def __init__(self, store: ProjectStore) -> None:
        self._store = store

    def add_classes(self, names: Iterable[str]) -> None:
        with self._store.edit("Add classes") as changes:
            for name in names:
                changes.classes.ensure_class(name)

    def rename_class(self, name: str, new_name: str) -> None:
        with self._store.edit(f"Rename {name}") as changes:
            changes.classes.rename_class(name, new_name)

    def merge_classes(self, name: str, target_name: str) -> None:
        with self._store.edit(f"Merge {name} into {target_name}") as changes:
            changes.classes.get_class(target_name)  # a target of None must not delete the class
            annotation_rules.remove_class(changes, name, target_name)

    def delete_class(self, name: str) -> None:
        with self._store.edit(f"Delete {name}") as changes:
            annotation_rules.remove_class(changes, name, None)

    def set_class_key(self, name: str, key: str) -> None:
        with self._store.edit(f"Change the key of {name}") as changes:
            changes.classes.set_key(name, key)
