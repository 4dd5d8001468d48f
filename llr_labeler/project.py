"""`Project`: the documented API."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from llr_labeler.domain.annotations import Status
from llr_labeler.domain.validation import validate_integer
from llr_labeler.progress import ProgressCallback, ignore_progress
from llr_labeler.services import recovery
from llr_labeler.services.container import Services
from llr_labeler.services.predictions import PredictionMapping
from llr_labeler.services.settings import Settings, normalize_options

if TYPE_CHECKING:
    from llr_labeler.arrays import Floats
    from llr_labeler.services.audit import Audit
    from llr_labeler.services.evaluation import Accuracy, CurvePoint
    from llr_labeler.services.importing import ImportReport
    from llr_labeler.services.reference import ReferenceSource
    from llr_labeler.services.simulation import SimulationResult
    from llr_labeler.services.store import UndoResult

PathLike = str | os.PathLike[str]


class Project:
    """A directory of images and its labels. See docs/api.md.

    Any thread may call a method. An edit is one undo step, and is on disk when it returns.
    `services` is for the window and the command line, and is not a stable interface.
    """

    def __init__(self, services: Services) -> None:
        self.services = services
        self.folder = services.images.listing.directory
        self._index = services.images.index

    @classmethod
    def open(
        cls,
        folder: PathLike,
        features: PathLike | None = None,
        project_file: PathLike | None = None,
        seed: int | None = None,
        *,
        wait: bool = True,
        progress: ProgressCallback = ignore_progress,
    ) -> Project:
        """Return once features are ready; with `wait=False`, at once, before `extract`."""
        options = normalize_options({"features": features, "seed": seed})
        file = Path(project_file).resolve() if project_file else None
        project = cls(Services(Path(folder).expanduser().resolve(), file, options, progress))
        try:
            if wait:
                project.extract(progress)
        except BaseException:
            project.close()
            raise
        return project

    @staticmethod
    def restore_backup(file: PathLike) -> Path | None:
        """Replace `file` by its latest backup; return the copy of what it held, if anything."""
        file = Path(file).resolve()
        return recovery.restore_project_file(file, file.parent, replace_valid=True).displaced_file

    def close(self) -> None:
        self.services.close()

    def __enter__(self) -> Project:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Images and features

    @property
    def paths(self) -> list[str]:
        """The readable images, in natural order."""
        return self.services.extraction.get_readable_paths()

    @property
    def features(self) -> Floats:
        """An (n, d) array, in the order of `paths`."""
        return self.services.extraction.get_readable_features()

    @property
    def unreadable(self) -> dict[str, str]:
        """{path: reason} for the files that could not be read."""
        return self.services.extraction.get_unreadable_files()

    def extract(self, progress: ProgressCallback = ignore_progress, download: bool = True) -> None:
        """Compute the missing features. If their model is unavailable, `color` is used."""
        self.services.extraction.extract_features(progress, download)

    @property
    def settings(self) -> Settings:
        return self.services.settings.current

    def configure(self, *, wait: bool = True, persist: bool = True, **changes: Any) -> None:
        """Change fields of `settings`. Labels are not affected."""
        self.services.extraction.apply_options(changes, persist)
        if wait:
            self.extract()

    # Labels

    @property
    def labels(self) -> dict[str, str]:
        """{path: class} given by people, oldest first."""
        snapshot = self.services.refresh_if_possible()
        names = snapshot.get_class_names(snapshot.class_ids[snapshot.labelled_rows])
        return dict(zip(self._index.get_paths(snapshot.labelled_rows), names, strict=True))

    @property
    def skipped(self) -> list[str]:
        snapshot = self.services.refresh_if_possible()
        return self._index.get_paths(np.flatnonzero(snapshot.skipped_mask))

    @property
    def junked(self) -> list[str]:
        snapshot = self.services.refresh_if_possible()
        return self._index.get_paths(np.flatnonzero(snapshot.junk_mask))

    @property
    def missing(self) -> dict[str, str]:
        """The labels whose file is gone. They return with it, under any name."""
        return self.services.images.find_detached_labels()[0]

    @property
    def replaced(self) -> dict[str, str]:
        """The labels whose path now holds another image. Pass them to `label` to keep them."""
        return self.services.images.find_detached_labels()[1]

    def label(self, labels: Mapping[str, str], *, prediction_shown: bool = False) -> None:
        """Creates classes as needed. With `prediction_shown`, no answer counts as a blind check."""
        rows = self._index.get_rows(labels)
        self.services.annotations.label_rows(rows, list(labels.values()), prediction_shown)

    def skip(self, paths: Iterable[str]) -> None:
        """Skipped images are predicted, but not proposed again. Labelled ones are unchanged."""
        self.services.annotations.annotate_rows(self._index.get_rows(paths), Status.SKIPPED)

    def junk(self, paths: Iterable[str]) -> None:
        """Junk is never trained on, proposed, predicted or exported."""
        self.services.annotations.annotate_rows(self._index.get_rows(paths), Status.JUNK)

    def unlabel(self, paths: Iterable[str]) -> None:
        """Remove labels, skips and junk marks."""
        self.services.annotations.annotate_rows(self._index.get_rows(paths), Status.UNANNOTATED)

    def undo(self) -> UndoResult | None:
        return self.services.annotations.undo_step()

    def redo(self) -> UndoResult | None:
        return self.services.annotations.redo_step()

    # Classes

    @property
    def classes(self) -> list[str]:
        return [record.name for record in self.services.refresh_if_possible().classes.values()]

    def add_classes(self, names: Iterable[str]) -> None:
        self.services.classes.add_classes(_as_list(names))

    def rename_class(self, name: str, new_name: str) -> None:
        self.services.classes.rename_class(name, new_name)

    def merge_classes(self, name: str, into: str) -> None:
        self.services.classes.merge_classes(name, into)

    def delete_class(self, name: str) -> None:
        """Its images become unlabelled."""
        self.services.classes.delete_class(name)

    def set_class_key(self, name: str, key: str) -> None:
        self.services.classes.set_class_key(name, key)

    # Selection and prediction

    def propose(self, k: int, strategy: str | None = None) -> list[str]:
        """Return up to `k` unlabelled paths selected by `strategy`."""
        self.services.refresh()
        rows = self.services.selection.assign_proposals(validate_integer("k", k, 0), strategy)
        return self._index.get_paths(rows)

    def draw_checks(self, n: int) -> list[str]:
        """Return `n` random unlabelled paths, whose labels give the accuracy estimate."""
        self.services.refresh()
        rows = self.services.selection.assign_checks(validate_integer("n", n, 0))
        return self._index.get_paths(rows)

    def predict(
        self, classifier: str | None = None, progress: ProgressCallback = ignore_progress
    ) -> PredictionMapping:
        """Return a prediction for each unlabelled path, checks included."""
        services, snapshot = self.services, self.services.refresh_if_possible()
        classifier = services.settings.resolve_classifier(classifier)
        arrays = services.extraction.models.predict_unlabelled(classifier, snapshot, progress)
        return PredictionMapping(self._index, snapshot, arrays)

    # Evaluation

    def set_reference(self, source: ReferenceSource | None) -> None:
        """`source` is a label file, a directory of class subdirectories, a mapping, or None."""
        self.services.reference.set_source(source)

    def accuracy(
        self, classifier: str | None = None, progress: ProgressCallback = ignore_progress
    ) -> Accuracy | None:
        """On the images that are unlabelled now; None without reference labels or checks."""
        self.services.refresh()
        result = self.services.evaluation.evaluate_model(classifier, progress)
        return result.accuracy if result else None

    def learning_curve(
        self, classifier: str | None = None, progress: ProgressCallback = ignore_progress
    ) -> list[CurvePoint]:
        return self.services.evaluation.compute_learning_curve(classifier, progress)

    def estimated_counts(self) -> dict[str, int]:
        return self.services.evaluation.estimate_class_counts()

    def simulate(
        self,
        strategies: Sequence[str] = (),
        classifiers: Sequence[str] = (),
        budget: int = 100,
        repeats: int = 3,
        reference: ReferenceSource | None = None,
        *,
        seed: int | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> list[SimulationResult]:
        """Compute learning curves against `reference`, the stored one, or the subdirectories."""
        return self.services.simulation.compare_strategies(
            _as_list(strategies), _as_list(classifiers), budget, repeats, reference, seed, progress
        )

    # Review

    def similar(self, path: str, n: int = 20) -> list[str]:
        row = self._index.get_rows([path]).item()
        rows = self.services.review.find_similar_rows(row, validate_integer("n", n, 0))
        return self._index.get_paths(rows)

    def duplicates(self, progress: ProgressCallback = ignore_progress) -> list[list[str]]:
        """Return groups of paths that hold the same image, largest first."""
        groups = self.services.review.find_duplicate_groups(progress)
        return list(map(self._index.get_paths, groups))

    def suspects(self) -> dict[str, str]:
        """Return {path: suggested class} for doubtful labels, most doubtful first."""
        suspects = self.services.review.find_suspects()
        return dict(zip(self._index.get_paths(list(suspects)), suspects.values(), strict=True))

    # Audits

    def plan_audit(
        self, precision: float = 0.98, progress: ProgressCallback = ignore_progress
    ) -> Audit:
        """Return an audit whose cost can be read before `begin` starts it."""
        self.services.refresh()
        return self.services.audits.plan_audit(precision, progress)

    def start_audit(self, precision: float = 0.98) -> Audit:
        return self.plan_audit(precision).begin()

    def current_audit(self) -> Audit | None:
        return self.services.audits.load_active_audit()

    def withdraw_accepted(self) -> None:
        """Make accepted predictions ordinary predictions again."""
        self.services.audits.withdraw_acceptances()

    # Files

    @property
    def file(self) -> Path:
        return self.services.project_file.file

    def save_as(self, file: PathLike) -> None:
        """Continue in a new project file, with which this directory opens from now on."""
        self.services.project_file.save_as(Path(file).resolve())

    def merge(
        self, project_file: PathLike, progress: ProgressCallback = ignore_progress
    ) -> ImportReport:
        """Import another project's labels. Where they differ, this project's are kept."""
        return self.services.project_file.merge_file(Path(project_file), progress=progress)

    def import_labels(
        self,
        source: PathLike,
        overwrite: bool = False,
        progress: ProgressCallback = ignore_progress,
    ) -> ImportReport:
        """`source` is a label file, a directory of class subdirectories, or a project file."""
        self.services.refresh()
        if Path(source).suffix.lower() == ".llr":
            return self.services.project_file.merge_file(Path(source), overwrite, progress)
        return self.services.importer.import_file(Path(source), overwrite, progress)

    def export(
        self,
        path: PathLike,
        predictions: bool = False,
        format: str | None = None,
        accepted: bool = False,
        link: bool = False,
        val_fraction: float = 0.0,
        *,
        classifier: str | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> int:
        """Write the labels, with all `predictions` or the `accepted` ones; return the count."""
        self.services.refresh_if_possible()
        return self.services.exporter.export_labels(
            Path(path),
            predictions,
            format,
            classifier=classifier,
            accepted=accepted,
            link=link,
            val_fraction=val_fraction,
            progress=progress,
        ).image_count


def _as_list(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
