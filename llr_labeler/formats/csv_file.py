"""The CSV export, and the import of delimited text as editors and spreadsheets save it."""

import csv
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from llr_labeler.errors import LabelerError
from llr_labeler.formats import columns
from llr_labeler.formats.names import (
    escape_label_cell,
    escape_path_cell,
    has_image_suffix,
    normalize_header,
    unescape_label_cell,
)
from llr_labeler.formats.records import (
    HUMAN,
    PREDICTED,
    Entry,
    ExportRecord,
    ExportRequest,
    ImportContext,
    TableLayout,
)
from llr_labeler.formats.reporting import format_count

_MAX_LINE_LENGTH = 1 << 17
_DELIMITERS = ",;\t| "

Rows = list[list[str]]


def write_csv(stream: TextIO, request: ExportRequest) -> None:
    escape_label = cache(escape_label_cell)
    writer = csv.writer(stream)
    writer.writerow(ExportRecord._fields)
    writer.writerows(
        (
            escape_path_cell(path),
            escape_label(label),
            source,
            "" if confidence is None else f"{confidence:.4f}",
            origin,
        )
        for path, label, source, confidence, origin in request.records
    )


def read_entries(stream: TextIO, source: Path, context: ImportContext) -> Iterator[Entry]:
    context.is_table = True
    lines = iter(partial(stream.readline, _MAX_LINE_LENGTH + 1), "")
    sample_lines = list(islice(lines, columns.SAMPLE_ROW_COUNT))
    if any(len(line) > _MAX_LINE_LENGTH for line in sample_lines):
        raise LabelerError(
            f"{source.name} has a line of over {_MAX_LINE_LENGTH:,} characters, "
            "which is too long for a table of labels."
        )
    try:
        samples = {
            delimiter: [
                _split_row(row, delimiter) for row in _create_reader(sample_lines, delimiter)
            ]
            for delimiter in _DELIMITERS
        }
    except csv.Error as error:
        raise LabelerError(f"{source.name} cannot be read as a table: {error}.") from error
    delimiter = max(samples, key=lambda key: _score_delimiter(key, samples[key], context))
    header, start_index = _find_header(samples[delimiter], source)
    layout = columns.infer_layout(header, samples[delimiter][start_index:], source, context)
    rows = _read_rows(chain(sample_lines, stream), delimiter, start_index, layout, source)
    unescape_label = lru_cache(maxsize=4096)(unescape_label_cell)
    for name, cell in columns.read_entries(layout, rows, source, context):
        yield name, unescape_label(cell)


def _create_reader(lines: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _split_row(row: list[str], delimiter: str) -> list[str]:
    """Split a line that Excel, expecting another delimiter, saved as one quoted cell."""
    if len(row) == 1 and delimiter in row[0] and delimiter != " " and row[0].isprintable():
        return next(_create_reader(row, delimiter))
    return row


def _score_delimiter(delimiter: str, rows: Rows, context: ImportContext) -> tuple[bool, int, int]:
    """Return how well `delimiter` isolates headers and image names in `rows`; higher is better."""
    split_rows = [row for row in rows if len(row) > 1]
    return (
        # Split at spaces, a title such as "Image labels" would qualify as a header.
        delimiter != " " and any(map(_is_header, split_rows)),
        sum(any(cell.strip() in context.interned_paths for cell in row) for row in split_rows),
        sum(map(_has_image_name, split_rows)),
    )


def _is_header(row: list[str]) -> bool:
    return any(map(columns.is_path_header, row)) and any(map(columns.is_label_header, row))


def _has_image_name(row: list[str]) -> bool:
    return any(map(has_image_suffix, row))


def _count_values(row: Iterable[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _find_header(rows: Rows, source: Path) -> tuple[list[str], int]:
    """Return the column names, inferred if there are none, and the index of the first data row."""
    image_rows = (index for index, row in enumerate(rows) if len(row) > 1 and _has_image_name(row))
    start_index = next(image_rows, None)
    for index, row in enumerate(rows):
        # Sorting a table can move its header below the first data row.
        if _is_header(row) and not _has_image_name(row):
            return row, index + 1 if start_index is None or index < start_index else start_index
    if start_index is None:
        if not any(map(_count_values, rows)):
            raise LabelerError(f"{source.name} is empty.")
        raise LabelerError(
            f"{source.name} does not look like a table of labels. It needs a column of image "
            "names and a column of labels, such as 'path,label'."
        )
    column_count = max(map(_count_values, rows[start_index:]))
    candidates = [
        row for row in rows[:start_index] if _count_values(row) >= max(2, column_count - 1)
    ]
    if candidates and not candidates[-1][0].startswith("#"):
        return candidates[-1], start_index
    return _infer_header(list(filter(_has_image_name, rows[start_index:])), source), start_index


def _infer_header(rows: Rows, source: Path) -> list[str]:
    sources = {row[2].strip().casefold() for row in rows if len(row) > 2} - {""}
    if sources and sources <= {HUMAN, PREDICTED}:
        return list(ExportRecord._fields)
    used_columns = sorted({index for row in rows for index, cell in enumerate(row) if cell.strip()})
    if len(used_columns) != 2:
        raise LabelerError(
            f"{source.name} has no header, and {format_count(len(used_columns), 'column')} rather "
            "than two. Add a first line that names one column 'path' and one 'label', and put "
            "quotes around names that contain the separator."
        )
    path_column, label_column = sorted(
        used_columns,
        key=lambda index: -sum(index < len(row) and has_image_suffix(row[index]) for row in rows),
    )
    header = [""] * (max(used_columns) + 1)
    header[path_column], header[label_column] = "path", "label"
    return header


def _read_rows(
    lines: Iterable[str], delimiter: str, start_index: int, layout: TableLayout, source: Path
) -> Iterator[list[str]]:
    """Yield the rows from `start_index` on, padded to one cell per column."""
    header, path_column, label_column = layout
    named_columns = (index for index, name in enumerate(header) if name.strip())
    column_count = max(path_column, *named_columns) + 1
    path_key = normalize_header(header[path_column])
    reader = _create_reader(lines, delimiter, strict=True)
    line_number = 0
    try:
        for row in islice(reader, start_index, None):
            line_number = reader.line_num
            if len(row) != column_count:
                row = _split_row(row, delimiter)
                if _count_values(row[column_count:]) and not row[0].startswith("#"):
                    raise LabelerError(
                        f"{source.name}, line {line_number} has more cells than there are columns. "
                        "Put quotes around names that contain the separator."
                    )
                row += [""] * (column_count - len(row))
            # Concatenated files repeat their header.
            if (
                row[label_column] != header[label_column]
                or normalize_header(row[path_column]) != path_key
            ):
                yield row
    except csv.Error as error:
        raise LabelerError(
            f"{source.name}, line {max(line_number, start_index) + 1}: a quotation mark is "
            f"misplaced or never closed ({error})."
        ) from error
