import sys
import threading

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog, QLineEdit, QMainWindow, QMenu

from llr_labeler.errors import LabelerError
from llr_labeler.gui import theme
from llr_labeler.gui.actions import ActionRegistry
from llr_labeler.gui.controllers.jobs import JobRunner
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.error_handler import handle_exception
from llr_labeler.gui.window import MainWindow
from llr_labeler.project import Project

PATTERNS = {"bars": np.s_[:, ::2], "dots": np.s_[::3, ::3], "top": np.s_[:5]}
TIMEOUT_MS = 60_000


@pytest.fixture(autouse=True)
def check_thread_leaks(qapp):
    theme.apply_theme("light")
    theme.create_icon("x")  # pytest-qt imported PySide lazily; initialize its classes on one thread
    initial_threads = set(threading.enumerate())
    yield
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    threads = [
        thread for thread in set(threading.enumerate()) - initial_threads if not thread.daemon
    ]
    for thread in threads:
        thread.join(5)  # cancelling an extraction kills its processes without joining them
    assert not [thread for thread in threads if thread.is_alive()]


@pytest.fixture
def create_image_directory(tmp_path):
    """Writes 12 x 12 grayscale images to the class subdirectories bars, dots and top, in turn."""

    def create_directory(image_count=60, name="images"):
        directory, rng = tmp_path / name, np.random.default_rng(0)
        directory.mkdir()
        for index in range(image_count):
            class_name = list(PATTERNS)[index % len(PATTERNS)]
            pixels = rng.integers(0, 90, (12, 12), np.uint8)
            pixels[PATTERNS[class_name]] += 160
            (directory / class_name).mkdir(exist_ok=True)
            Image.fromarray(pixels).save(directory / class_name / f"{index}.png")
        return directory

    return create_directory


@pytest.fixture
def image_directory(create_image_directory):
    return create_image_directory()


@pytest.fixture
def wait_until(qtbot):
    """Runs the event loop until `condition()` is true."""
    return lambda condition: qtbot.waitUntil(lambda: bool(condition()), timeout=TIMEOUT_MS)


@pytest.fixture
def jobs(check_thread_leaks):
    runner = JobRunner()
    yield runner
    runner.close()


@pytest.fixture
def open_session(jobs):
    """Opens a session without a window, with its features extracted."""
    sessions = []

    def create_session(image_directory):
        sessions.append(ProjectSession(Project.open(image_directory, features="pixels"), jobs))
        return sessions[-1]

    yield create_session
    for session in sessions:
        session.close()


@pytest.fixture
def session(open_session, image_directory):
    return open_session(image_directory)


@pytest.fixture
def wait_until_idle(wait_until):
    """Waits until a session has no active job and no unsaved edit."""
    return lambda session: wait_until(
        lambda: not session.jobs.active_jobs and not session.edits.unsaved_count
    )


@pytest.fixture
def show_page(qtbot, wait_until):
    """Shows a page alone in an active window, with its actions registered."""
    windows = []

    def show_in_window(page):
        window = QMainWindow()
        windows.append(window)
        qtbot.addWidget(window)
        window.setCentralWidget(page)
        ActionRegistry(window).set_actions("page", page.create_actions())
        window.resize(1020, 620)
        window.show()
        window.activateWindow()
        wait_until(window.isActiveWindow)
        page.setFocus()
        return page

    return show_in_window


@pytest.fixture
def press_keys():
    """Sends keys such as "1", "Ctrl+Z" or "Return" to the active window, as the platform does."""

    def send_keys(*keys):
        for key in keys:
            target = QApplication.activeModalWidget() or QApplication.activeWindow()
            if len(key) == 1:
                modifiers = Qt.ShiftModifier if key.isupper() else Qt.NoModifier
                QTest.keyClick(target.windowHandle(), key, modifiers)
            else:
                combination = QKeySequence(key)[0]
                modifiers = combination.keyboardModifiers()
                QTest.keyClick(target.windowHandle(), combination.key(), modifiers)

    return send_keys


