"""The dialog that opens an image directory with a project file other than its default one."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QWidget

from llr_labeler.gui.dialogs.basic import FormDialog
from llr_labeler.gui.dialogs.paths import PROJECT_FILE_FILTER, PathField, add_project_suffix
from llr_labeler.gui.preferences import load_recent_projects


def show_project_file_dialog(parent: QWidget, on_selected: Callable[[Path, Path], None]) -> None:
    """`on_selected` receives the image directory and the project file, which may be new."""
    recent_directory = next((project.image_directory for project in load_recent_projects()), None)
    directory_field = PathField("Folder of images", "directory", recent_directory)
    file_field = PathField("Project file", "save", None, PROJECT_FILE_FILTER)
    file_field.line_edit.setPlaceholderText("such as mine.llr, new or existing")

    def on_submit() -> str | None:
        directory, file = directory_field.path, file_field.path
        if not directory or not file:
            return "Name both the folder and the project file."
        on_selected(directory, directory / add_project_suffix(file))
        return None

    text = "Several people can label one folder, each in a file of their own, and merge them."
    dialog = FormDialog(parent, "Open with a project file", "Open", on_submit, text)
    dialog.add_field("Images", directory_field)
    dialog.add_field("Project file", file_field)
    dialog.open()
