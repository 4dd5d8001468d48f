"""Pixels beside DINOv2 on small greyscale images, the basis of the `auto` extractor choice.

python -m benchmarks.small_images

Reports the accuracy of LapRLS with random labels, as the mean over budgets and splits.
"""

import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from benchmarks import datasets
from benchmarks.random_labels import evaluate_random_labels
from llr_labeler.dataset import ImageReader, scan_directory
from llr_labeler.features import choose_extractor, download_model
from llr_labeler.learning.classifiers.fitted_model import FittedModel
from llr_labeler.learning.feature_space import FeatureSpace

MAX_IMAGE_COUNT = 800
BUDGETS = (20, 50, 100, 200, 400)
SPLIT_COUNT = 5


def evaluate_features(features: np.ndarray, class_ids: np.ndarray) -> float:
    space = FeatureSpace(features, np.arange(len(class_ids)))

    def predict_classes(training_rows: np.ndarray, test_rows: np.ndarray) -> np.ndarray:
        model = FittedModel("laprls", space, training_rows, class_ids[training_rows])
        return model.classes[model.score_rows(test_rows).argmax(axis=1)]

    budgets = [budget for budget in BUDGETS if budget <= len(class_ids) / 2]
    return evaluate_random_labels(predict_classes, class_ids, budgets, SPLIT_COUNT)


def report_dataset(name: str, images: np.ndarray, class_ids: np.ndarray) -> None:
    rows = np.random.default_rng(0).permutation(len(class_ids))[:MAX_IMAGE_COUNT]
    with tempfile.TemporaryDirectory() as directory:
        datasets.write_images(Path(directory), images[rows], class_ids[rows])
        reader = ImageReader(scan_directory(Path(directory)))
        # The listing is sorted by class. A file's stem is its index in `rows`.
        order = np.argsort([int(Path(path).stem) for path in reader.listing.paths])
        print(f"{name:8} {images.shape[1]:2} px", end="")
        for extractor_name in ("pixels", "dinov2"):
            features = datasets.extract_features(reader, extractor_name)[order]
            print(f"   {extractor_name} {evaluate_features(features, class_ids[rows]):.1f}", end="")
        print(f"   auto chooses {choose_extractor(reader)}", flush=True)


def main() -> None:
    download_model("dinov2")
    digits = load_digits()
    report_dataset("digits", (digits.images * 255 / 16).astype(np.uint8), digits.target)
    report_dataset("fashion", *datasets.load_fashion_mnist())
    for name in ("usps", "yale32", "coil20"):
        report_dataset(name, *datasets.load_arrays(name))


if __name__ == "__main__":
    main()
