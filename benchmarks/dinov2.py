"""DINOv2 extraction beside `transformers` on torch, both of which must be installed.

python -m benchmarks.dinov2 speed      images a second, from files to features, on all cores
python -m benchmarks.dinov2 accuracy   the cost of 8-bit arithmetic and of the smaller input size
python -m benchmarks.dinov2 record     write the reference values that the tests compare with
"""

import argparse
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.datasets import load_sample_images
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from transformers import AutoModel

from benchmarks import datasets
from benchmarks.extraction import measure_extraction_rate
from benchmarks.random_labels import evaluate_random_labels
from benchmarks.tables import print_table
from benchmarks.timing import measure_seconds
from llr_labeler.features import download_model
from llr_labeler.features.extractors.dinov2 import weights
from llr_labeler.features.names import DINOV2_SIDES

REFERENCE_FILE = Path(__file__).parents[1] / "tests" / "features" / "dinov2_reference.npz"
BATCH_SIZE = 8
SPEED_IMAGE_COUNT = 1000
ACCURACY_IMAGE_COUNT = 400
BUDGETS = (20, 50, 100, 200)
SPLIT_COUNT = 20

# scikit-learn takes 20 labels over 101 classes for a regression target.
warnings.filterwarnings("ignore", "The number of unique classes")


class ReferenceExtractor:
    def __init__(self) -> None:
        self.model = AutoModel.from_pretrained(weights.REPOSITORY, revision=weights.REVISION).eval()

    @torch.inference_mode()
    def extract_features(self, files: list[Path], side: int) -> np.ndarray:
        """Return the class token and the mean patch token of each file, shape (n, 768)."""
        batches = []
        for start in range(0, len(files), BATCH_SIZE):
            images = [Image.open(file).convert("RGB") for file in files[start : start + BATCH_SIZE]]
            pixels = np.array([image.resize((side, side)) for image in images]) / 255
            pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
            batch = torch.from_numpy(pixels).float().permute(0, 3, 1, 2).contiguous()
            tokens = self.model(batch).last_hidden_state
            batches.append(torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1).numpy())
        return np.concatenate(batches)


def report_speed() -> None:
    """Our time includes starting the workers and loading the model. The reference's does not."""
    paths = datasets.sample_dataset("corel1k", SPEED_IMAGE_COUNT)[0]
    reader = datasets.create_reader("corel1k", paths)
    files = [reader.get_file(row) for row in range(SPEED_IMAGE_COUNT // 3)]
    reference = ReferenceExtractor()
    print(f"torch uses {torch.get_num_threads()} threads")
    for name, side in DINOV2_SIDES.items():
        reference.extract_features(files[:BATCH_SIZE], side)
        seconds = measure_seconds(partial(reference.extract_features, files, side))
        rate, reference_rate = measure_extraction_rate(reader, name), len(files) / seconds
        print(
            f"{name}: {rate:.1f} images/s, transformers {reference_rate:.1f}: "
            f"{rate / reference_rate:.1f} times"
        )


def report_accuracy() -> None:
    reference, accuracies, rows = ReferenceExtractor(), [], []
    for name in datasets.PHOTO_DATASETS:
        paths, class_ids = datasets.sample_dataset(name, ACCURACY_IMAGE_COUNT)
        cache_file = datasets.OUTPUT_DIRECTORY / f"transformers-{name}-{len(paths)}.npy"
        if not cache_file.exists():
            files = [datasets.unpack_dataset(name) / path for path in paths]
            np.save(cache_file, reference.extract_features(files, DINOV2_SIDES["dinov2"]))
        matrices = (
            np.load(cache_file),
            datasets.load_features(name, "dinov2")[0][: len(paths)],
            datasets.load_features(name, "dinov2-fast", len(paths))[0],
        )
        accuracies.append([evaluate_features(features, class_ids) for features in matrices])
        cosines = (normalize(matrices[0]) * normalize(matrices[1])).sum(axis=1)
        cells = [f"{accuracy:.2f}" for accuracy in accuracies[-1]]
        rows.append([name, *cells, f"{cosines.mean():.4f}", f"{cosines.min():.4f}"])
    rows.append(["Mean", *(f"{mean:.2f}" for mean in np.mean(accuracies, axis=0)), "", ""])
    print_table(["Set", "transformers", "dinov2", "dinov2-fast", "Mean cosine", "Min cosine"], rows)


def evaluate_features(features: np.ndarray, class_ids: np.ndarray) -> float:
    """Return the accuracy in percent of logistic regression on random labels."""
    points = normalize(features - features.mean(axis=0))
    # QR preserves the inner products with at most n columns.
    points = np.linalg.qr(points.T).R.T

    def predict_classes(training_rows: np.ndarray, test_rows: np.ndarray) -> np.ndarray:
        model = LogisticRegression(C=100, max_iter=1000)
        return model.fit(points[training_rows], class_ids[training_rows]).predict(points[test_rows])

    return evaluate_random_labels(predict_classes, class_ids, BUDGETS, SPLIT_COUNT)


def record_reference() -> None:
    """Store the features of scikit-learn's two sample photographs."""
    reference = ReferenceExtractor()
    with tempfile.TemporaryDirectory() as directory:
        files = [Path(directory, f"{index}.png") for index in range(2)]
        for file, pixels in zip(files, load_sample_images().images, strict=True):
            Image.fromarray(pixels).save(file)
        arrays = {
            name: reference.extract_features(files, side) for name, side in DINOV2_SIDES.items()
        }
    np.savez(REFERENCE_FILE, **arrays)


def main() -> None:
    commands = {"speed": report_speed, "accuracy": report_accuracy, "record": record_reference}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=commands)
    run_command = commands[parser.parse_args().command]
    download_model("dinov2")
    run_command()


if __name__ == "__main__":
    main()
