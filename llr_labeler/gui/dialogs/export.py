"""The export dialog: the format, the contents and the output path."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QSpinBox, QWidget

from llr_labeler.formats import EXPORT_FORMATS
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.dialogs.basic import FormDialog, create_combo_box, show_dialog
from llr_labeler.gui.dialogs.paths import PathField
from llr_labeler.gui.widgets import format_count
from llr_labeler.progress import ProgressCallback

if TYPE_CHECKING:
    from llr_labeler.services.exporting import ExportResult

_FILE_MODE_TITLES = {"copy": "Copy the images", "link": "Link to the images, using no space"}


class ExportDialog(FormDialog):
    def __init__(self, parent: QWidget, session: ProjectSession) -> None:
        super().__init__(parent, "Export labels", "Export", self._submit_export)
        self.setMinimumWidth(580)
        self._result_parent, self._session = parent, session
        self._path_to_overwrite: Path | None = None  # set once the user has been warned
        directory, snapshot = session.image_directory, session.snapshot
        contents = {"human": f"Labels given by people ({sum(snapshot.class_counts.values()):,})"}
        if snapshot.acceptances:
            contents["accepted"] = "Labels and accepted predictions"
        contents["predictions"] = "Labels, and predictions for all other images"
        self.format_box = create_combo_box(
            {name: export_format.title for name, export_format in EXPORT_FORMATS.items()}
        )
        self.contents_box = create_combo_box(contents, "accepted")
        self.file_mode_box = create_combo_box(_FILE_MODE_TITLES)
        self.validation_box = QSpinBox(maximum=90, singleStep=5, suffix="%")
        self.validation_box.setSpecialValueText("No split")
        default_path = directory.parent / f"{directory.name}-labels"
        self.output_field = PathField("Export to", "save", default_path)
        self.add_field("Format", self.format_box)
        self.add_field("Contents", self.contents_box)
        self.add_field("Images", self.file_mode_box)
        self.add_field("For validation", self.validation_box)
        self.add_field("Save as", self.output_field)
        self.format_box.currentIndexChanged.connect(self._on_format_changed)
        self._on_format_changed()

    def _on_format_changed(self) -> None:
        suffix = EXPORT_FORMATS[self.format_box.currentData()].suffix
        for field in (self.file_mode_box, self.validation_box):
            field.setEnabled(not suffix)
        if (path := self.output_field.path) and path.name:
            known_suffixes = {export_format.suffix for export_format in EXPORT_FORMATS.values()}
            stem = path.stem if path.suffix in known_suffixes else path.name
            self.output_field.set_path(path.with_name(stem + suffix))

    def _submit_export(self) -> str | None:
        session, entered_path = self._session, self.output_field.path
        if session.edits.save_error:
            return "Your latest changes are not saved, and would be missing. Save them first."
        if entered_path is None:
            return "Say where to save it."
        output_path = session.image_directory.parent / entered_path
        if output_path.is_file() and output_path != self._path_to_overwrite:
            self._path_to_overwrite = output_path
            return (
                f"{output_path.name} exists. Press Export again to replace it. A copy is kept, "
                "unless it is an earlier export that nobody has edited."
            )
        format_name, contents = self.format_box.currentData(), self.contents_box.currentData()
        is_directory = not EXPORT_FORMATS[format_name].suffix
        link = is_directory and self.file_mode_box.currentData() == "link"
        val_fraction = self.validation_box.value() / 100 if is_directory else 0.0
        services = session.services
        on_exported = partial(_show_export_result, self._result_parent, output_path)

        def export_labels(progress: ProgressCallback) -> ExportResult:
            services.refresh_if_possible()
            return services.exporter.export_labels(
                output_path,
                contents == "predictions",
                format_name,
                accepted=contents == "accepted",
                link=link,
                val_fraction=val_fraction,
                progress=progress,
            )

        job_name = f"export {output_path}"
        session.call_after_edits(
            lambda: session.jobs.submit(
                job_name, export_labels, on_exported, priority="long", title="Exporting"
            )
        )
        return None


def _show_export_result(parent: QWidget, output_path: Path, result: ExportResult) -> None:
    text = f"Saved as {output_path}"
    if result.preserved_files:
        names = ", ".join(f"“{file.name}”" for file in result.preserved_files)
        text += (
            "\n\nWhat was there before had been edited or was not an export, so it was kept as "
            f"{names}."
        )
    show_dialog(parent, f"Exported {format_count(result.image_count, 'label')}", text)
