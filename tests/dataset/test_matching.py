"""Tests of `match_files` and `ListingDigest` on listings that exist only in memory."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from xxhash import xxh3_64_intdigest, xxh3_128_digest

from llr_labeler.dataset import (
    Listing,
    ListingDigest,
    PathList,
    RowIndex,
    compute_path_keys,
    match_files,
    matching,
)
from llr_labeler.dataset.perceptual_hash import create_multiframe_hash
from llr_labeler.domain.files import FileRecord, Fingerprint, compute_path_key
from llr_labeler.errors import Cancelled


class FakeFile(NamedTuple):
    image: str
    size: int = 100
    mtime: int = 1
    encoding: str = ""
    metadata: str = ""

    def compute_fingerprint(self):
        return Fingerprint(
            xxh3_128_digest(f"{self.image}/{self.encoding}/{self.metadata}".encode()),
            xxh3_128_digest(f"{self.image}/{self.encoding}".encode()),
            create_multiframe_hash(xxh3_128_digest(self.image.encode())),
        )


FOX, BADGER, OWL = FakeFile("fox", mtime=1), FakeFile("badger", mtime=2), FakeFile("owl", 300, 3)
TAGGED_FOX = FOX._replace(size=180, mtime=9, metadata="exif")
RESAVED_FOX = FOX._replace(size=50, mtime=9, encoding="quality 50")
# It has the size and mtime of FOX.
WOLF = FakeFile("wolf")


def create_listing(files):
    return Listing(
        Path("images"),
        PathList.from_paths(files),
        np.array([file.size for file in files.values()], np.int64),
        np.array([file.mtime for file in files.values()], np.int64),
        compute_path_keys(list(files)),
        np.array([xxh3_64_intdigest(repr(item).encode()) for item in files.items()], np.uint64),
    )


def create_digest(files):
    return ListingDigest.from_listing(create_listing(files))


def create_record(file_id, path, file, /, **fields):
    signed_key = int(np.uint64(compute_path_key(path)).astype(np.int64))
    hashes = file.compute_fingerprint()[:2]
    return FileRecord(file_id, path, signed_key, file.size, file.mtime, 0, False, *hashes)._replace(
        **fields
    )


class MatchOutcome(NamedTuple):
    paths: dict  # {recorded path: current path}
    reencoded_paths: list
    read_paths: list


def run_matching(
    before,
    after,
    recorded_paths="a",
    fields=None,
    *,
    taken_paths=(),
    has_perceptual_hash=True,
    **options,
):
    """Match the records of `recorded_paths`, oldest first, in `before` against `after`."""
    recorded_paths = recorded_paths.split()
    records = [
        create_record(index + 1, path, before[path], **fields or {})
        for index, path in enumerate(recorded_paths)
    ]
    paths, read_paths = list(after), []

    def get_fingerprint(row, perceptual):
        read_paths.append(paths[row])
        fingerprint = after[paths[row]].compute_fingerprint()
        return fingerprint if perceptual else fingerprint._replace(perceptual_hash=b"")

    def load_perceptual_hash(file_id):
        file = before[recorded_paths[file_id - 1]]
        return file.compute_fingerprint().perceptual_hash if has_perceptual_hash else b""

    options.setdefault("earlier_digest", create_digest(before))
    matches = match_files(
        reversed(records),
        RowIndex(create_listing(after)),
        np.array([path not in taken_paths for path in paths], bool),
        get_fingerprint=get_fingerprint,
        load_perceptual_hash=load_perceptual_hash,
        **options,
    )
    assert len(set(matches.file_ids)) == len(set(matches.rows)) == len(matches.rows)
    pairs = zip(matches.file_ids, matches.rows, strict=True)
    return MatchOutcome(
        {recorded_paths[file_id - 1]: paths[row] for file_id, row in pairs},
        [paths[row] for row in matches.rows[matches.reencoded_mask]],
        read_paths,
    )


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        pytest.param({"copy": FOX, "a": FOX._replace(mtime=7)}, "a", id="touched"),
        pytest.param({"a": WOLF, "b": FOX}, "b", id="renumbered"),
        pytest.param({"a": WOLF}, None, id="replaced"),
        pytest.param({}, None, id="deleted"),
        pytest.param({"x/b": FOX, "y/a": FOX, "y/ba": FOX}, "y/a", id="equal name first"),
        pytest.param({"b": FOX._replace(mtime=7), "c": FOX}, "c", id="equal mtime first"),
        pytest.param({"b": TAGGED_FOX, "a": TAGGED_FOX}, "a", id="metadata edited"),
        pytest.param({"a": WOLF, "b": TAGGED_FOX}, "b", id="metadata edited and renamed"),
        pytest.param({"a": TAGGED_FOX, "b": FOX}, "b", id="content before data"),
        pytest.param({"a": RESAVED_FOX, "b": TAGGED_FOX}, "b", id="data before perceptual"),
        pytest.param({"b": RESAVED_FOX}, None, id="resaved and renamed"),
    ],
)
def test_exact_hashes_locate_file(after, expected):
    outcome = run_matching({"a": FOX}, after)
    assert (outcome.paths.get("a"), outcome.reencoded_paths) == (expected, [])


def test_reencoded_file_requires_stored_perceptual_hash():
    assert run_matching({"a": FOX}, {"a": RESAVED_FOX})[:2] == ({"a": "a"}, ["a"])
    assert run_matching({"a": FOX}, {"a": RESAVED_FOX}, has_perceptual_hash=False).paths == {}


def test_exact_match_of_another_record_precedes_perceptual_match():
    assert run_matching({"b": RESAVED_FOX, "a": FOX}, {"a": RESAVED_FOX}, "b a").paths == {"b": "a"}


def test_newer_record_wins_contested_row():
    assert run_matching({"a": FOX, "b": FOX}, {"c": FOX}, "a b").paths == {"b": "c"}
    assert run_matching({"a": FOX, "b": FOX}, {"c": FOX}, "b a").paths == {"a": "c"}


def test_row_outside_free_mask_is_neither_read_nor_matched():
    assert run_matching({"a": FOX}, {"a": FOX, "b": FOX}, taken_paths="ab") == ({}, [], [])


@pytest.mark.parametrize("copy", [FOX, TAGGED_FOX])
def test_deleted_file_matches_earlier_copy(copy):
    assert run_matching({"a": FOX, "b": copy}, {"b": copy}).paths == {"a": "b"}


def test_missing_record_reads_only_changed_rows():
    files = {"a": BADGER, "b": WOLF}
    options = {"fields": {"missing": True}, "earlier_digest": create_digest(files)}
    assert run_matching({"a": FOX}, files, **options) == ({}, [], [])
    assert run_matching({"a": FOX}, files | {"c": FOX}, **options) == ({"a": "c"}, [], ["c"])
    options["earlier_digest"] = None
    assert run_matching({"a": FOX}, {"b": FOX}, **options).paths == {"a": "b"}


def test_missing_record_matches_file_that_became_readable():
    assert run_matching({"a": FOX}, {"a": FOX}, fields={"missing": True}).paths == {"a": "a"}


def test_unknown_hashes_are_never_equal():
    index = RowIndex(create_listing({"a": FOX, "b": FOX}))
    record = create_record(1, "a", FOX, data_hash=b"")
    matches = match_files(
        [record], index, np.ones(2, bool), None, lambda *_: Fingerprint(), lambda _: b""
    )
    assert not len(matches.rows)


def test_data_hash_search_reads_nearest_sizes_within_budget(monkeypatch):
    monkeypatch.setattr(matching, "DATA_SEARCH_BYTES", 0)
    others = {f"other{index}": FakeFile(str(index), 900 - index) for index in range(100)}
    outcome = run_matching({"a": FOX}, others | {"b": TAGGED_FOX})
    assert outcome.paths == {"a": "b"} and len(outcome.read_paths) < 5


def test_permuted_files_are_matched_with_one_read_each():
    files = [FakeFile(str(index)) for index in range(9000)]
    before = {str(index): file for index, file in enumerate(files)}
    order = np.random.default_rng(0).permutation(len(files))
    after = {str(index): files[source] for index, source in enumerate(order)}
    outcome = run_matching(before, after, " ".join(before))
    assert outcome.paths == {str(source): str(index) for index, source in enumerate(order)}
    assert len(outcome.read_paths) == len(files)


def test_matching_is_cancellable():
    def cancel_matching(stage, done, total):
        raise Cancelled

    with pytest.raises(Cancelled):
        run_matching({"a": FOX}, {"b": FOX}, progress=cancel_matching)


UNHASHED = {"content_hash": b"", "data_hash": b""}
VERSION_1 = UNHASHED | {"path": "", "mtime": None, "stat_hash": None}
KEY_ONLY = VERSION_1 | {"size": None}
DIRECTORY = {"a": FOX, "b": BADGER, "c": OWL}
TWINS = {"a": FOX, "b": WOLF}


@pytest.mark.parametrize("fields", [UNHASHED, VERSION_1, KEY_ONLY])
@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        pytest.param(DIRECTORY, DIRECTORY, "a", id="unchanged"),
        pytest.param(DIRECTORY, {"d": FOX, "b": BADGER}, "d", id="renamed"),
        pytest.param(DIRECTORY, {"a": BADGER, "b": FOX}, "b", id="swapped"),
        pytest.param(DIRECTORY, {"a": BADGER, "c": OWL}, None, id="replaced by listed file"),
        pytest.param(DIRECTORY, DIRECTORY | {"a": WOLF._replace(mtime=9)}, None, id="overwritten"),
        pytest.param(DIRECTORY, {"d": FOX, "e": WOLF}, None, id="two candidates"),
        pytest.param(DIRECTORY, {}, None, id="empty"),
        pytest.param(TWINS, {"b": WOLF}, None, id="deleted beside equal stamp"),
        pytest.param(TWINS, {"c": WOLF}, None, id="equal stamp renamed"),
        pytest.param({"z": WOLF, "a": FOX}, {"a": WOLF, "b": FOX}, None, id="renumbered"),
    ],
)
def test_unhashed_record_requires_unambiguous_stat(fields, before, after, expected):
    outcome = run_matching(before, after, fields=fields)
    assert (outcome.paths.get("a"), outcome.read_paths) == (expected, [])


@pytest.mark.parametrize("fields", [VERSION_1, KEY_ONLY])
@pytest.mark.parametrize("files", [DIRECTORY, TWINS])
@pytest.mark.parametrize("mtime_offset", [0, 1000])
def test_version_1_records_match_copied_directory(fields, files, mtime_offset):
    arrays = create_digest(files).to_arrays()
    digest = ListingDigest.from_arrays({"names": arrays["names"], "stamps": arrays["stamps"]})
    after = {path: file._replace(mtime=file.mtime + mtime_offset) for path, file in files.items()}
    for earlier_digest in (digest, None):
        outcome = run_matching(files, after, " ".join(files), fields, earlier_digest=earlier_digest)
        assert outcome.paths == {path: path for path in files}


def test_version_1_record_rejects_renumbered_copy_of_fixed_size_files():
    after = {"a": BADGER._replace(mtime=8), "b": FOX._replace(mtime=9)}
    assert run_matching({"z": BADGER, "a": FOX}, after, fields=VERSION_1).paths == {}


def test_missing_version_1_record_matches_only_returned_file():
    fields = VERSION_1 | {"missing": True}
    replaced = {"a": BADGER, "c": OWL}
    for earlier, after, expected in (
        (replaced, replaced, {}),
        (replaced, {"b": BADGER, "c": OWL}, {}),
        ({"c": OWL}, {"a": FOX, "c": OWL}, {"a": "a"}),
    ):
        outcome = run_matching(
            {"a": FOX}, after, fields=fields, earlier_digest=create_digest(earlier)
        )
        assert outcome.paths == expected


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ({"x": FOX, "y": BADGER, "c": OWL}, 0),
        ({path: file._replace(mtime=50) for path, file in DIRECTORY.items()}, 0),
        ({"a": FOX, "d": TAGGED_FOX}, 3),
        ({}, 3),
    ],
)
def test_population_change_excludes_renames_and_copies(after, expected):
    assert create_digest(after).count_population_change(create_digest(DIRECTORY)) == expected


def test_digest_round_trips_and_keeps_version_1_formula():
    digest = create_digest({"a": FakeFile("fox", 1000, 5 << 32 | 7)})
    assert digest.stamps.tolist() == [(12 + 1000 * 2654435761) % 2**32]
    assert ListingDigest.from_arrays(digest.to_arrays()).equals(digest)
    assert not digest.equals(create_digest({"a": FOX}))
    assert create_digest(DIRECTORY).compute_name_overlap(digest) == 1 / 3
