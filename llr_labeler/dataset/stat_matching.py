"""Matching of records that have no content hash, by path, size and mtime.

Such a record describes a file that was unreadable, or comes from format version 1, which stored
only a path key and possibly a size for acceptances, reference labels and the queue.
"""

import numpy as np
from numpy.typing import NDArray

from llr_labeler.arrays import Ints, Mask
from llr_labeler.dataset.digest import ListingDigest, compute_stamps
from llr_labeler.dataset.key_arrays import (
    compute_membership_mask,
    compute_repeat_mask,
    find_unique_indices,
)
from llr_labeler.dataset.listing import Listing

UNKNOWN = np.iinfo(np.int64).min  # The sentinel for a size or an mtime.


def match_by_stat(
    records: NDArray[np.void],
    listing: Listing,
    free_mask: Mask,
    earlier_digest: ListingDigest | None,
) -> Ints:
    """Return a free row for each record, or -1 if there is none or the evidence is ambiguous.

    `records` has the fields of `matching._RECORD_DTYPE`. Several records may get the same row.
    """
    if not len(listing):
        return np.full(len(records), -1)
    digest = ListingDigest.from_listing(listing)
    path_rows = _match_by_path(records, listing, digest, earlier_digest)
    path_rows[~free_mask[path_rows]] = -1
    stamps, stamped_mask = _recover_stamps(records, earlier_digest)
    # An equal stamp under the same path is conclusive. An unequal one may be a copy's.
    confirmed_mask = stamped_mask & (path_rows >= 0) & (digest.stamps[path_rows] == stamps)
    candidate_mask = free_mask.copy()
    candidate_mask[path_rows[confirmed_mask]] = False
    indices = np.flatnonzero(stamped_mask & ~confirmed_mask)
    renamed_rows = _find_renamed_rows(stamps[indices], candidate_mask, digest, earlier_digest)
    renamed_mask = (renamed_rows >= 0) & _is_consistent(records[indices], renamed_rows, listing)
    path_rows[indices[renamed_mask]] = renamed_rows[renamed_mask]
    return path_rows


def _is_consistent(records: NDArray[np.void], rows: Ints, listing: Listing) -> Mask:
    sizes, mtimes = records["size"], records["mtime"]
    size_mask = (sizes == UNKNOWN) | (sizes == listing.sizes[rows])
    return size_mask & ((mtimes == UNKNOWN) | (mtimes == listing.mtimes[rows]))


def _match_by_path(
    records: NDArray[np.void],
    listing: Listing,
    digest: ListingDigest,
    earlier: ListingDigest | None,
) -> Ints:
    rows = records["path_row"]
    match_mask = _is_consistent(records, rows, listing)
    # The stat hash has changed, so the file may have been swapped with one of an equal stamp.
    match_mask &= ~(records["has_stat_hash"] & compute_repeat_mask(digest.stamps)[rows])
    if earlier is None:
        return np.where(match_mask, rows, -1)

    restamped_mask = digest.compute_restamped_mask(earlier)
    vacated_stamps = earlier.stamps[earlier.compute_restamped_mask(digest)]
    # A stamp that both lost and gained a name shows renaming among indistinguishable files.
    renamed_stamps = digest.stamps[restamped_mask]
    renamed_stamps = renamed_stamps[compute_membership_mask(renamed_stamps, vacated_stamps)]
    shuffled_mask = compute_membership_mask(digest.stamps, renamed_stamps)
    shuffled_mask &= compute_repeat_mask(digest.stamps) | restamped_mask & compute_membership_mask(
        digest.stamps, earlier.stamps[compute_repeat_mask(earlier.stamps)]
    )
    match_mask &= ~shuffled_mask[rows]
    # A missing record has already been refused any file that the earlier digest lists.
    match_mask &= ~records["missing"] | restamped_mask[rows]

    known_name_mask = compute_membership_mask(digest.names, earlier.names)
    known_stamp_mask = compute_membership_mask(digest.stamps, earlier.stamps)
    has_renames = not known_name_mask.all() and earlier.compute_name_overlap(digest) < 1
    is_plain_copy = known_stamp_mask.mean() <= 0.5 and not has_renames
    # In a fixed-size format, an equal size does not distinguish a touched file from a replaced one.
    median_mask = listing.sizes == np.median(listing.sizes)
    is_fixed_size = median_mask.sum() > max(len(listing) / 2, 1)
    size_evidence_mask = (records["size"] != UNKNOWN) & ~(is_fixed_size & median_mask[rows])
    copied_mask = ~records["missing"] & (is_plain_copy | size_evidence_mask)
    plausible_mask = ~known_stamp_mask[rows] & (~known_name_mask[rows] | copied_mask)
    match_mask &= (records["mtime"] != UNKNOWN) | ~restamped_mask[rows] | plausible_mask
    return np.where(match_mask, rows, -1)


def _recover_stamps(records: NDArray[np.void], earlier: ListingDigest | None) -> tuple[Ints, Mask]:
    """Return the stamp of each record, from its fields or from `earlier`, and which are known."""
    stamps = compute_stamps(records["size"], records["mtime"])
    stamped_mask = (records["size"] != UNKNOWN) & (records["mtime"] != UNKNOWN)
    if earlier is not None:
        # The earlier file under a missing record's name was a different one.
        indices = np.flatnonzero(~stamped_mask & ~records["missing"])
        names = records["path_key"][indices].astype(np.uint32)
        earlier_rows = find_unique_indices(earlier.names, names)
        indices = indices[earlier_rows >= 0]
        stamps[indices] = earlier.stamps[earlier_rows[earlier_rows >= 0]]
        stamped_mask[indices] = True
    return stamps, stamped_mask


def _find_renamed_rows(
    stamps: Ints, candidate_mask: Mask, digest: ListingDigest, earlier: ListingDigest | None
) -> Ints:
    """Return the only candidate row that has each of `stamps`, or -1."""
    ambiguous_mask = compute_repeat_mask(stamps)
    candidate_rows = np.flatnonzero(candidate_mask)
    rows = np.append(candidate_rows, -1)[find_unique_indices(digest.stamps[candidate_rows], stamps)]
    if earlier is not None:
        shared_stamps = earlier.stamps[compute_repeat_mask(earlier.stamps)]
        ambiguous_mask |= compute_membership_mask(stamps, shared_stamps)
        ambiguous_mask |= ~digest.compute_restamped_mask(earlier)[rows]
    return np.where(ambiguous_mask, -1, rows)
