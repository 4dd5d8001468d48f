"""Scripted input for the real window, inside the window's process.

A stall is an interval between two timeouts of a 5 ms timer. The window uses the display if there
is one, else the offscreen platform. This module's start-up is timed with the window's, so it
defers its imports.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from llr_labeler.gui.controllers.session import ProjectSession
    from llr_labeler.gui.workspace import Workspace

Script = Iterator[Callable[[], object]]  # yields the conditions to wait for
Command = str | Callable[[], object]  # a key sequence, an action's title or a function
POLL_INTERVAL_MS = 5


def run_scenario(
    module: str,
    image_directory: Path,
    features: str,
    scratch_directory: Path | str,
    *arguments: object,
    **variables: str,
) -> dict[str, float]:
    """Run `module`'s `Scenario` in a new process, with the project file in `scratch_directory`.

    `arguments` are passed to the scenario, and `variables` are added to the environment.
    """
    from benchmarks.processes import run_module

    environment = os.environ | variables
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        environment.setdefault("QT_QPA_PLATFORM", "offscreen")
    arguments = (module, image_directory, features, scratch_directory, time.time(), *arguments)
    result = run_module(__name__, *arguments, environment=environment)
    return json.loads(result.output) | {"peak GB": result.peak_gb}


class WindowDriver:
    """Base class of scenarios. Stalls are attributed to the current `phase`."""

    def __init__(self, scratch_directory: Path, launch_time: float, *arguments: str) -> None:
        from PySide6.QtCore import Qt, QTimer

        from llr_labeler.gui.app import create_application

        self.app = create_application()
        self.scratch_directory, self.arguments = scratch_directory, arguments
        self.metrics: dict[str, float] = {}
        self.phase = ""
        self._launch_time = launch_time
        self._max_stalls: dict[str, float] = {}
        self._last_poll_time = 0.0
        self._script = self._run_session()
        self._condition: Callable[[], object] = lambda: True
        self._timer = QTimer(interval=POLL_INTERVAL_MS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._poll_condition)
        self._timer.start()

    def run_script(self) -> Script:
        """Drive the window, starting when the first proposal is painted."""
        raise NotImplementedError

    @property
    def workspace(self) -> "Workspace":
        """None while a project is opening."""
        return self.window.workspace

    @property
    def session(self) -> "ProjectSession":
        return self.workspace.session

    @property
    def page(self) -> Any:
        """None while the current page is loading."""
        return self.workspace.current_page

    def is_proposal_painted(self) -> bool:
        if dialog := self.app.activeModalWidget():
            raise RuntimeError(f"Unexpected dialog: {dialog.windowTitle()}")
        return bool(self.workspace and self.workspace.label_page.viewer.is_painted)

    def is_idle(self) -> bool:
        """Whether all edits are saved and no job other than extraction is active."""
        return not self.session.edits.unsaved_count and all(
            job.name == "extraction" for job in self.session.jobs.active_jobs
        )

    def is_page_idle(self) -> bool:
        return bool(self.page) and self.is_idle()

    def run_command(self, command: Command) -> None:
        from PySide6.QtGui import QKeySequence
        from PySide6.QtTest import QTest

        if not isinstance(command, str):
            command()
            return
        for action in self.window.action_registry.actions:
            if action.title == command:
                action.trigger()
                return
        keys = QKeySequence(command)[0]  # type: ignore[index]
        target = (self.app.activeModalWidget() or self.window).windowHandle()
        QTest.keyClick(target, keys.key(), keys.keyboardModifiers())

    def time_command(
        self, name: str, command: Command, is_ready: Callable[[Any], object] | None = None
    ) -> Script:
        """Record the seconds until `is_ready(page)`, by default until the window is idle."""
        self.phase, self.command_start = name, time.perf_counter()
        self.run_command(command)
        yield (lambda: self.page and is_ready(self.page)) if is_ready else self.is_idle
        self.metrics[f"{name}, s"] = time.perf_counter() - self.command_start

    def _poll_condition(self) -> None:
        now = time.perf_counter()
        if self.phase:
            stall = now - self._last_poll_time
            self._max_stalls[self.phase] = max(self._max_stalls.get(self.phase, 0), stall)
        self._last_poll_time = now
        if self._condition():
            self._condition = next(self._script, lambda: False)

    def _run_session(self) -> Script:
        sys.excepthook = _exit_on_exception
        widgets = self.app.topLevelWidgets()
        self.window: Any = next(widget for widget in widgets if widget.inherits("QMainWindow"))
        yield self.window.windowHandle().isExposed
        self.window.repaint()
        self.seconds_to_window = time.time() - self._launch_time
        self.phase, self._last_poll_time = "opening", time.perf_counter()
        yield self.is_proposal_painted
        self.seconds_to_proposal = time.time() - self._launch_time
        self.window.activateWindow()
        yield from self.run_script()
        self.metrics["longest stall, ms"] = 1000 * max(self._max_stalls.values())
        for phase, seconds in self._max_stalls.items():
            self.metrics[f"longest stall, {phase}, ms"] = 1000 * seconds
        print(json.dumps(self.metrics))
        self.window.close()


def _exit_on_exception(*exception_info: Any) -> None:
    sys.__excepthook__(*exception_info)
    os._exit(1)


def main(
    module: str,
    image_directory: str,
    features: str,
    scratch_directory: str,
    launch_time: str,
    *arguments: str,
) -> None:
    from llr_labeler import cli
    from llr_labeler.gui import preferences

    scenario_class = import_module(module).Scenario
    scenario = scenario_class(Path(scratch_directory), float(launch_time), *arguments)
    preferences.set_preference("download", True)
    project_file = scenario.scratch_directory / "labels.llr"
    cli.main([image_directory, "--features", features, "--project", str(project_file)])


if __name__ == "__main__":
    main(*sys.argv[1:])
