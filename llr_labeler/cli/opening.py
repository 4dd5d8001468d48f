"""Opening a project and extracting its features, with warnings on stderr."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from llr_labeler.cli.console import ProgressBar, print_message
from llr_labeler.download_consent import is_download_declined

if TYPE_CHECKING:
    from llr_labeler.project import Project

_MAX_LISTED_PATHS = 10


@contextmanager
def open_project(image_directory: Path, **options: Any) -> Iterator[tuple[Project, ProgressBar]]:
    """Call `Project.open` with `options`, without extracting features."""
    from llr_labeler.project import Project

    with (
        closing(ProgressBar()) as progress,
        Project.open(image_directory, **options, wait=False, progress=progress) as project,
    ):
        if not len(project.services.images.listing):
            print_message(f"There are no images in {image_directory}.")
        _print_paths("Labels kept for files that are gone", project.missing)
        _print_paths("Labels set aside, as the file shows a different picture", project.replaced)
        if not options.get("project_file"):
            for file in project.services.project_file.find_unmerged_files():
                print_message(f"{file} also holds labels; `llr-labeler import` merges them.")
        yield project, progress


def extract_features(project: Project, progress: ProgressBar) -> None:
    """Extract the missing features. If the model download was declined, `color` replaces it."""
    extraction = project.services.extraction
    if not is_download_declined() and (byte_count := extraction.get_download_size()):
        print_message(
            f"Downloading the {extraction.feature_name} model ({byte_count / 1e6:.0f} MB), once."
        )
    project.extract(progress)
    progress.close()
    _print_paths("Unreadable files", project.unreadable)


def _print_paths(heading: str, details_by_path: dict[str, str]) -> None:
    if details_by_path:
        print_message(f"{heading}: {len(details_by_path):,}")
        for path, detail in islice(details_by_path.items(), _MAX_LISTED_PATHS):
            print_message(f"  {path}: {detail}")
        if len(details_by_path) > _MAX_LISTED_PATHS:
            print_message("  ... `llr-labeler status --json` lists them all.")
