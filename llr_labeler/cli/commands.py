"""The commands and their arguments."""

import json
import logging
import os
import sys
from pathlib import Path
from typing import Any

import click

from llr_labeler.cli import reports
from llr_labeler.cli.console import CommandError, is_printable, print_message, print_result
from llr_labeler.cli.opening import extract_features, open_project
from llr_labeler.cli.options import (
    CLASSIFIER_TYPE,
    DIRECTORY_TYPE,
    FILE_TYPE,
    SOURCE_TYPE,
    STRATEGY_TYPE,
    add_open_options,
    classifier_option,
    directory_argument,
    json_option,
    project_option,
    strategy_option,
)
from llr_labeler.errors import LabelerError
from llr_labeler.formats import EXPORT_FORMATS


class CommandGroup(click.Group):
    """A group whose default command is `open`, and which prints a LabelerError as a message."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or args[0] not in (*self.commands, "-h", "--help", "--version"):
            args = ["open", *args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        logging.basicConfig(format="%(message)s")
        try:
            return super().invoke(ctx)
        except LabelerError as error:
            raise CommandError(str(error)) from error


@click.group(
    cls=CommandGroup,
    subcommand_metavar="[FOLDER | COMMAND ...]",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="llr-labeler")
def main() -> None:
    """Label a folder of images with as few key presses as possible.

    Without a command, opens the window.
    """


@main.command("open")
@click.argument("image_directory", type=DIRECTORY_TYPE, required=False, metavar="[FOLDER]")
@add_open_options
@strategy_option
@classifier_option
def open_window(image_directory: Path | None, project_file: Path | None, **settings: Any) -> None:
    """Open the window, on FOLDER if one is given."""
    _run_window(settings, image_directory=image_directory, project_file=project_file)


@main.command("demo")
@click.option("--toy", type=click.Choice(["circles", "moons"]), help="Show the paper's figure.")
@add_open_options
@strategy_option
@classifier_option
def open_demo(toy: str | None, project_file: Path | None, **settings: Any) -> None:
    """Open the window on 1,797 handwritten digits."""
    _run_window(settings, demo=not toy, toy=toy, project_file=project_file)


def _run_window(settings: dict[str, Any], **arguments: Any) -> None:
    from llr_labeler.gui.app import run_application

    settings = {name: value for name, value in settings.items() if value is not None}
    sys.exit(run_application(**arguments, settings=settings))


@main.command("propose")
@directory_argument
@click.option("-k", type=click.IntRange(0), help="The number of images.  [default: the batch size]")
@strategy_option
@add_open_options
def propose_images(
    image_directory: Path, k: int | None, strategy: str | None, **open_options: Any
) -> None:
    """Print the next images to label, one relative path per line."""
    with open_project(image_directory, **open_options) as (project, progress):
        extract_features(project, progress)
        k = project.settings.batch_size if k is None else k
        paths = project.propose(k, strategy)
    for path in paths:
        click.echo(os.fsencode(path))  # The file system's bytes, in any encoding of stdout.
    if len(paths) < k:
        print_message(
            f"Only {len(paths)} left to propose." if paths else "Nothing is left to propose."
        )


@main.command("import")
@directory_argument
@click.argument("source", type=SOURCE_TYPE, metavar="FILE")
@click.option("--overwrite", is_flag=True, help="Replace labels that differ from the file's.")
@click.option("--reference", is_flag=True, help="Use the labels only to measure accuracy.")
@add_open_options
def import_labels(
    image_directory: Path, source: Path, overwrite: bool, reference: bool, **open_options: Any
) -> None:
    """Import labels from a file, class subfolders or another project."""
    with open_project(image_directory, **open_options) as (project, progress):
        if reference:
            project.set_reference(source)
            print_message("Accuracy is now measured against these labels.")
            return
        report = project.import_labels(source, overwrite, progress)
    print_message(report.summary())
    has_matches = report.added or report.agreed or report.conflicts
    if (report.unmatched or report.ambiguous) and not has_matches:
        raise LabelerError(f"Nothing in {source} matches one image in {image_directory}.")


@main.command("export")
@directory_argument
@click.argument("output_path", type=click.Path(path_type=Path), metavar="OUT")
@click.option("--predictions", is_flag=True, help="Add a prediction for every other image.")
@click.option("--accepted", is_flag=True, help="Add only the accepted predictions.")
@click.option(
    "--format", type=click.Choice(list(EXPORT_FORMATS)), help="[default: by OUT's suffix]"
)
@click.option("--link", is_flag=True, help="In a folder format, link to the images.")
@click.option(
    "--val-fraction",
    type=click.FloatRange(0, 1, max_open=True),
    default=0.0,
    help="In a folder format, the fraction of images in the validation split.",
)
@classifier_option
@add_open_options
def export_labels(
    image_directory: Path,
    output_path: Path,
    features: str | None,
    project_file: Path | None,
    seed: int | None,
    **export_options: Any,
) -> None:
    """Write the human labels to OUT."""
    open_options = {"features": features, "project_file": project_file, "seed": seed}
    with open_project(image_directory, **open_options) as (project, progress):
        needs_features = export_options["predictions"] or export_options["val_fraction"]
        if needs_features and len(project.services.snapshot.labelled_rows):
            extract_features(project, progress)
        image_count = project.export(output_path, **export_options, progress=progress)
    print_message(f"Images exported to {output_path}: {image_count:,}.")


@main.command("status")
@directory_argument
@json_option
@classifier_option
@add_open_options
def print_status(
    image_directory: Path, as_json: bool, classifier: str | None, **open_options: Any
) -> None:
    """Print counts and accuracy."""
    with open_project(image_directory, **open_options) as (project, progress):
        services, accuracy = project.services, None
        if services.evaluation.is_measurable and len(services.snapshot.labelled_rows):
            extract_features(project, progress)
            accuracy = project.accuracy(classifier, progress)
        status = reports.collect_status(project, accuracy)
    print_result(json.dumps(status, indent=2) if as_json else reports.format_status(status))


@main.command("simulate")
@directory_argument
@click.option(
    "--reference", type=SOURCE_TYPE, help="[default: the project's, else class subfolders]"
)
@click.option("--strategy", "strategies", type=STRATEGY_TYPE, multiple=True, help="Repeatable.")
@click.option(
    "--classifier", "classifiers", type=CLASSIFIER_TYPE, multiple=True, help="Repeatable."
)
@click.option("--budget", default=100, show_default=True, help="Labels in each run.")
@click.option("--repeats", default=3, show_default=True, help="Runs of each strategy.")
@click.option("--plot", "plot_file", type=FILE_TYPE, help="Save the curves.")
@json_option
@add_open_options
def simulate_labelling(
    image_directory: Path,
    plot_file: Path | None,
    as_json: bool,
    features: str | None,
    project_file: Path | None,
    **simulation_options: Any,
) -> None:
    """Replay labelling against reference labels. The project is not modified."""
    if plot_file and not plot_file.suffix:
        plot_file = plot_file.with_suffix(".png")
    with open_project(image_directory, project_file=project_file) as (project, progress):
        if plot_file and plot_file.exists() and project.folder in plot_file.resolve().parents:
            raise LabelerError(f"{plot_file} is in the image folder, where nothing is overwritten.")
        project.configure(features=features, wait=False, persist=False)
        extract_features(project, progress)
        curves = reports.serialize_curves(project.simulate(**simulation_options, progress=progress))
    if as_json:
        print_result(json.dumps(curves, indent=2))
    else:
        print_result(reports.format_curves(curves, "±" if is_printable("±") else "+/-"))
    if plot_file:
        reports.plot_curves(curves, plot_file)


@main.command("restore")
@directory_argument
@project_option
def restore_project(image_directory: Path, project_file: Path | None) -> None:
    """Replace a damaged or missing project file by its latest backup."""
    from llr_labeler.services.recovery import recover_project

    result = recover_project(image_directory, project_file)
    message = f"Restored {result.file}."
    if result.displaced_file:
        message += f" The previous file is kept as {result.displaced_file.name}."
    print_message(message)
