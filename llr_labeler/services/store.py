"""The unit of work: each change is committed first, and published in memory afterwards."""

import getpass
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from llr_labeler.arrays import BATCH_SIZE, Ints, deduplicate_indices, iterate_batches
from llr_labeler.dataset import RowIndex
from llr_labeler.domain.assignments import Assignment
from llr_labeler.domain.change_set import ChangeSet
from llr_labeler.domain.files import Fingerprint
from llr_labeler.domain.predictions import PredictionArrays
from llr_labeler.domain.snapshot import AnnotationColumns, LabelSnapshot
from llr_labeler.errors import LabelerError, SaveError
from llr_labeler.progress import ProgressCallback, ignore_progress
from llr_labeler.services.file_tracker import FileTracker
from llr_labeler.storage.database import Database
from llr_labeler.storage.repository import ProjectRepository
from llr_labeler.storage.undo_stack import UNDO_TABLES, UndoStack, UndoWriter

_NO_ROWS = np.empty(0, int)
_FILES_PER_PROGRESS_REPORT = BATCH_SIZE // 8


class UndoResult(NamedTuple):
    """The step that was undone or redone, and the images whose annotation changed."""

    title: str
    paths: list[str]


class ProjectStore:
    """`snapshot`, `assignments` and `settings` are replaced, never modified, so reading them needs
    no lock. `repository` may be used only within `read` or `edit`. `before_edit` is called
    outside any transaction, once other processes' changes are loaded.
    """

    def __init__(
        self,
        database: Database,
        repository: ProjectRepository,
        tracker: FileTracker,
        index: RowIndex,
    ) -> None:
        self.repository = repository
        self.snapshot = LabelSnapshot.create_empty(len(index.listing))
        self.assignments: dict[int, Assignment] = {}  # by row, oldest first
        self.before_edit: Callable[[], None] | None = None
        self._database = database
        self._tracker = tracker
        self._index = index
        self._author = _get_user_name()
        self._undo_stack = UndoStack(database.connection)
        with database.transaction(is_write=False):
            self.settings = repository.load_settings()
            self._undo_stack.load_steps()
        self._load_count = database.load_count
        self._divergence_count = 0

    @property
    def item_ids(self) -> Ints:
        """The item of each row, or 0."""
        return self._tracker.row_map.item_ids

    def find_rows(self, item_ids: Ints) -> Ints:
        """Return the row of each item, or -1 if its file is missing."""
        return self._tracker.row_map.find_rows(item_ids)

    def load_state(self) -> None:
        """Load the snapshot and the assignments, once the tracker has matched the records."""
        with self.read():
            self._reload_state()

    def refresh(self) -> bool:
        """Load what other processes have committed, and return whether there was anything."""
        with self._database.transaction(is_write=False):
            return self._synchronize()

    @contextmanager
    def read(self) -> Iterator[ProjectRepository]:
        with self._database.transaction(is_write=False):
            self._synchronize()
            yield self.repository

    @contextmanager
    def edit(
        self,
        title: str | None = None,
        rows: Ints = _NO_ROWS,
        *,
        for_annotation: bool = False,
        needs_backup: bool = False,
        progress: ProgressCallback = ignore_progress,
    ) -> Iterator[ChangeSet]:
        """Commit the yielded change set on exit; with a `title`, as one undo step.

        Each of `rows` has an item by then. `for_annotation` also requires a perceptual hash.
        """
        self._prepare_edit()
        # Files are read outside transactions, so that other processes do not wait for them.
        fingerprints: dict[int, Fingerprint] = {}
        for batch_index, batch in enumerate(iterate_batches(rows)):
            if fingerprints:
                self.save_file_records(fingerprints)
            fingerprints = {}
            incomplete_rows = self._tracker.prepare_records(batch, for_annotation)
            for part in iterate_batches(incomplete_rows, _FILES_PER_PROGRESS_REPORT):
                progress(
                    "Recording images", batch_index * BATCH_SIZE + len(fingerprints), len(rows)
                )
                fingerprints |= self._tracker.read_fingerprints(part, for_annotation)

        with self._database.lock:
            with self._begin_write(fingerprints, needs_backup or bool(title)) as new_rows:
                # Not empty only if the file was overwritten by a copy with other records.
                for batch in iterate_batches(rows[self.item_ids[rows] == 0]):
                    fingerprints = self._tracker.read_fingerprints(batch, for_annotation)
                    new_rows.append(self._tracker.save_records(fingerprints))
                sequence_number = self.settings.get("sequence_number", 0)
                changes = ChangeSet(self.snapshot, sequence_number, self._author)
                yield changes
                writer = UndoWriter(self._database.connection)
                self.repository.write_changes(changes, self.item_ids, writer)
                if changes.sequence_number != sequence_number:
                    self.repository.save_settings({"sequence_number": changes.sequence_number})
                step = None
                if title and writer.encoded_batches:
                    step = self._undo_stack.insert_step(title, writer)
                snapshot, settings = self._load_changes(writer), self.repository.load_settings()
                assignments = self._get_updated_assignments(changes)
            if step:
                self._undo_stack.push_step(step)
            self.snapshot, self.settings, self.assignments = snapshot, settings, assignments

    def save_file_records(self, fingerprints: dict[int, Fingerprint]) -> None:
        with self._begin_write(fingerprints, needs_backup=False):
            pass

    def save_settings(self, **values: Any) -> None:
        """Store settings, which undo does not cover."""
        if any(self.settings.get(name) != value for name, value in values.items()):
            with self.edit():
                self.repository.save_settings(values)

    def replay_step(self, is_undo: bool) -> UndoResult | None:
        """Undo or redo one step; return None if there is none."""
        self._prepare_edit()
        stack, writer = self._undo_stack, UndoWriter(self._database.connection)
        with self._database.lock:
            if not (stack.undo_steps if is_undo else stack.redo_steps):
                return None
            with self._begin_write({}, needs_backup=True):
                source, target = (stack.undo_steps, stack.redo_steps)[:: 1 if is_undo else -1]
                if not source:
                    return None
                stack.replay_step(source[-1], is_undo, writer)
                snapshot = self._load_changes(writer)
            target.append(source.pop())
            earlier, self.snapshot = self.snapshot, snapshot
            rows = self.find_rows(writer.get_changed_keys("current_annotations"))
            rows = _find_visible_changes(earlier, snapshot, deduplicate_indices(rows))
            return UndoResult(target[-1].title, self._index.get_paths(rows))

    def _prepare_edit(self) -> None:
        try:
            self.refresh()
        except LabelerError as error:
            raise SaveError(str(error)) from error
        if self.before_edit:
            self.before_edit()

    @contextmanager
    def _begin_write(
        self, fingerprints: dict[int, Fingerprint], needs_backup: bool
    ) -> Iterator[list[Ints]]:
        """Open a write transaction; yield the list of rows to detach if it fails."""
        new_rows: list[Ints] = []
        with self._database.lock:
            try:
                with self._database.transaction(needs_backup=needs_backup):
                    self._synchronize()
                    new_rows.append(self._tracker.save_records(fingerprints))
                    yield new_rows
            except BaseException:
                for rows in new_rows:
                    self._tracker.row_map.detach_rows(rows)
                raise

    def _synchronize(self) -> bool:
        database = self._database
        if self._load_count == database.load_count:
            return False
        if self._divergence_count == len(database.divergences):
            self._tracker.match_new_records()
        else:
            # The other copy has its own ids, and its steps are not this person's to undo.
            self._tracker.match_records()
            self._undo_stack.undo_steps, self._undo_stack.redo_steps = [], []
        self._reload_state()
        self._load_count, self._divergence_count = database.load_count, len(database.divergences)
        return True

    def _reload_state(self) -> None:
        empty = LabelSnapshot.create_empty(len(self.snapshot))
        item_ids = self.repository.annotations.load_annotated_items()
        self.snapshot = self._load_tables(empty, set(UNDO_TABLES), item_ids)
        self.settings = self.repository.load_settings()
        self.assignments = self._load_assignments()

    def _load_changes(self, writer: UndoWriter) -> LabelSnapshot:
        item_ids = writer.get_changed_keys("current_annotations")
        return self._load_tables(self.snapshot, writer.changed_tables, item_ids)

    def _load_tables(
        self, snapshot: LabelSnapshot, tables: set[str], item_ids: Ints
    ) -> LabelSnapshot:
        """Return `snapshot` with `tables`, and the annotations of `item_ids`, read from storage."""
        repository = self.repository
        if len(item_ids):
            rows = self.find_rows(item_ids)
            item_ids, rows = item_ids[rows >= 0], rows[rows >= 0]
            cleared = (rows, AnnotationColumns.create_empty(len(rows)))
            batches = repository.annotations.load_columns(item_ids)
            loaded = ((self.find_rows(ids), columns) for ids, columns in batches)
            snapshot = snapshot.replace_annotations(chain([cleared], loaded))
        if "checks" in tables:
            check_items, answers = repository.annotations.load_check_answers()
            rows = self.find_rows(check_items)
            order = np.argsort(rows)[np.count_nonzero(rows < 0) :]
            answers = answers.select_rows(order)
            snapshot = replace(snapshot, check_rows=rows[order], check_answers=answers)
        if "classes" in tables:
            snapshot = replace(snapshot, all_classes=repository.load_classes())
        if "population_changes" in tables:
            snapshot = replace(snapshot, population_changes=repository.load_population_changes())
        if "acceptances" in tables:
            snapshot = replace(snapshot, acceptances=self._load_acceptances())
        return snapshot

    def _load_acceptances(self) -> PredictionArrays | None:
        audits = self.repository.audits
        audit_ids = [record.audit_id for record in audits.load_acceptances() if record.active]
        if not audit_ids:
            return None
        accepted = PredictionArrays.create_empty(len(self.snapshot))
        for arrays in map(audits.load_predictions, audit_ids):
            rows = self.find_rows(arrays["item_ids"])
            is_present = rows >= 0
            accepted.assign_rows(
                rows[is_present], arrays["class_ids"][is_present], arrays["confidence"][is_present]
            )
        return accepted

    def _get_updated_assignments(self, changes: ChangeSet) -> dict[int, Assignment]:
        if changes.ends_audit:
            return self._load_assignments()
        if not changes.assignments:
            return self.assignments
        assignments = self.assignments.copy()
        for row, assignment in changes.assignments.items():
            assignments.pop(row, None)
            if assignment:
                assignments[row] = assignment
        return assignments

    def _load_assignments(self) -> dict[int, Assignment]:
        stored = self.repository.assignments.load_assignments()
        rows = self.find_rows(np.fromiter(stored, int)).tolist()
        assignments = {}
        for row, assignment in zip(rows, stored.values(), strict=True):
            if assignment.linked_checks:
                linked_rows = self.find_rows(np.array(assignment.linked_checks))
                assignment = Assignment(
                    assignment.kind, tuple(linked_rows[linked_rows >= 0].tolist())
                )
            if row >= 0:
                assignments[row] = assignment
        return assignments


def _find_visible_changes(earlier: LabelSnapshot, later: LabelSnapshot, rows: Ints) -> Ints:
    """Return those of `rows` whose value or conflict differs, oldest annotation first."""
    before, after = earlier.columns.select_rows(rows), later.columns.select_rows(rows)
    is_changed = (before.status != after.status) | (before.class_ids != after.class_ids)
    is_changed |= before.has_conflict != after.has_conflict
    sequence_numbers = np.maximum(before.sequence_numbers, after.sequence_numbers)
    return rows[is_changed][np.argsort(sequence_numbers[is_changed], kind="stable")]


def _get_user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return ""
