"""Reapplying this process's edits after the project file was overwritten by a diverged copy."""

import numpy as np

from llr_labeler.domain import annotation_rules
from llr_labeler.domain.annotations import NO_CLASS, Origin, Status
from llr_labeler.domain.change_set import ChangeSet
from llr_labeler.domain.classes import LabelClass
from llr_labeler.services.importing import ImportReport, ImportService
from llr_labeler.services.store import ProjectStore
from llr_labeler.storage.database import Divergence
from llr_labeler.storage.project_files import open_migrated_copy, translate_errors
from llr_labeler.storage.repository import ProjectRepository


def merge_divergence(
    store: ProjectStore, importer: ImportService, divergence: Divergence
) -> ImportReport:
    """Merge the local version into the copy that `store` now holds, outside the undo history.

    Classes and items that predate the divergence have the same ids in both. A local change wins
    where the copy left the same thing unchanged. If both labelled an item, the copy's label stays
    and the local one is listed as a conflict.
    """
    file, common = divergence
    with open_migrated_copy(file) as connection, translate_errors(file):
        local = ProjectRepository(connection)
        classes = local.load_classes()
        shared_classes = {
            id: record for id, record in classes.items() if id <= common.last_class_id
        }
        with store.edit(needs_backup=True) as changes:
            _reapply_renames(changes, shared_classes)
            _reapply_removals(changes, store, local, common.last_annotation_id)

        snapshot, names = store.snapshot, {id: record.name for id, record in classes.items()}
        current_ids = snapshot.resolve_class_ids(np.fromiter(shared_classes, int)).tolist()
        for id, current_id in zip(shared_classes, current_ids, strict=True):
            if current_id != NO_CLASS:
                names[id] = snapshot.classes[current_id].name
        report = ImportReport()
        incoming, skipped_rows = importer.read_project(
            local, names, common.last_annotation_id, report
        )
    importer.apply_annotations(None, incoming, common.last_annotation_id, report)
    with store.edit(rows=skipped_rows, needs_backup=True) as changes:
        rows = skipped_rows[changes.snapshot.unannotated_mask[skipped_rows]]
        changes.add_annotations(
            rows,
            status=Status.SKIPPED,
            class_id=NO_CLASS,
            origin=Origin.MANUAL,
            sequence_number=changes.allocate_sequence_numbers(len(rows)),
            prediction_shown=False,
            outside_sampling=True,
        )
    return report


def _reapply_renames(changes: ChangeSet, local_classes: dict[int, LabelClass]) -> None:
    """A rename appends to `former_names`, which therefore shows which side made it."""
    changes.classes.apply_renames(
        [
            record._replace(name=local.name, former_names=local.former_names)
            for id, record in changes.snapshot.classes.items()
            if (local := local_classes.get(id)) and not local.removed
            if len(local.former_names) > len(record.former_names)
        ]
    )


def _reapply_removals(
    changes: ChangeSet, store: ProjectStore, local: ProjectRepository, common_annotation_id: int
) -> None:
    unchanged_items = store.repository.annotations.load_annotated_items(common_annotation_id)
    rows = store.find_rows(np.setdiff1d(unchanged_items, local.annotations.load_annotated_items()))
    annotation_rules.remove_annotations(changes, rows[rows >= 0])
