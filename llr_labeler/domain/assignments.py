"""Items that await an answer. The kind of assignment determines the answer's origin."""

from enum import StrEnum
from typing import NamedTuple


class AssignmentKind(StrEnum):
    PROPOSAL = "proposal"
    CHECK = "check"
    AUDIT = "audit"


class Assignment(NamedTuple):
    kind: AssignmentKind
    # Answered checks that are removed from the evaluation sample when this item is answered.
    linked_checks: tuple[int, ...] = ()


def can_replace(current: Assignment | None, replacement: Assignment | None) -> bool:
    """Return whether selection may change `current`; a `replacement` of None withdraws it.

    Only its audit ends an audit assignment, and a proposal never replaces a check.
    """
    if current is None or current.kind == AssignmentKind.PROPOSAL:
        return True
    if current.kind == AssignmentKind.AUDIT:
        return False
    return replacement is None or replacement.kind != AssignmentKind.PROPOSAL
