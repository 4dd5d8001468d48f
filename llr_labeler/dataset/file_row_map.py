"""The correspondence between a listing's rows and a project's file and item records."""

import numpy as np

from llr_labeler.arrays import Ints


class FileRowMap:
    """A one-to-one mapping. Record ids start at 1, so 0 means that a row has no record."""

    def __init__(self, row_count: int) -> None:
        self.file_ids = np.zeros(row_count, np.int32)
        self.item_ids = np.zeros(row_count, np.int32)
        self._rows_by_item = np.full(1, -1, np.int32)

    def find_rows(self, item_ids: Ints) -> Ints:
        """Return the row of each item, or -1 if its file is not in the listing."""
        rows_by_item = self._rows_by_item
        return rows_by_item[np.where(item_ids < len(rows_by_item), item_ids, 0)].astype(int)

    def attach_records(self, rows: Ints, file_ids: Ints, item_ids: Ints) -> None:
        """Attach records to `rows`, ignoring a row of -1. The first record given for a row wins,
        and replaces the one that was attached."""
        rows, indices = np.unique(rows, return_index=True)
        rows, indices = rows[rows >= 0], indices[rows >= 0]
        if (max_id := int(item_ids.max(initial=0))) >= len(self._rows_by_item):
            padding = (0, 2 * max_id - len(self._rows_by_item) + 1)
            self._rows_by_item = np.pad(self._rows_by_item, padding, constant_values=-1)
        self.detach_rows(rows)
        self.file_ids[rows], self.item_ids[rows] = file_ids[indices], item_ids[indices]
        self._rows_by_item[item_ids[indices]] = rows

    def detach_rows(self, rows: Ints) -> None:
        self._rows_by_item[self.item_ids[rows]] = -1
        self.file_ids[rows] = self.item_ids[rows] = 0
