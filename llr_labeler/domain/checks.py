"""The evaluation sample: the checks that represent the unlabelled items.

An answered check remains a candidate for proposals, confirmation pages and audits, as if it were
unlabelled. A selected check is removed from the evaluation sample. The remaining checks are
therefore a uniform sample of the remaining items.
"""

from dataclasses import dataclass

import numpy as np

from llr_labeler.arrays import Ints
from llr_labeler.domain.annotations import Status
from llr_labeler.domain.snapshot import LabelSnapshot

# A check is invalid once this fraction of the unlabelled items has changed outside sampling.
MAX_DRIFT = 0.05


@dataclass(frozen=True, eq=False)
class EvaluationSample:
    labelled_rows: Ints
    class_ids: Ints  # the blind answer for each of `labelled_rows`
    skipped_rows: Ints
    drift: float  # the mean fraction of the unlabelled items that changed since a check


def get_evaluation_sample(snapshot: LabelSnapshot) -> EvaluationSample:
    rows, answers = snapshot.check_rows, snapshot.check_answers
    class_ids = snapshot.resolve_class_ids(answers.class_ids)
    drift = _compute_drift(snapshot, answers.sequence_numbers)
    is_labelled = (class_ids >= 0) & (drift <= MAX_DRIFT)
    is_skipped = (answers.status == Status.SKIPPED) & (drift <= MAX_DRIFT)
    drift = drift[is_labelled | is_skipped]
    return EvaluationSample(
        rows[is_labelled],
        class_ids[is_labelled],
        rows[is_skipped],
        float(drift.mean()) if len(drift) else 0.0,
    )


def _compute_drift(snapshot: LabelSnapshot, sequence_numbers: Ints) -> np.ndarray:
    """Return the items changed outside sampling since each sequence number, as a fraction."""
    columns = snapshot.columns
    unsampled = np.sort(columns.sequence_numbers[columns.outside_sampling & ~snapshot.skipped_mask])
    changed_counts = len(unsampled) - np.searchsorted(unsampled, sequence_numbers)
    for sequence_number, item_count in snapshot.population_changes:
        changed_counts += item_count * (sequence_numbers <= sequence_number)
    return changed_counts / max(int(np.count_nonzero(snapshot.unlabelled_mask)), 1)
