"""What a person recorded about an item. The enum values are stored in project files."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from llr_labeler.arrays import Ints

NO_CLASS = -1


class Status(IntEnum):
    UNANNOTATED = 0
    LABELLED = 1
    SKIPPED = 2
    JUNK = 3


class Origin(IntEnum):
    PROPOSAL = 0
    CHECK = 1
    MANUAL = 2
    CONFIRMED = 3
    IMPORTED = 4


# A class name, or a status other than LABELLED.
AnnotationValue = str | Status


class Annotation(NamedTuple):
    """One version of an item's annotation. An edit adds a version and never modifies one."""

    id: int
    item_id: int
    status: int
    origin: int
    author: str
    time: float
    sequence_number: int  # orders annotations independently of clocks
    prediction_shown: bool
    outside_sampling: bool  # the item was selected in a way that checks do not account for
    conflict_status: int | None  # of a different annotation from an import or a merge
    conflict_class: str | None
    class_id: int | None

    @property
    def conflict(self) -> AnnotationValue | None:
        if self.conflict_status is None:
            return None
        return self.conflict_class or Status(self.conflict_status)


@dataclass(frozen=True, eq=False)
class AnnotationBatch:
    """New annotations for `rows`. Each other field is a scalar or has an element per row."""

    rows: Ints
    status: Any
    class_id: Any  # NO_CLASS unless the status is LABELLED
    origin: Any
    author: Any
    time: Any
    sequence_number: Any
    prediction_shown: Any
    outside_sampling: Any
