"""The slow steps of opening a project, for a worker thread. They are the first to import NumPy."""

from __future__ import annotations

from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from llr_labeler.progress import ProgressCallback

if TYPE_CHECKING:
    from llr_labeler.project import Project

RecoveryAction = Literal["restore_backup", "use_earlier_file"]


class OpenRequest(NamedTuple):
    image_directory: Path | None  # None opens the demo
    project_file: Path | None = None
    settings: dict[str, Any] | None = None
    recovery_action: RecoveryAction | None = None  # applied before opening


class OpenResult(NamedTuple):
    project: Project
    displaced_file: Path | None  # the new name of the file that a restored backup replaced


def preload_modules(_progress: ProgressCallback) -> None:
    import_module("qtawesome")
    import_module("llr_labeler.gui.workspace")


def load_project(request: OpenRequest, progress: ProgressCallback) -> OpenResult:
    """Open the project without waiting for its features."""
    preload_modules(progress)
    from llr_labeler.demo import create_demo_directory
    from llr_labeler.gui.controllers.session import precompute_counts
    from llr_labeler.project import Project

    directory = request.image_directory or create_demo_directory()
    displaced_file = _apply_recovery_action(request, directory)
    settings = dict(request.settings or {})
    features, seed = settings.pop("features", None), settings.pop("seed", None)
    project = Project.open(
        directory, features, request.project_file, seed, wait=False, progress=progress
    )
    with ExitStack() as on_failure:
        on_failure.callback(project.close)
        if settings:
            project.configure(wait=False, **settings)
        precompute_counts(project.services)
        progress("Opening", 0, 0)
        on_failure.pop_all()
    return OpenResult(project, displaced_file)


def _apply_recovery_action(request: OpenRequest, image_directory: Path) -> Path | None:
    from llr_labeler.services.recovery import forget_saved_file, recover_project

    if request.recovery_action == "restore_backup":
        return recover_project(image_directory, request.project_file).displaced_file
    if request.recovery_action == "use_earlier_file":
        forget_saved_file(image_directory)
    return None
