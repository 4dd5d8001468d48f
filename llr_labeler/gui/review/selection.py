"""The selection of a grid as a boolean mask, which stays cheap at a million cells."""

import numpy as np

from llr_labeler.arrays import Ints


class GridSelection:
    def __init__(self, cell_count: int = 0) -> None:
        self.mask = np.zeros(cell_count, bool)
        self.focus_index = 0
        self.anchor_index = 0  # the start of a range selection

    def select_only(self, index: int) -> None:
        self.mask[:] = False
        self.toggle_cell(index)

    def toggle_cell(self, index: int) -> None:
        self.mask[index] ^= True
        self.focus_index = self.anchor_index = index

    def select_range(self, index: int, additive: bool) -> None:
        """Select from the anchor to `index`. With `additive`, keep the existing selection."""
        self.mask &= additive
        first_index, last_index = sorted((self.anchor_index, index))
        self.mask[first_index : last_index + 1] = True
        self.focus_index = index

    def remap_rows(self, old_rows: Ints, new_rows: Ints) -> "GridSelection":
        """Return the selection of the same images in a grid that shows `new_rows`."""
        selection = GridSelection(len(new_rows))
        if len(old_rows) and len(new_rows):
            selected_mask = np.zeros(max(old_rows.max(), new_rows.max()) + 1, bool)
            selected_mask[old_rows[self.mask]] = True
            selection.mask = selected_mask[new_rows]
            matches = np.flatnonzero(new_rows == old_rows[self.focus_index])
            selection.focus_index = selection.anchor_index = int(
                matches[0] if len(matches) else min(self.focus_index, len(new_rows) - 1)
            )
        return selection
