"""A real project over a dataset's features, for simulated labelling sessions."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.temporary_home import use_temporary_home
from llr_labeler import Project


class SimulatedProject:
    """`project` reads its features from a file, so one-pixel placeholders replace the images."""

    def __init__(
        self, directory: Path, ground_truth: dict[str, str], seed: int, image_count: int
    ) -> None:
        self.directory, self.ground_truth, self.seed = directory, ground_truth, seed
        (directory / "images").mkdir()
        self.project = self._open_project(image_count)

    def reopen_with_all_images(self) -> None:
        self.project.close()
        self.project = self._open_project(len(self.ground_truth))

    def get_paths(self, rows: Iterable[int]) -> list[str]:
        return self.project.services.images.index.get_paths(list(rows))

    def get_true_label(self, row: int) -> str:
        return self.ground_truth[self.project.services.images.listing.paths[row]]

    def get_class_name(self, class_id: int) -> str:
        return self.project.services.snapshot.classes[class_id].name

    def label_with_truth(self, paths: list[str]) -> None:
        self.project.label({path: self.ground_truth[path] for path in paths})

    def label_from_queue(self, label_count: int) -> list[str]:
        """Label the Label page's queue, fetching batches when that page would; return the paths."""
        queue = self.project.services.create_queue()
        paths: list[str] = []
        while len(paths) < label_count:
            if queue.needs_batch:
                queue.append_entries(queue.fetch_batch())
            rows: list[int] = []
            while queue.current_entry and len(paths) + len(rows) < label_count:
                rows.append(queue.current_entry.row)
                queue.move_forward()
                if queue.needs_batch:
                    break
            self.label_with_truth(batch_paths := self.get_paths(rows))
            paths += batch_paths
        return paths

    def compute_true_accuracy(self) -> float:
        predictions = self.project.predict().items()
        matches = [prediction.label == self.ground_truth[path] for path, prediction in predictions]
        return float(np.mean(matches))

    def _open_project(self, image_count: int) -> Project:
        """Write the missing files among the first `image_count`, each with its own colour."""
        for index, path in enumerate(list(self.ground_truth)[:image_count]):
            if not (file := self.directory / "images" / path).exists():
                Image.new("RGB", (1, 1), index).save(file)
        features_file = self.directory / "features.npz"
        return Project.open(self.directory / "images", features_file, seed=self.seed)


@contextmanager
def simulate_project(
    features: np.ndarray,
    labels: np.ndarray,
    seed: int,
    limit: int | None = None,
    initial_fraction: float = 1,
) -> Iterator[SimulatedProject]:
    """Sample `limit` images, of which `initial_fraction` are in the image directory at first."""
    rows = np.random.default_rng(seed).permutation(len(labels))[:limit]
    ground_truth = {f"{index}.png": str(label) for index, label in enumerate(labels[rows])}
    with use_temporary_home() as home:
        np.savez(home / "features.npz", paths=list(ground_truth), features=features[rows])
        simulation = SimulatedProject(home, ground_truth, seed, round(initial_fraction * len(rows)))
        try:
            yield simulation
        finally:
            simulation.project.close()
