"""Capture the screenshots of the docs, on 3,000 Fashion-MNIST images.

python -m benchmarks.screenshots [OUTPUT_DIRECTORY]

This script enters the dataset's labels. It needs a display of at least 1920 x 1080.
"""

import sys
import time
from pathlib import Path

from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from benchmarks.large_datasets import create_image, get_true_class
from benchmarks.temporary_home import use_temporary_home
from benchmarks.window_driver import Script, WindowDriver, run_scenario
from llr_labeler import Project
from llr_labeler.domain.classes import LabelClass

IMAGE_COUNT, BATCH_COUNT = 3000, 16
CLASS_NAMES = ["T-shirt", "Trousers", "Pullover", "Dress", "Coat"]
CLASS_NAMES += ["Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"]
CAPTURE_DELAY_SECONDS = 2


def get_class_name(path: str) -> str:
    return CLASS_NAMES[int(get_true_class(path))]


class Scenario(WindowDriver):
    def run_script(self) -> Script:
        self.window.showNormal()
        self.window.resize(1280, 720)
        viewer = self.workspace.label_page.viewer
        for _ in range(5):
            assert viewer.row is not None
            self.run_command(self.get_class(self.get_true_label(viewer.row)).key)
            yield lambda: viewer.is_painted and self.is_idle()
        yield from self.capture_window("screenshot")

        self.run_command("Ctrl+R")
        yield self.is_page_idle
        confirm_mode = self.page.confirm_mode
        confirm_mode.class_combo_box.set_value(self.get_class("T-shirt").id)
        confirm_mode.reload_images()
        yield self.is_idle
        for index, row in enumerate(confirm_mode.grid.rows):
            if self.get_true_label(row) != "T-shirt":
                center = confirm_mode.grid.get_cell_rect(index).center()
                QTest.mouseClick(
                    confirm_mode.grid.viewport(), Qt.MouseButton.LeftButton, pos=center
                )
        yield from self.capture_window("review")

        self.run_command("Ctrl+3")
        yield from self.capture_window("map")

    def get_class(self, name: str) -> LabelClass:
        label_class = self.session.find_class(name)
        assert label_class is not None
        return label_class

    def get_true_label(self, row: int) -> str:
        return get_class_name(self.session.get_display_path(row))

    def capture_window(self, name: str) -> Script:
        deadline = time.perf_counter() + CAPTURE_DELAY_SECONDS
        yield lambda: self.is_idle() and time.perf_counter() > deadline
        self.window.grab().save(str(Path(self.arguments[0], f"{name}.png")))


def main(output_directory: Path) -> None:
    with use_temporary_home() as home:
        (image_directory := home / "clothes").mkdir()
        for index in range(IMAGE_COUNT):
            Image.fromarray(255 - create_image(index)).save(image_directory / f"{index}.png")
        with Project.open(image_directory, project_file=home / "labels.llr") as project:
            project.add_classes(CLASS_NAMES)
            for batch_index in range(BATCH_COUNT):
                paths = project.propose(10) + project.draw_checks(2 + batch_index % 2)
                project.label({path: get_class_name(path) for path in paths})
        run_scenario(
            "benchmarks.screenshots",
            image_directory,
            "auto",
            home,
            output_directory,
            QT_SCALE_FACTOR="1.25",
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "resources")
