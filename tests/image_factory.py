"""Small synthetic image directories for tests."""

import numpy as np
from PIL import Image

IMAGE_SIDE = 12


def write_image(directory, path, pixels):
    (directory / path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.clip(pixels, 0, 255).astype(np.uint8)).save(directory / path)


def create_noise(seed):
    return np.random.default_rng(seed).uniform(0, 255, (IMAGE_SIDE, IMAGE_SIDE))


def write_dataset(directory, image_count=60, class_count=3, noise_level=40, seed=0, prefix="img"):
    """Write noisy copies of one pattern per class, and return {path: class name}."""
    directory.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    ground_truth = {}
    for index in range(image_count):
        class_index = index % class_count
        path = f"{prefix}{index}.png"
        noise = rng.normal(0, noise_level, (IMAGE_SIDE, IMAGE_SIDE))
        write_image(directory, path, create_noise(1000 + class_index) + noise)
        ground_truth[path] = f"class {class_index}"
    return ground_truth


def label_with_truth(project, ground_truth, paths):
    project.label({path: ground_truth[path] for path in paths})


def compute_true_accuracy(project, ground_truth):
    predictions = project.predict().items()
    return np.mean([prediction.label == ground_truth[path] for path, prediction in predictions])
