"""Scanning, decoding and identification of image files."""

from llr_labeler.dataset.brightness import Brightness
from llr_labeler.dataset.data_hash import hash_file
from llr_labeler.dataset.decoder import BRIGHTNESS_KEY, DECODER_VERSION, decode_image
from llr_labeler.dataset.digest import ListingDigest
from llr_labeler.dataset.fingerprint import (
    ReadResult,
    compute_fingerprint,
    is_same_image,
    read_with_fingerprint,
)
from llr_labeler.dataset.limits import MAX_IMAGE_COUNT, UnreadableImageError
from llr_labeler.dataset.listing import (
    Listing,
    compute_path_keys,
    find_modified_rows,
    has_same_stamp,
)
from llr_labeler.dataset.matching import FileMatches, match_files
from llr_labeler.dataset.opening import open_regular_file
from llr_labeler.dataset.path_list import PathList
from llr_labeler.dataset.perceptual_comparison import compare_perceptual_hashes
from llr_labeler.dataset.perceptual_hash import (
    MAX_PERCEPTUAL_HASH_SIZE,
    stack_perceptual_hashes,
    trim_perceptual_hash,
)
from llr_labeler.dataset.reader import ImageReader
from llr_labeler.dataset.row_index import RowIndex
from llr_labeler.dataset.scanner import IMAGE_EXTENSIONS, scan_directory
from llr_labeler.dataset.stat_hash import matches_stat_hash
from llr_labeler.dataset.thumbnails import ThumbnailCache

__all__ = [
    "BRIGHTNESS_KEY",
    "DECODER_VERSION",
    "IMAGE_EXTENSIONS",
    "MAX_IMAGE_COUNT",
    "MAX_PERCEPTUAL_HASH_SIZE",
    "Brightness",
    "FileMatches",
    "ImageReader",
    "Listing",
    "ListingDigest",
    "PathList",
    "ReadResult",
    "RowIndex",
    "ThumbnailCache",
    "UnreadableImageError",
    "compare_perceptual_hashes",
    "compute_fingerprint",
    "compute_path_keys",
    "decode_image",
    "find_modified_rows",
    "has_same_stamp",
    "hash_file",
    "is_same_image",
    "match_files",
    "matches_stat_hash",
    "open_regular_file",
    "read_with_fingerprint",
    "scan_directory",
    "stack_perceptual_hashes",
    "trim_perceptual_hash",
]
