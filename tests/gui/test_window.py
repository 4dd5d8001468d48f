import gc
import os
import subprocess
import sys
import weakref
from pathlib import Path

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel, QLineEdit

from llr_labeler.errors import LabelerError
from llr_labeler.gui import app, preferences, theme
from llr_labeler.gui.workspace import PAGE_NAMES
from llr_labeler.locations import get_data_directory

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="specific to Qt on Linux")


def run_python(code, **environment):
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.endswith(("DISPLAY", "PLATFORM"))
    }
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=inherited | environment, capture_output=True, text=True)


@pytest.fixture
def disable_garbage_collection():
    gc.disable()
    yield
    gc.enable()


def test_dropped_directory_opens_and_is_listed_as_recent(
    image_directory, open_window, wait_for_image, press_keys
):
    window, mime_data = open_window(), QMimeData()
    mime_data.setUrls([QUrl.fromLocalFile(image_directory)])
    for event_class in (QDragEnterEvent, QDropEvent):
        event = event_class(QPointF(9, 9), Qt.CopyAction, mime_data, Qt.NoButton, Qt.NoModifier)
        QApplication.sendEvent(window, event)
    first_path = wait_for_image(window)
    press_keys("Ctrl+W")
    assert window.start_page.isVisible()
    (recent_button,) = window.start_page.recent_buttons
    QTest.mouseClick(recent_button, Qt.LeftButton)
    assert wait_for_image(window) == first_path


def test_rescan_keeps_explicit_project_file(
    image_directory, open_window, press_keys, wait_for_dialog, click_button, wait_for_image
):
    window = open_window()
    press_keys("Ctrl+Shift+O")
    dialog = wait_for_dialog("Open with a project file")
    directory_edit, file_edit = dialog.findChildren(QLineEdit)
    directory_edit.setText(str(image_directory))
    file_edit.setText("mine")
    click_button(dialog, "Open")
    wait_for_image(window)
    press_keys("F5")
    wait_for_image(window)
    assert [file.name for file in image_directory.glob("*.llr")] == ["mine.llr"]


def test_all_pages_open_and_results_page_ignores_annotation_keys(
    window, label_with_truth, press_keys, wait_until_idle, wait_until
):
    workspace, labels = window.workspace, label_with_truth(window, 6)
    project = workspace.session.project
    assert list(workspace.pages) == ["Label"]
    for number, name in enumerate(PAGE_NAMES[1:], 2):
        press_keys(f"Ctrl+{number}")
        wait_until(lambda name=name: name in workspace.pages and workspace.pages[name].isVisible())
        wait_until_idle(workspace.session)
        assert "Previous image" not in dict(window.action_registry.get_shortcuts())
    press_keys("1", "Space", "Delete", "Ctrl+1")
    wait_until_idle(workspace.session)
    assert project.labels == labels
    assert not project.skipped + project.junked
    assert len(label_with_truth(window, 1).keys() - labels.keys()) == 1


def test_shortcuts_dialog_lists_page_actions(window, press_keys, wait_for_dialog):
    press_keys("F1")
    texts = {label.text() for label in wait_for_dialog("Keyboard shortcuts").findChildren(QLabel)}
    assert {"Undo", "Skip", "More contrast", "Export"} <= texts


def test_window_is_shown_before_numpy_is_imported():
    code = """
import sys
from llr_labeler.gui import app, window
def preload_modules(self):
    print(self.isVisible(), "numpy" in sys.modules)
    window.QTimer.singleShot(0, self.close)
window.MainWindow.preload_modules = preload_modules
sys.exit(app.run_application())
"""
    result = run_python(code, QT_QPA_PLATFORM="offscreen")
    assert (result.returncode, result.stdout.split()) == (0, ["True", "False"])


@linux_only
def test_missing_display_exits_with_message():
    result = run_python("from llr_labeler.gui.app import run_application; run_application()")
    assert result.returncode == 1
    assert "no display" in result.stderr


@linux_only
def test_missing_library_prints_install_command(monkeypatch, capsys):
    def raise_import_error():
        raise ImportError("libEGL.so.1: cannot open shared object file")

    monkeypatch.setattr(app, "create_application", raise_import_error)
    assert app.run_application() == 1
    message = capsys.readouterr().err
    assert "libEGL.so.1" in message
    assert "sudo " in message


def test_demo_opens_with_classes_and_reference_labels(
    open_window, click_button, wait_for_image, press_keys, wait_until
):
    window = open_window()
    click_button(window, "Try the demo")
    for key in "37":
        wait_for_image(window)
        press_keys(key)
    accuracy_button = window.workspace.status_bar.accuracy_button
    wait_until(lambda: "%, by reference labels" in accuracy_button.text())
    wait_until(lambda: not window.workspace.session.edits.unsaved_count)
    assert list(window.workspace.session.project.labels.values()) == ["3", "7"]


def test_closed_project_is_freed_by_reference_counting(
    disable_garbage_collection,
    window,
    label_with_truth,
    press_keys,
    wait_for_dialog,
    click_button,
    wait_until_idle,
    wait_until,
):
    def raise_error():
        raise LabelerError("The edit is invalid.")

    def create_weak_references(workspace):
        session, services = workspace.session, workspace.session.services
        objects = (workspace, *workspace.pages.values(), session, session.project, services)
        return [weakref.ref(item) for item in (*objects, services.images.listing, session.snapshot)]

    label_with_truth(window, 12)
    window.workspace.session.submit_edit(raise_error)
    click_button(wait_for_dialog("That did not work"), "Close")
    for key, title in (("Ctrl+E", "Export"), ("Ctrl+,", "Settings"), ("Ctrl+Shift+A", "Accept")):
        press_keys(key)
        click_button(wait_for_dialog(title), "Cancel")
    for key in ("Ctrl+2", "Ctrl+L", "Ctrl+R", "Ctrl+3", "Ctrl+4"):
        press_keys(key)
        wait_until_idle(window.workspace.session)
    references = create_weak_references(window.workspace)
    press_keys("Ctrl+W")
    wait_until(lambda: all(reference() is None for reference in references))
    assert window.start_page.isVisible()


def test_preferences_of_released_version_are_read():
    (get_data_directory() / "window.ini").write_text(
        '[General]\nappearance=\\"dark\\"\ndownload=false\nhints=false\n'
        'recent="[[\\"/photos\\"], [\\"/team\\", \\"/team/mine.llr\\"]]"\n'
    )
    values = [preferences.get_preference(name) for name in ("appearance", "download", "hints")]
    assert values == ["dark", False, False]
    expected_projects = [(Path("/photos"), None), (Path("/team"), Path("/team/mine.llr"))]
    assert preferences.load_recent_projects() == expected_projects


def test_theme_change_recolors_icons(window):
    def get_icon_lightness():
        image = window.workspace.status_bar.cancel_button.icon().pixmap(32).toImage()
        return image.pixelColor(image.rect().center()).lightness()

    assert get_icon_lightness() < 100
    theme.apply_theme("dark")
    assert get_icon_lightness() > 150


def test_first_70_class_colors_are_distinct():
    assert len({theme.get_class_color(index).name() for index in range(70)}) == 70
    assert theme.get_class_color(4999).isValid()
