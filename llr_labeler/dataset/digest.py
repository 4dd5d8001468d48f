"""A compact summary of a listing, from which the next opening tells which files changed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from llr_labeler.arrays import Ints, Mask
from llr_labeler.dataset.key_arrays import compute_membership_mask
from llr_labeler.dataset.listing import Listing


def compute_stamps(sizes: Ints, mtimes: Ints) -> NDArray[np.uint32]:
    """Return a 32-bit hash of each (size, mtime) pair. Project files depend on the formula."""
    return (mtimes + (mtimes >> 32) + sizes * 2654435761).astype(np.uint32)


@dataclass(frozen=True, eq=False)
class ListingDigest:
    """Three 32-bit hashes per file, in row order."""

    names: NDArray[np.uint32]  # of the path
    stamps: NDArray[np.uint32]  # of size and mtime
    stat_hashes: NDArray[np.uint32] | None  # None in format version 1

    @classmethod
    def from_listing(cls, listing: Listing) -> "ListingDigest":
        return cls(
            listing.path_keys.astype(np.uint32),
            compute_stamps(listing.sizes, listing.mtimes),
            listing.stat_hashes.astype(np.uint32),
        )

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "ListingDigest":
        return cls(arrays["names"], arrays["stamps"], arrays.get("stat_hashes"))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {name: array for name, array in vars(self).items() if array is not None}

    def equals(self, other: "ListingDigest") -> bool:
        arrays, other_arrays = self.to_arrays(), other.to_arrays()
        return arrays.keys() == other_arrays.keys() and all(
            np.array_equal(array, other_arrays[name]) for name, array in arrays.items()
        )

    def count_population_change(self, earlier: "ListingDigest") -> int:
        """Count the images added or removed since `earlier`.

        A renamed file keeps its stamp and a copied one its name, so neither is counted.
        """
        return self._count_absent_files(earlier) + earlier._count_absent_files(self)

    def compute_name_overlap(self, earlier: "ListingDigest") -> float:
        """Return the fraction of these names that `earlier` contains; 0 if there are none."""
        return int(compute_membership_mask(self.names, earlier.names).sum()) / max(
            len(self.names), 1
        )

    def compute_changed_mask(self, earlier: "ListingDigest") -> Mask:
        """Return which files are new or modified since `earlier`."""
        if self.stat_hashes is None or earlier.stat_hashes is None:
            return self.compute_restamped_mask(earlier)
        return ~compute_membership_mask(
            self._combine_with_names(self.stat_hashes),
            earlier._combine_with_names(earlier.stat_hashes),
        )

    def compute_restamped_mask(self, other: "ListingDigest") -> Mask:
        """Return which (name, stamp) pairs are absent from `other`."""
        return ~compute_membership_mask(
            self._combine_with_names(self.stamps), other._combine_with_names(other.stamps)
        )

    def _combine_with_names(self, values: NDArray[np.uint32]) -> Ints:
        return self.names.astype(np.uint64) << np.uint64(32) | values

    def _count_absent_files(self, other: "ListingDigest") -> int:
        absent_stamps = self.stamps[~compute_membership_mask(self.names, other.names)]
        return int((~compute_membership_mask(absent_stamps, other.stamps)).sum())
