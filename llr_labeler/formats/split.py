"""The stratified split of an export into training and validation images."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from llr_labeler.formats.records import ExportRecord, ExportRequest
from llr_labeler.formats.reporting import iterate_with_progress
from llr_labeler.progress import ProgressCallback

TRAIN, VAL = "train", "val"


def assign_splits(
    request: ExportRequest, progress: ProgressCallback
) -> Iterator[tuple[str, ExportRecord]]:
    """Yield (TRAIN or VAL, record), reporting progress at a rate that suits copying images."""
    records = request.records
    validation_paths: set[str] = set()
    if request.val_fraction:
        records = list(records)
        labels = {record.path: record.label for record in records}
        validation_paths = _select_validation_paths(
            labels, request.duplicate_groups, request.val_fraction, request.seed
        )
    pairs = ((VAL if record.path in validation_paths else TRAIN, record) for record in records)
    return iterate_with_progress(pairs, progress, "Exporting images", request.record_count, 16)


def _select_validation_paths(
    labels: dict[str, str], duplicate_groups: Sequence[Sequence[str]], fraction: float, seed: int
) -> set[str]:
    """Select about `fraction` of each class, in entire groups, but never all of a class."""
    class_sizes = Counter(labels.values())
    quotas = {label: max(1, round(size * fraction)) for label, size in class_sizes.items()}
    selected_counts: Counter[str] = Counter()
    selected_paths: set[str] = set()
    groups = _group_paths(labels, duplicate_groups)
    random.Random(seed).shuffle(groups)

    def select_group(group: tuple[str, ...]) -> None:
        counts = Counter(labels[path] for path in group)
        if all(selected_counts[label] + counts[label] < class_sizes[label] for label in counts):
            selected_counts.update(counts)
            selected_paths.update(group)

    for group in groups:
        group_labels = [labels[path] for path in group]
        if all(
            selected_counts[label] + group_labels.count(label) <= quotas[label]
            for label in set(group_labels)
        ):
            select_group(group)
    # A class that consists of large groups exceeds its quota rather than have no validation image.
    remaining_groups = [group for group in groups if not selected_counts[labels[group[0]]]]
    for group in sorted(remaining_groups, key=len):
        if not selected_counts[labels[group[0]]]:
            select_group(group)
    return selected_paths


def _group_paths(
    paths: Iterable[str], duplicate_groups: Iterable[Sequence[str]]
) -> list[tuple[str, ...]]:
    """Partition `paths` into the connected components of `duplicate_groups`, by union-find."""
    parents: dict[str, str] = {}

    def find_root(path: str) -> str:
        while (parent := parents.setdefault(path, path)) != path:
            parents[path] = parents[parent]
            path = parent
        return path

    for group in duplicate_groups:
        for path in group[1:]:
            parents[find_root(path)] = find_root(group[0])
    components = defaultdict(list)
    singletons: list[tuple[str, ...]] = []
    for path in paths:
        if path in parents:
            components[find_root(path)].append(path)
        else:
            singletons.append((path,))
    return singletons + [tuple(component) for component in components.values()]
