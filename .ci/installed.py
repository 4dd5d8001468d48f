"""Smoke test for an installed copy: the demo opens, saves a label, and `status` reports it."""

import json
import subprocess
import sys
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtTest import QTest

import llr_labeler
from llr_labeler.demo import create_demo_directory
from llr_labeler.gui.app import create_application, run_application
from llr_labeler.gui.window import MainWindow

assert Path(llr_labeler.__file__).is_relative_to(sys.prefix), "imported from the checkout"
application = create_application()


def label_image_or_close() -> None:
    for window in application.topLevelWidgets():
        if isinstance(window, MainWindow) and window.workspace:
            if len(window.workspace.session.services.snapshot.labelled_rows):
                window.close()
            else:
                QTest.keyClick(window.focusWidget() or window, Qt.Key.Key_3)


timer = QTimer(interval=300)
timer.timeout.connect(label_image_or_close)
timer.start()
assert run_application(demo=True) == 0
executable = Path(sys.executable).with_name("llr-labeler")
status = json.loads(
    subprocess.check_output([executable, "status", create_demo_directory(), "--json"])
)
assert status["classes"]["3"] >= 1
print("The installed copy runs.")
