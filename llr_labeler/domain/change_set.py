"""The changes of one transaction, collected before they are written."""

import time
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from llr_labeler.arrays import Ints
from llr_labeler.domain.annotations import AnnotationBatch
from llr_labeler.domain.assignments import Assignment
from llr_labeler.domain.audits import Acceptance
from llr_labeler.domain.classes import ClassEditor
from llr_labeler.domain.snapshot import LabelSnapshot


class PopulationChangeCause(StrEnum):
    FILES = "files"
    UNLABEL = "unlabel"
    DELETE_CLASS = "delete_class"
    UNKNOWN = "unknown"  # format version 1 did not record the cause


class Amendment(NamedTuple):
    """Sets `fields` of the annotation of `row`, keeping its author, time and other fields."""

    row: int
    fields: dict[str, Any]


class ChangeSet:
    """Changes relative to `snapshot`. They are written in the order of the attributes below."""

    def __init__(self, snapshot: LabelSnapshot, sequence_number: int, author: str) -> None:
        self.snapshot = snapshot
        self.sequence_number = sequence_number  # the last one allocated
        self.author = author
        self.time = time.time()

        self.classes = ClassEditor(snapshot.all_classes, sequence_number)
        self.reassigned_classes: dict[int, int | None] = {}  # None removes the annotations
        self.annotation_batches: list[AnnotationBatch] = []
        self.amendments: list[Amendment] = []
        self.unannotated_rows: Ints = np.empty(0, int)
        self.answered_checks: list[int] = []  # rows whose new annotation is a blind answer
        self.retired_checks: list[int] = []  # rows that leave the evaluation sample
        self.population_change: tuple[int, PopulationChangeCause] | None = None
        self.acceptances: list[Acceptance] = []
        self.ends_audit = False  # deletes the assignments of the running audit
        self.assignments: dict[int, Assignment | None] = {}  # by row; not part of undo

    def allocate_sequence_numbers(self, count: int) -> Ints:
        self.sequence_number += count
        return np.arange(self.sequence_number - count, self.sequence_number) + 1

    def add_annotations(self, rows: Ints, **fields: Any) -> None:
        """Add an `AnnotationBatch`; `author` and `time` default to those of this change set."""
        if len(rows):
            defaults = {"author": self.author, "time": self.time}
            self.annotation_batches.append(AnnotationBatch(rows, **(defaults | fields)))

    def amend_annotations(self, rows: Ints, **fields: Any) -> None:
        self.amendments += (Amendment(row, fields) for row in rows.tolist())

    def record_population_change(self, item_count: int, cause: PopulationChangeCause) -> None:
        """Record that `item_count` items entered or left the unlabelled set."""
        if item_count:
            self.population_change = (item_count, cause)
