"""Image directories with designed feature vectors, and a simulated annotator."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from llr_labeler import Project
from tests.image_factory import create_noise, write_image

CLASS_NAMES = ("a", "b", "c")
FEATURE_COUNT = 6
# Statistical assertions fail a correct implementation with this probability when its random
# streams change. The tests are seeded, so their results are otherwise constant.
SIGNIFICANCE_LEVEL = 1e-4


@dataclass(frozen=True)
class Dataset:
    directory: Path
    feature_file: Path
    ground_truth: dict[str, str]

    @property
    def paths(self):
        return list(self.ground_truth)

    def open_project(self, project_file, seed=None):
        return Project.open(self.directory, self.feature_file, project_file, seed)

    def label_with_truth(self, project, paths, **options):
        project.label({path: self.ground_truth[path] for path in paths}, **options)

    def label_training_set(self, project, label_count=30):
        self.label_with_truth(project, self.paths[:label_count])


def write_feature_dataset(root, features):
    """Write one image per row of `features` (n, d). Image i has class i modulo 3."""
    paths = [f"{index:04}.bmp" for index in range(len(features))]
    for index, path in enumerate(paths):
        write_image(root / "images", path, create_noise(index))
    np.savez(root / "features.npz", paths=paths, features=features)
    ground_truth = {path: CLASS_NAMES[index % 3] for index, path in enumerate(paths)}
    return Dataset(root / "images", root / "features.npz", ground_truth)


def create_cluster_features(noise_levels):
    """Return one vector per noise level: the centre of class i modulo 3 plus Gaussian noise."""
    centres = np.eye(FEATURE_COUNT)[np.arange(len(noise_levels)) % 3]
    noise = np.random.default_rng(0).normal(size=centres.shape)
    return centres + noise * np.asarray(noise_levels)[:, None]


def get_wrong_class(class_name):
    return CLASS_NAMES[(CLASS_NAMES.index(class_name) + 1) % len(CLASS_NAMES)]


def get_accepted_classes(project):
    predictions = project.predict().items()
    return {path: prediction.label for path, prediction in predictions if prediction.accepted}


def rank_predictions(project):
    """Return {path: prediction} in order of descending confidence."""
    return dict(sorted(project.predict().items(), key=lambda item: -item[1].confidence))


def read_origins(project, output_file):
    project.export(output_file)
    with output_file.open(encoding="utf-8", newline="") as stream:
        return {row["path"]: row["origin"] for row in csv.DictReader(stream)}


def write_label_file(file, labels):
    rows = "".join(f"{path},{class_name}\n" for path, class_name in labels.items())
    file.write_text(f"path,label\n{rows}", encoding="utf-8")
    return file


def confirm_pages(project, dataset, page_count, correct_errors):
    """Confirm `page_count` pages of 30 images, and return the paths of each page.

    A wrongly predicted image is labelled if `correct_errors` is set, and excluded otherwise.
    """
    session, page_paths = project.services.create_confirmation(), []
    for _ in range(page_count):
        page = session.get_next_page(30)
        class_name = project.services.snapshot.classes[page.class_id].name
        page_paths.append([dataset.paths[row] for row in page.rows])
        error_rows = [row for row in page.rows if CLASS_NAMES[row % 3] != class_name]
        if correct_errors:
            dataset.label_with_truth(project, [dataset.paths[row] for row in error_rows])
        session.confirm_page(page, page.rows, error_rows)
    return page_paths
