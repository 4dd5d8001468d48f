"""An immutable view of a project's annotations, as arrays with an element per listing row."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from llr_labeler.arrays import Ints, Mask
from llr_labeler.domain.annotations import NO_CLASS, AnnotationValue, Origin, Status
from llr_labeler.domain.classes import LabelClass
from llr_labeler.domain.predictions import PredictionArrays


class AnnotationColumns(NamedTuple):
    """The annotation fields that are held in memory. The others are read from storage."""

    status: Ints
    class_ids: Ints  # NO_CLASS unless the status is LABELLED
    origins: Ints
    sequence_numbers: Ints
    outside_sampling: Mask
    has_conflict: Mask

    @classmethod
    def create_empty(cls, row_count: int) -> "AnnotationColumns":
        return cls(
            np.zeros(row_count, np.int8),
            np.full(row_count, NO_CLASS, np.int32),
            np.full(row_count, -1, np.int8),
            np.zeros(row_count, np.int32),
            np.zeros(row_count, bool),
            np.zeros(row_count, bool),
        )

    def select_rows(self, selection: Ints | Mask) -> "AnnotationColumns":
        return AnnotationColumns._make(column[selection] for column in self)


@dataclass(frozen=True, eq=False)
class LabelSnapshot:
    """Any thread may read a snapshot; an edit publishes a new one."""

    columns: AnnotationColumns
    check_rows: Ints  # the items in the evaluation sample
    check_answers: AnnotationColumns  # their last blind answers, in the order of `check_rows`
    population_changes: tuple[tuple[int, int], ...] = ()  # (sequence number, item count)
    all_classes: Mapping[int, LabelClass] = field(default_factory=dict)  # removed ones included
    acceptances: PredictionArrays | None = None  # with class ids as of the audit

    @classmethod
    def create_empty(cls, row_count: int) -> "LabelSnapshot":
        create_columns = AnnotationColumns.create_empty
        return cls(create_columns(row_count), np.empty(0, int), create_columns(0))

    def __len__(self) -> int:
        return len(self.class_ids)

    def replace_annotations(
        self, batches: Iterable[tuple[Ints, AnnotationColumns]]
    ) -> "LabelSnapshot":
        """Return a copy in which each (rows, values) pair of `batches` is applied."""
        columns = AnnotationColumns._make(column.copy() for column in self.columns)
        for rows, values in batches:
            for column, column_values in zip(columns, values, strict=True):
                column[rows] = column_values
        return replace(self, columns=columns)

    @cached_property
    def classes(self) -> dict[int, LabelClass]:
        """The classes in use, by id, in order of creation."""
        return {id: record for id, record in sorted(self.all_classes.items()) if not record.removed}

    @property
    def class_ids(self) -> Ints:
        return self.columns.class_ids

    @property
    def unannotated_mask(self) -> Mask:
        return self.columns.status == Status.UNANNOTATED.value

    @property
    def labelled_mask(self) -> Mask:
        return self.columns.status == Status.LABELLED.value

    @property
    def skipped_mask(self) -> Mask:
        return self.columns.status == Status.SKIPPED.value

    @property
    def junk_mask(self) -> Mask:
        return self.columns.status == Status.JUNK.value

    @property
    def conflict_mask(self) -> Mask:
        return self.columns.has_conflict

    @cached_property
    def unlabelled_mask(self) -> Mask:
        """The rows that are predicted: skipped and accepted ones included, junk excluded."""
        return self.unannotated_mask | self.skipped_mask

    @cached_property
    def labelled_rows(self) -> Ints:
        """Oldest label first."""
        rows = np.flatnonzero(self.labelled_mask)
        return rows[np.argsort(self.columns.sequence_numbers[rows], kind="stable")]

    @cached_property
    def class_counts(self) -> dict[int, int]:
        """The number of human labels in each class."""
        counts = np.bincount(
            self.class_ids[self.labelled_rows], minlength=max(self.classes, default=0) + 1
        )
        return {id: int(counts[id]) for id in self.classes}

    @cached_property
    def skipped_count(self) -> int:
        return int(np.count_nonzero(self.skipped_mask))

    @cached_property
    def example_rows(self) -> dict[int, int]:
        """The first labelled row of each class that has one."""
        class_ids, indices = np.unique(self.class_ids[self.labelled_rows], return_index=True)
        return dict(zip(class_ids.tolist(), self.labelled_rows[indices].tolist(), strict=True))

    @cached_property
    def accepted_class_ids(self) -> Ints:
        """The accepted class of each unlabelled row, or NO_CLASS."""
        if self.acceptances is None:
            return np.full(len(self), NO_CLASS, np.int32)
        class_ids = self.resolve_class_ids(self.acceptances.class_ids)
        return np.where(self.unlabelled_mask, class_ids, NO_CLASS)

    def get_status(self, row: int) -> Status:
        return Status(self.columns.status.item(row))

    def get_value(self, row: int) -> AnnotationValue:
        status = self.get_status(row)
        return self.classes[self.class_ids.item(row)].name if status == Status.LABELLED else status

    def get_class_names(self, class_ids: Ints) -> list[str]:
        classes = self.classes
        return [classes[id].name for id in class_ids.tolist()]

    def get_origin_mask(self, origin: Origin) -> Mask:
        return self.columns.origins == origin.value

    def get_labelled_rows_except(self, excluded_rows: Ints) -> Ints:
        return self.labelled_rows[~np.isin(self.labelled_rows, excluded_rows)]

    def resolve_class_ids(self, class_ids: Ints) -> Ints:
        """Map earlier class ids through later merges; a deleted class maps to NO_CLASS."""
        # The extra last element maps NO_CLASS to itself.
        lookup = np.full(max(self.all_classes, default=0) + 2, NO_CLASS, np.int32)
        for id, record in self.all_classes.items():
            for _ in self.all_classes:
                if not record.removed or record.merged_into is None:
                    break
                record = self.all_classes[record.merged_into]
            lookup[id] = NO_CLASS if record.removed else record.id
        return lookup[class_ids]
