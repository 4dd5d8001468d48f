"""Reproducible random samples of rows."""

import numpy as np

from llr_labeler.arrays import Ints, Mask
from llr_labeler.domain.snapshot import LabelSnapshot
from llr_labeler.services.settings import SettingsService


class RowSampler:
    def __init__(self, path_keys: Ints, settings: SettingsService) -> None:
        self._path_keys = path_keys
        self._settings = settings

    def sample_rows(self, snapshot: LabelSnapshot, mask: Mask, count: int, purpose: str) -> Ints:
        """Return the first `count` rows of `mask` in a random order set by the seed and `purpose`.

        Each population change gives a new order. Otherwise only new items would remain in its
        consumed prefix, and they would be drawn first.
        """
        entropy = [self._settings.current.seed, len(snapshot.population_changes), *purpose.encode()]
        salt, multiplier = np.random.SeedSequence(entropy).generate_state(2, np.uint64)
        rows = np.flatnonzero(mask)
        sort_keys = (self._path_keys[rows] ^ salt) * (multiplier | np.uint64(1))
        if count < len(rows):
            indices = np.argpartition(sort_keys, count)[:count]
            rows, sort_keys = rows[indices], sort_keys[indices]
        return rows[np.argsort(sort_keys)]
