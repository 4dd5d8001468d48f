"""The records of an audit, and the rule for which answers are evidence."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from llr_labeler.arrays import Floats, Ints, Mask
from llr_labeler.domain.annotations import Origin
from llr_labeler.domain.snapshot import LabelSnapshot


class AuditStatus(StrEnum):
    """An audit goes from ACTIVE to one of the last three, once. PLANNED is never stored."""

    PLANNED = "planned"
    ACTIVE = "active"
    PASSED = "passed"
    FAILED = "failed"
    ABANDONED = "abandoned"


class DrawOutcome(StrEnum):
    CORRECT = "correct"
    INCORRECT = "incorrect"  # another class, a skip, junk, or a missing file
    NOT_BLIND = "not_blind"  # counts as incorrect


class AuditRecord(NamedTuple):
    """A row of the `audits` table."""

    id: int
    precision: float
    alpha: float
    status: str
    time: float
    last_annotation_id: int  # annotations with a larger id were made after the audit began
    kind: str = "fixed"


class Acceptance(NamedTuple):
    """A row of the `acceptances` table: the predictions that a passed audit accepted."""

    audit_id: int
    time: float
    active: bool


@dataclass(frozen=True, eq=False)
class FrozenPredictions:
    """Predictions as of the start of an audit, most confident first; a rank indexes them."""

    rows: Ints  # -1 where the file is missing
    class_ids: Ints
    confidence: Floats
    cuts: Ints  # the prefix lengths to test, ascending
    sample_ranks: Ints  # in draw order


def score_draws(
    snapshot: LabelSnapshot, frozen: FrozenPredictions, exposed_mask: Mask
) -> list[DrawOutcome]:
    """Return the outcome of each draw of an audit.

    An answer is evidence only if it was given to the audit's assignment, rather than imported or
    merged. `exposed_mask` marks the draws that were ever annotated with a prediction shown.
    """
    rows = frozen.rows[frozen.sample_ranks]
    predicted = snapshot.resolve_class_ids(frozen.class_ids[frozen.sample_ranks])
    answers = snapshot.columns.select_rows(rows)
    is_blind = (answers.origins == Origin.CHECK) & ~answers.outside_sampling & ~exposed_mask
    is_correct = (rows >= 0) & (predicted >= 0) & (answers.class_ids == predicted)
    outcomes = np.where(is_correct, DrawOutcome.CORRECT, DrawOutcome.INCORRECT)
    outcomes = np.where(is_blind | (rows < 0), outcomes, DrawOutcome.NOT_BLIND)
    return list(map(DrawOutcome, outcomes.tolist()))
