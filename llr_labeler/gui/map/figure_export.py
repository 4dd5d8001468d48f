"""Export of a figure widget as a PNG file."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QSaveFile, QStandardPaths
from PySide6.QtGui import QImageWriter
from PySide6.QtWidgets import QFileDialog, QWidget

from llr_labeler.errors import LabelerError
from llr_labeler.gui.controllers.jobs import JobRunner


def export_figure(
    jobs: JobRunner,
    figure: QWidget,
    default_stem: str,
    on_saved: Callable[[Path], object] | None = None,
    is_dataset_file: Callable[[Path], bool] = lambda file: False,
) -> None:
    """Prompt for a path and save `figure`. A file that `is_dataset_file` is never overwritten."""
    directory = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.PicturesLocation)
    default_path = str(Path(directory, f"{default_stem}.png"))
    path, _ = QFileDialog.getSaveFileName(
        figure, "Save as a picture", default_path, "PNG picture (*.png)"
    )
    if not path:
        return
    image = figure.grab().toImage()

    def write_image(_: object) -> Path:
        file = Path(path if path.lower().endswith(".png") else f"{path}.png").resolve()
        if is_dataset_file(file):
            raise LabelerError(f"{file} is one of the folder's images; choose another name.")
        output = QSaveFile(str(file))
        is_open = output.open(QSaveFile.OpenModeFlag.WriteOnly)
        if not (is_open and QImageWriter(output, b"png").write(image) and output.commit()):
            raise LabelerError(f"The image could not be saved as {file}: {output.errorString()}.")
        return file

    jobs.submit(f"save {path}", write_image, on_saved)
