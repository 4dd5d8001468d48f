"""Reference labels. They measure accuracy, and never reach training or selection."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from llr_labeler.arrays import Ints
from llr_labeler.dataset import RowIndex
from llr_labeler.domain.classes import normalize_class_name
from llr_labeler.domain.snapshot import LabelSnapshot
from llr_labeler.errors import LabelerError
from llr_labeler.formats import read_labels
from llr_labeler.services.store import ProjectStore

ReferenceSource = Mapping[str, str] | Path | str
_NAME = "reference"  # of both the setting and the arrays
_SUBDIRECTORIES = {"source": "subdirectories"}


@dataclass(frozen=True, eq=False)
class ReferenceLabels:
    names: list[str]
    name_indices: Ints  # by row; -1 where there is no reference label

    def map_to_classes(self, snapshot: LabelSnapshot) -> tuple[Ints, dict[int, str]]:
        """Return each row's class id or -1, and {id: name} for names that match no class.

        A name matches a class's current or former name, exactly or else in any letter case.
        """
        ids: dict[str, int] = {}
        for record in snapshot.classes.values():
            ids |= dict.fromkeys(record.former_names.split("\n"), record.id)
        ids |= {record.name: record.id for record in snapshot.classes.values()}
        ids = {name.casefold(): id for name, id in ids.items()} | ids
        first_unused_id = max(snapshot.all_classes, default=0) + 1
        class_ids = [
            ids.get(name) or ids.get(name.casefold()) or first_unused_id + index
            for index, name in enumerate(self.names)
        ]
        pairs = zip(class_ids, self.names, strict=True)
        unmatched_names = {id: name for id, name in pairs if id >= first_unused_id}
        return np.array([*class_ids, -1], np.int32)[self.name_indices], unmatched_names


class ReferenceService:
    """Subdirectory names are read again on opening; other labels are stored by item."""

    def __init__(self, store: ProjectStore, index: RowIndex) -> None:
        self._store = store
        self._index = index
        self._cached: tuple[Any, ReferenceLabels | None] = (None, None)  # with its setting

    @property
    def is_configured(self) -> bool:
        return self._store.settings.get(_NAME) is not None

    def get_labels(self) -> ReferenceLabels | None:
        setting = self._store.settings.get(_NAME)
        if self._cached[0] != setting:
            self._cached = (setting, self._load_labels(setting) if setting else None)
        return self._cached[1]

    def read_labels(self, source: ReferenceSource) -> ReferenceLabels:
        listing = self._index.listing
        if not isinstance(source, Mapping):
            source = read_labels(Path(source), listing.directory, listing.paths).labels
        if not source:
            raise LabelerError("Found no reference labels for the images in this folder.")
        normalized = {name: normalize_class_name(name) for name in set(source.values())}
        indices = {name: index for index, name in enumerate(sorted(set(normalized.values())))}
        name_indices = np.full(len(listing), -1, np.int32)
        rows = self._index.get_rows(source)
        name_indices[rows] = [indices[normalized[name]] for name in source.values()]
        return ReferenceLabels(list(indices), name_indices)

    def set_source(self, source: ReferenceSource | None) -> None:
        store = self._store
        labels = None if source is None else self.read_labels(source)
        is_image_directory = (
            isinstance(source, str | Path)
            and Path(source).resolve() == self._index.listing.directory
        )
        if labels is None or is_image_directory:
            store.save_settings(**{_NAME: labels and _SUBDIRECTORIES})
        else:
            rows = np.flatnonzero(labels.name_indices >= 0)
            # The id tells other processes that the arrays have changed.
            setting = {"source": "stored", "names": labels.names, "id": secrets.randbits(32)}
            with store.edit(rows=rows, needs_backup=True):
                arrays = {
                    "item_ids": store.item_ids[rows],
                    "name_indices": labels.name_indices[rows],
                }
                store.repository.save_arrays(_NAME, arrays)
                store.repository.save_settings({_NAME: setting})
        self._cached = (store.settings.get(_NAME), labels)

    def _load_labels(self, setting: dict[str, Any]) -> ReferenceLabels | None:
        if setting == _SUBDIRECTORIES:
            try:
                return self.read_labels(self._index.listing.directory)
            except LabelerError:  # the subdirectories are gone, so checks are used instead
                return None
        with self._store.read() as repository:
            arrays = repository.load_arrays(_NAME)
            rows = self._store.find_rows(arrays["item_ids"])
        name_indices = np.full(len(self._index.listing), -1, np.int32)
        name_indices[rows[rows >= 0]] = arrays["name_indices"][rows >= 0]
        return ReferenceLabels(setting["names"], name_indices)