@pytest.fixture
def open_window(qtbot, wait_until, monkeypatch):
    """Shows the main window, and opens `image_directory` as the command line does."""
    windows, fail_test = [], sys.excepthook

    def dispatch_exception(error_type, error, traceback):
        handler = handle_exception if isinstance(error, LabelerError) else fail_test
        handler(error_type, error, traceback)

    def create_window(image_directory=None, project_file=None, **settings):
        monkeypatch.setattr(sys, "excepthook", dispatch_exception)
        window = MainWindow()
        windows.append(window)
        window.showNormal()
        window.resize(1280, 720)
        window.activateWindow()
        wait_until(window.isActiveWindow)
        if image_directory:
            window.open_project(image_directory, project_file, settings)
            wait_until(lambda: not window.jobs.get_job("open"))
        return window

    yield create_window
    for window in windows:
        window._destroy_workspace()  # bypasses the dialog about blocked edits
        window.close()
        window.deleteLater()


@pytest.fixture
def window(open_window, image_directory, wait_for_image):
    """A window with three classes on the keys 1 to 3, and the first proposal painted."""
    with Project.open(image_directory) as project:
        project.add_classes(PATTERNS)
    main_window = open_window(image_directory)
    wait_for_image(main_window)
    return main_window


@pytest.fixture
def wait_for_image(wait_until):
    """Waits until the Label page has painted its current image, and returns that image's path."""

    def wait_for_paint(window):
        wait_until(lambda: window.workspace)
        session, viewer = window.workspace.session, window.workspace.label_page.viewer
        wait_until(lambda: not session.pending_history_count and viewer.is_painted)
        return session.get_display_path(viewer.row)

    return wait_for_paint


@pytest.fixture
def label_with_truth(wait_for_image, press_keys, wait_until):
    """Presses the true class's key for the next images; returns {path: class} once saved."""

    def label_images(window, image_count):
        labels = {}
        for _ in range(image_count):
            path = wait_for_image(window)
            labels[path] = path.split("/")[0]
            press_keys(window.workspace.session.find_class(labels[path]).key)
        edits = window.workspace.session.edits
        wait_until(lambda: not edits.unsaved_count or edits.save_error)
        return labels

    return label_images


@pytest.fixture
def wait_for_dialog(wait_until):
    """Waits for a modal dialog whose title starts with `title_prefix`, and returns it."""

    def wait_for_title(title_prefix):
        get_dialog = QApplication.activeModalWidget
        wait_until(lambda: get_dialog() and get_dialog().windowTitle().startswith(title_prefix))
        return get_dialog()

    return wait_for_title


@pytest.fixture
def click_button(wait_until):
    """Clicks the visible button with this `text` among the descendants of `parent`."""

    def send_click(parent, text):
        def find_buttons():
            buttons = parent.findChildren(QAbstractButton)
            return [button for button in buttons if button.text() == text and button.isVisible()]

        wait_until(find_buttons)
        owner_window = parent.parentWidget().window() if isinstance(parent, QDialog) else None
        QTest.mouseClick(find_buttons()[0], Qt.LeftButton)
        if owner_window and not parent.isVisible():
            owner_window.activateWindow()  # there is no window manager to do this
            wait_until(lambda: QApplication.activeModalWidget() or QApplication.activeWindow())

    return send_click


@pytest.fixture
def trigger_menu_item():
    def trigger_item(window, text):
        items = (item for menu in window.findChildren(QMenu) for item in menu.actions())
        (matching_item,) = (item for item in items if item.text() == text)
        matching_item.trigger()

    return trigger_item


@pytest.fixture
def choose_file(wait_for_dialog):
    """Enters `path` in the file dialog with this `title`, and accepts it."""

    def enter_path(title, path):
        dialog = wait_for_dialog(title)
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()

    return enter_path
