"""Latency and stalls of dialogs, changes of method and large edits in the real window.

File choosers and the settings form are bypassed: the scenario passes their results directly.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.window_driver import Command, Script, WindowDriver


class Scenario(WindowDriver):
    def run_script(self) -> Script:
        yield self.is_idle
        yield from self.measure_dialogs()
        yield from self.measure_methods()
        yield from self.measure_import()
        yield from self.measure_labelling_all()

    def get_dialog(self) -> Any:
        return self.app.activeModalWidget()

    def measure_dialogs(self) -> Script:
        yield from self.time_command("settings", "Ctrl+,")
        yield from self.dismiss_dialog()
        yield from self.time_command(
            "plan an audit",
            "Ctrl+Shift+A",
            lambda _: "Working" not in self.get_dialog().cost_label.text(),
        )
        yield from self.dismiss_dialog()
        self.phase = "export"
        self.run_command("Ctrl+E")
        yield self.get_dialog
        dialog, output_file = self.get_dialog(), self.scratch_directory / "out.csv"
        dialog.contents_box.setCurrentIndex(dialog.contents_box.findData("predictions"))
        dialog.output_field.set_path(output_file)
        yield from self.time_command("export", "Return", lambda _: output_file.exists())
        yield self.is_idle
        yield from self.dismiss_dialog()

    def measure_methods(self) -> Script:
        from llr_labeler.learning.classifiers import CLASSIFIERS
        from llr_labeler.learning.strategies import STRATEGIES

        apply_settings = self.workspace.extraction_controller.apply_settings
        for name in reversed(STRATEGIES):
            # Checks would be displayed first, and hide the latency of the strategy.
            command = partial(apply_settings, strategy=name, checks=False)
            yield from self.time_command(f"first batch, {name}", command)
        self.run_command("Ctrl+2")
        yield self.is_page_idle
        captions = self.page.browse_mode.grid.renderer.captions
        for name in reversed(CLASSIFIERS):
            yield from self.time_command(
                f"predict, {name}",
                partial(apply_settings, classifier=name),
                partial(lambda old, _: captions.predictions is not old, captions.predictions),
            )
        self.run_command("Ctrl+1")

    def measure_import(self) -> Script:
        label_file = self.scratch_directory / "in.csv"
        yield from self.time_command(
            "import half, 50,000 at most",
            partial(self.workspace.import_controller.import_labels, label_file),
            lambda _: self.get_dialog(),
        )
        yield from self.dismiss_dialog()
        yield from self.time_edit("undo that", "Ctrl+Z")
        yield from self.time_edit("redo that", "Ctrl+Y")
        merge_classes = partial(self.session.project.merge_classes, "0", "1")
        yield from self.time_edit(
            "merge two classes", partial(self.session.submit_edit, merge_classes)
        )
        yield from self.time_rescan("rescan", self.is_proposal_painted)

    def measure_labelling_all(self) -> Script:
        self.phase = "label every image"
        self.run_command("Ctrl+2")
        yield self.is_page_idle
        self.run_command("Ctrl+A")
        yield from self.time_edit("label every image", "2")
        yield from self.time_rescan(
            "rescan after that", lambda: self.workspace.label_page.queue_controller.is_exhausted
        )
        yield from self.time_edit("undo labelling every image", "Ctrl+Z")
        self.phase, deadline = "close", time.perf_counter() + 3
        self.run_command("Ctrl+W")
        yield lambda: time.perf_counter() > deadline and not self.window.jobs.active_jobs

    def time_edit(self, name: str, command: Command) -> Script:
        snapshot = self.session.snapshot
        yield from self.time_command(name, command, lambda _: self.session.snapshot is not snapshot)
        yield self.is_idle

    def time_rescan(self, name: str, is_ready: Callable[[], object]) -> Script:
        self.phase, start = name, time.perf_counter()
        self.run_command("F5")
        yield lambda: self.workspace and is_ready()
        self.metrics[f"{name}, s"] = time.perf_counter() - start
        yield self.is_idle

    def dismiss_dialog(self) -> Script:
        yield self.get_dialog
        self.run_command("Escape")
        self.window.activateWindow()
        yield lambda: self.window.isActiveWindow() and self.is_idle()
