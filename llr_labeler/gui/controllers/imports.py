"""Importing labels, merging project files and setting reference labels."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject

from llr_labeler.gui.banners import BannerStack
from llr_labeler.gui.controllers.session import ProjectSession, precompute_counts
from llr_labeler.gui.dialogs.basic import show_dialog
from llr_labeler.gui.dialogs.paths import PROJECT_FILE_FILTER, choose_path
from llr_labeler.gui.widgets import ButtonSpec
from llr_labeler.progress import ProgressCallback
from llr_labeler.services.importing import ImportReport
from llr_labeler.services.review import Query

_LABEL_FILE_FILTER = "Label files (*.csv *.tsv *.txt *.json *.jsonl)"
_PATH_SAMPLE_SIZE = 200
_SUBDIRECTORIES_BANNER, _UNMERGED_BANNER = "subdirectories", "unmerged file"


class ImportController(QObject):
    def __init__(self, session: ProjectSession, banners: BannerStack) -> None:
        super().__init__(banners)
        self._session = session
        self._banners = banners
        self._image_directory = session.image_directory
        session.classes_changed.connect(self._remove_subdirectories_banner)
        self._detect_label_sources()

    def show_import_file_dialog(self) -> None:
        self._choose_file("Import labels", self.import_labels, _LABEL_FILE_FILTER)

    def show_import_directory_dialog(self) -> None:
        title = "Choose a folder whose subfolders are classes"
        choose_path(self._banners, title, "directory", self._image_directory, self.import_labels)

    def show_merge_dialog(self) -> None:
        self._choose_file("Merge another project file", self.import_labels, PROJECT_FILE_FILTER)

    def import_labels(self, source: Path, overwrite: bool = False) -> None:
        """`source` is a label file, a directory of class subdirectories or a project file."""
        session, services = self._session, self._session.services
        is_merge = source.suffix.lower() == ".llr"

        def run_import(progress: ProgressCallback) -> ImportReport:
            services.refresh()
            if is_merge:
                report = services.project_file.merge_file(source, overwrite, progress)
            else:
                report = services.importer.import_file(source, overwrite, progress)
            precompute_counts(services)
            return report

        def on_imported(report: ImportReport) -> None:
            buttons: list[ButtonSpec] = []
            if report.conflicts and not overwrite:
                buttons.append(("Review them", lambda: session.open_review(Query("disagreements"))))
                if not is_merge:
                    overwrite_labels = partial(self.import_labels, source, overwrite=True)
                    buttons.append(("Use the imported ones", overwrite_labels))
            title = f"{'Merged' if is_merge else 'Imported'} {source.name}"
            show_dialog(self._banners, title, report.summary(), *buttons)
            self._banners.remove_banner(_UNMERGED_BANNER)
            self._detect_label_sources()

        session.call_after_edits(
            lambda: session.jobs.submit(
                f"import {source}", run_import, on_imported, priority="long", title="Importing"
            )
        )

    def show_reference_dialog(self, uses_reference: bool) -> None:
        title = "Reference labels"
        buttons: list[ButtonSpec] = [
            ("Subfolders", lambda: self.set_reference(self._image_directory)),
            ("A file…", lambda: self._choose_file(title, self.set_reference, _LABEL_FILE_FILTER)),
        ]
        if uses_reference:
            buttons.append(("Use checks instead", lambda: self.set_reference(None)))
        text = (
            f"{_describe_accuracy_source(uses_reference)}\n\nIf the true classes are known, from "
            "the images' subfolders or from a label file, they give the exact accuracy. They never "
            "train the model, or steer which images are proposed."
        )
        show_dialog(self._banners, title, text, *buttons, reject_text="Cancel")

    def set_reference(self, source: Path | None) -> None:
        session = self._session

        def on_saved(_: None) -> None:
            if source:
                session.queue.drop_upcoming("check")
            session.show_status_message(_describe_accuracy_source(source is not None))
            session.model_changed.emit()

        session.submit_edit(lambda: session.services.reference.set_source(source), on_saved)

    def _choose_file(
        self, title: str, on_selected: Callable[[Path], object], name_filter: str
    ) -> None:
        choose_path(self._banners, title, "file", self._image_directory, on_selected, name_filter)

    def _detect_label_sources(self) -> None:
        services = self._session.services

        def find_sources(_: ProgressCallback) -> tuple[list[Path], bool]:
            images = services.images
            paths = images.index.get_paths(images.listing.sample_rows(_PATH_SAMPLE_SIZE))
            subdirectories = {path.rpartition("/")[0] for path in paths} - {""}
            return services.project_file.find_unmerged_files(), len(subdirectories) > 1

        self._session.jobs.submit(
            "label sources",
            find_sources,
            lambda sources: self._show_source_banners(*sources),
            priority="idle",
        )

    def _show_source_banners(self, unmerged_files: list[Path], has_subdirectories: bool) -> None:
        if has_subdirectories and not self._session.snapshot.classes:
            add_classes = self._add_subdirectory_classes
            self._banners.show_banner(
                _SUBDIRECTORIES_BANNER,
                "The images are in subfolders. Are those your classes? No image gets a label yet.",
                ("Take their names", lambda: add_classes(use_as_reference=False)),
                ("Take names and measure accuracy", lambda: add_classes(use_as_reference=True)),
            )
        if unmerged_files:
            self._banners.show_banner(
                _UNMERGED_BANNER,
                f"This folder has another project file, {unmerged_files[0].name}.",
                ("Merge its labels", lambda: self.import_labels(unmerged_files[0])),
            )

    def _remove_subdirectories_banner(self) -> None:
        self._banners.remove_banner(_SUBDIRECTORIES_BANNER)

    def _add_subdirectory_classes(self, use_as_reference: bool) -> None:
        services, directory = self._session.services, self._image_directory
        self._session.submit_edit(
            lambda: services.classes.add_classes(services.reference.read_labels(directory).names)
        )
        if use_as_reference:
            self.set_reference(directory)


def _describe_accuracy_source(uses_reference: bool) -> str:
    source = "against reference labels" if uses_reference else "by random checks"
    return f"Accuracy is now measured {source}."
