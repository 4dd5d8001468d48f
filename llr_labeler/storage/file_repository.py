"""The records of image files, and the items that they form."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from llr_labeler.arrays import Ints, Mask, iterate_batches
from llr_labeler.domain.files import FileRecord
from llr_labeler.storage.connection import ID_LIST, Connection, encode_ids


class FileSummaries(NamedTuple):
    """Arrays with an element for the first file of each item."""

    file_ids: Ints
    item_ids: Ints
    stat_hashes: Ints  # signed; 0 where unknown
    missing_mask: Mask
    annotated_mask: Mask


class FileRepository:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def load_summaries(self) -> FileSummaries:
        file_ids, item_ids, stat_hashes, missing, annotated = self._connection.query_integers(
            ("id", "item_id", "coalesce(stat_hash, 0)", "missing", "annotation_id IS NOT NULL"),
            """files JOIN item_files ON file_id = id
            LEFT JOIN current_annotations USING (item_id) WHERE position = 0""",
        )
        return FileSummaries(file_ids, item_ids, stat_hashes, missing != 0, annotated != 0)

    def load_records(self, file_ids: Ints) -> Iterator[FileRecord]:
        """Yield the records in the order of `file_ids`."""
        query = f"SELECT * FROM files WHERE id IN {ID_LIST}"
        for batch in iterate_batches(file_ids):
            rows = {row[0]: row for row in self._connection.query_rows(query, encode_ids(batch))}
            yield from (_decode_record(rows[id]) for id in batch.tolist())

    def load_perceptual_hash(self, file_id: int) -> bytes:
        query = "SELECT hash FROM perceptual_hashes WHERE file_id = ?"
        return self._connection.query_value(query, file_id) or b""

    def find_perceptually_hashed(self, file_ids: Ints) -> Ints:
        """Return those of `file_ids` that have a perceptual hash."""
        source = f"perceptual_hashes WHERE file_id IN {ID_LIST}"
        return self._connection.query_integers(["file_id"], source, encode_ids(file_ids))[0]

    def find_incomplete_items(self) -> Ints:
        """Return the items that have a file without a perceptual hash."""
        source = "item_files WHERE file_id NOT IN (SELECT file_id FROM perceptual_hashes)"
        return self._connection.query_integers(["item_id"], source)[0]

    def get_next_ids(self) -> tuple[int, int]:
        """Return the first unused file id and item id."""
        return self._connection.get_max_id("files") + 1, self._connection.get_max_id("items") + 1

    def put_records(self, records: Sequence[FileRecord], hashes: Sequence[bytes]) -> None:
        """Store `records`, and those of their perceptual `hashes` that are not empty."""
        self._connection.put_rows("files", map(_encode_record, records))
        pairs = zip(records, hashes, strict=True)
        self._connection.put_rows(
            "perceptual_hashes", ((record.id, value) for record, value in pairs if value)
        )

    def insert_items(self, item_ids: Sequence[int], file_ids: Sequence[int]) -> None:
        """Create an item for each single file."""
        self._connection.put_rows("items", zip(item_ids))
        pairs = zip(file_ids, item_ids, strict=True)
        self._connection.put_rows("item_files", ((*pair, 0) for pair in pairs))

    def set_missing(self, file_ids: Ints, is_missing: bool) -> None:
        statement = f"UPDATE files SET missing = ? WHERE id IN {ID_LIST}"
        batches = iterate_batches(file_ids)
        self._connection.execute_many(statement, ((is_missing, encode_ids(b)) for b in batches))


# A path is stored as bytes, because a file name need not be valid UTF-8.
def _encode_record(record: FileRecord) -> tuple[Any, ...]:
    return record.id, record.path.encode("utf-8", "surrogateescape"), *record[2:]


def _decode_record(row: tuple[Any, ...]) -> FileRecord:
    return FileRecord(row[0], row[1].decode("utf-8", "surrogateescape"), *row[2:])
