"""The parameter types and options that several commands share."""

from collections.abc import Callable
from pathlib import Path

import click

from llr_labeler.features.names import FEATURES
from llr_labeler.learning.classifiers import CLASSIFIERS
from llr_labeler.learning.strategies import STRATEGIES

DIRECTORY_TYPE = click.Path(exists=True, file_okay=False, path_type=Path)
SOURCE_TYPE = click.Path(exists=True, path_type=Path)
FILE_TYPE = click.Path(dir_okay=False, path_type=Path)
STRATEGY_TYPE = click.Choice(list(STRATEGIES))
CLASSIFIER_TYPE = click.Choice(list(CLASSIFIERS))

directory_argument = click.argument("image_directory", type=DIRECTORY_TYPE, metavar="FOLDER")
strategy_option = click.option("--strategy", type=STRATEGY_TYPE, help="How images are selected.")
classifier_option = click.option(
    "--classifier", type=CLASSIFIER_TYPE, help="The model that predicts the unlabelled images."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
project_option = click.option(
    "--project",
    "project_file",
    type=FILE_TYPE,
    help="A project file to use instead of FOLDER/labels.llr.",
)


def add_open_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that correspond to the arguments of `Project.open`."""
    features_option = click.option(
        "--features",
        metavar="NAME",
        help=f"{', '.join(FEATURES)}, or FILE.npz. Saved in the project.",
    )
    seed_option = click.option("--seed", type=int, help="The random seed. Saved in the project.")
    return features_option(project_option(seed_option(command)))
