"""How an answer becomes an annotation, and how it affects the evaluation sample."""

from collections.abc import Mapping

import numpy as np

from llr_labeler.arrays import Ints
from llr_labeler.domain.annotations import Origin, Status
from llr_labeler.domain.assignments import Assignment, AssignmentKind
from llr_labeler.domain.change_set import ChangeSet, PopulationChangeCause


def annotate_rows(
    changes: ChangeSet,
    rows: Ints,
    statuses: Ints,
    class_ids: Ints,
    assignments: Mapping[int, Assignment],
    prediction_shown: bool,
) -> None:
    """Annotate the distinct `rows`. Repeating a row's current value clears its conflict."""
    current = changes.snapshot.columns.select_rows(rows)
    is_new = current.status == Status.UNANNOTATED
    is_repeated = (current.status == statuses) & (current.class_ids == class_ids)
    is_corrected = ~is_new & ~is_repeated
    changes.amend_annotations(
        rows[is_repeated & current.has_conflict], conflict_status=None, conflict_class=None
    )

    origins = _answer_assignments(changes, rows[is_new], assignments, prediction_shown)
    changes.add_annotations(
        rows[is_new],
        status=statuses[is_new],
        class_id=class_ids[is_new],
        origin=origins,
        sequence_number=changes.allocate_sequence_numbers(len(origins)),
        prediction_shown=prediction_shown,
        outside_sampling=origins == Origin.MANUAL,
    )

    corrected = current.select_rows(is_corrected)
    keeps_origin = np.isin(corrected.origins, (Origin.PROPOSAL, Origin.CHECK))
    changes.add_annotations(
        rows[is_corrected],
        status=statuses[is_corrected],
        class_id=class_ids[is_corrected],
        origin=np.where(keeps_origin, corrected.origins, Origin.MANUAL),
        sequence_number=corrected.sequence_numbers,
        prediction_shown=prediction_shown,
        outside_sampling=corrected.outside_sampling,
    )
    # A corrected check stays in the sample: removing it would remove mostly the model's errors.
    # If the correction was not blind, the earlier answer remains the evidence.
    if not prediction_shown:
        check_rows = changes.snapshot.check_rows
        changes.answered_checks += check_rows[np.isin(check_rows, rows[is_corrected])].tolist()


def remove_annotations(changes: ChangeSet, rows: Ints) -> None:
    changes.unannotated_rows = rows[~changes.snapshot.unannotated_mask[rows]]
    changes.record_population_change(len(changes.unannotated_rows), PopulationChangeCause.UNLABEL)


def confirm_rows(changes: ChangeSet, rows: Ints, class_id: int) -> int:
    """Label the unannotated `rows` of a confirmation page, and return their number."""
    current = changes.snapshot.columns.select_rows(rows)
    is_new = current.status == Status.UNANNOTATED
    # The others were corrected on the page, which the checks do account for.
    changes.amend_annotations(rows[~is_new & current.outside_sampling], outside_sampling=False)
    confirmed_count = int(np.count_nonzero(is_new))
    changes.add_annotations(
        rows[is_new],
        status=Status.LABELLED,
        class_id=class_id,
        origin=Origin.CONFIRMED,
        sequence_number=changes.allocate_sequence_numbers(confirmed_count),
        prediction_shown=True,
        outside_sampling=False,
    )
    return confirmed_count


def remove_class(changes: ChangeSet, name: str, target_name: str | None) -> None:
    """Move the labels of the class `name` to `target_name`, or remove them if that is None."""
    record = changes.classes.get_class(name)
    target = None if target_name is None else changes.classes.get_class(target_name)
    changes.classes.remove_class(record, target)
    changes.reassigned_classes[record.id] = target.id if target else None
    if target is None and changes.snapshot.class_counts[record.id]:
        # The sample loses this class while the unlabelled items keep it, so no check stays valid.
        changes.record_population_change(len(changes.snapshot), PopulationChangeCause.DELETE_CLASS)


def _answer_assignments(
    changes: ChangeSet, rows: Ints, assignments: Mapping[int, Assignment], prediction_shown: bool
) -> Ints:
    """Update the evaluation sample for first answers to `rows`, and return their origins."""
    origins = np.full(len(rows), Origin.MANUAL, np.int8)
    for index in np.flatnonzero(np.isin(rows, list(assignments))).tolist():
        row = rows.item(index)
        kind, linked_checks = assignments[row]
        changes.retired_checks += linked_checks
        if kind == AssignmentKind.PROPOSAL:
            origins[index] = Origin.PROPOSAL
        elif not prediction_shown:
            origins[index] = Origin.CHECK
            # An audit samples only its largest cut, not all unlabelled items.
            if kind == AssignmentKind.CHECK:
                changes.answered_checks.append(row)
    return origins
