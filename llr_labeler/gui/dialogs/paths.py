"""File dialogs, and a form field for a path."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QLineEdit, QWidget

from llr_labeler.gui.widgets import create_button, create_row

PathMode = Literal["file", "directory", "save"]
PROJECT_FILE_FILTER = "Project files (*.llr)"


def choose_path(
    parent: QWidget,
    title: str,
    mode: PathMode,
    initial_path: Path,
    on_selected: Callable[[Path], object],
    name_filter: str = "",
) -> None:
    name_filters = name_filter and f"{name_filter};;All files (*)"
    dialog = QFileDialog(parent, title, str(initial_path), name_filters)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    if mode == "save":
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)  # the caller handles overwriting
    elif mode == "directory":
        dialog.setFileMode(QFileDialog.FileMode.Directory)
        dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    else:
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    dialog.accepted.connect(lambda: on_selected(Path(dialog.selectedFiles()[0])))
    dialog.open()


def add_project_suffix(path: Path) -> Path:
    return path if path.suffix == ".llr" else Path(f"{path}.llr")


class PathField(QWidget):
    """A line edit for a path, with a button that opens a file dialog."""

    def __init__(
        self, title: str, mode: PathMode, path: Path | None, name_filter: str = ""
    ) -> None:
        super().__init__()
        self.line_edit = QLineEdit(str(path or ""))
        self.setFocusProxy(self.line_edit)

        def on_browse() -> None:
            choose_path(self, title, mode, self.path or Path.home(), self.set_path, name_filter)

        self.setLayout(create_row(self.line_edit, create_button("Browse…", on_browse)))

    @property
    def path(self) -> Path | None:
        text = self.line_edit.text().strip()
        return Path(text).expanduser() if text else None

    def set_path(self, path: Path) -> None:
        self.line_edit.setText(str(path))
