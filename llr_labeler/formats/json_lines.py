"""The JSON Lines export, with the CSV's columns, and the import of flat JSON records."""

import json
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from llr_labeler.errors import LabelerError
from llr_labeler.formats import columns
from llr_labeler.formats.json_records import Record
from llr_labeler.formats.names import escape_path, has_image_suffix, normalize_header
from llr_labeler.formats.provenance import OPTIONAL_KEYS
from llr_labeler.formats.records import (
    Entry,
    ExportRecord,
    ExportRequest,
    ImportContext,
    TableLayout,
)

encode_string = json.JSONEncoder(ensure_ascii=False).encode


def write_json_lines(stream: TextIO, request: ExportRequest) -> None:
    stream.writelines(f"{{{encode_members(record)}}}\n" for record in request.records)


def encode_members(record: ExportRecord) -> str:
    """Return the JSON object of `record` without braces. `json.dumps` is slow on small objects."""
    path, label, source, confidence, origin = record
    confidence_text = "null" if confidence is None else f"{confidence:.4f}"
    return (
        f'"path": {encode_string(escape_path(path))}, "label": {encode_string(label)}, '
        f'"source": "{source}", "confidence": {confidence_text}, "origin": "{origin}"'
    )


def read_entries(
    records: Iterator[Record], source: Path, context: ImportContext
) -> Iterator[Entry]:
    """Read `records` as the rows of a table, or as mappings from image names to labels."""
    sample_records = list(islice(records, columns.SAMPLE_ROW_COUNT))
    if sample_records[0] and all(map(has_image_suffix, sample_records[0])):
        pairs = (pair for record in chain(sample_records, records) for pair in record.items())
        return ((name, _convert_label(label, name, source)) for name, label in pairs)
    # Records omit keys that have no value, so the label's key may first occur after the sample.
    keys = dict.fromkeys(key for record in sample_records for key in record)
    while True:
        rows = [[_convert_value(record.get(key)) for key in keys] for record in sample_records]
        try:
            layout = columns.infer_layout(list(keys), rows, source, context)
        except LabelerError:
            new_record = next((record for record in records if record.keys() - keys.keys()), None)
            if new_record is None:
                raise
            sample_records.append(new_record)
            keys.update(dict.fromkeys(new_record))
        else:
            return _read_table(layout, chain(sample_records, records), source, context)


def _read_table(
    layout: TableLayout, records: Iterator[Record], source: Path, context: ImportContext
) -> Iterator[Entry]:
    present_keys = set(map(normalize_header, layout.header))
    header = layout.header + [key for key in OPTIONAL_KEYS if key not in present_keys]
    path_key, label_key = header[layout.path_column], header[layout.label_column]

    def convert_record(record: Record) -> list[str]:
        row = ["" if value is None else str(value) for value in map(record.get, header)]
        if type(label := record.get(label_key)) is not str:
            row[layout.label_column] = _convert_label(label, record.get(path_key), source)
        return row

    rows = map(convert_record, records)
    return columns.read_entries(layout._replace(header=header), rows, source, context)


def _convert_value(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, Decimal):
        return f"{value:f}"
    return "" if value is None else json.dumps(value, default=str)


def _convert_label(label: Any, image_name: Any, source: Path) -> str:
    if isinstance(label, dict) and "choices" in label:
        label = label["choices"]
    if isinstance(label, list) and len(label) <= 1:
        label = label[0] if label else None
    if isinstance(label, list | dict):
        raise columns.create_multiple_labels_error(source, image_name)
    return _convert_value(label)
