"""Interpretation of confidence and score columns in rows that name no author.

Annotators record their confidence too, so a score alone does not make a row a prediction. Words
and ratings are human. A probability may be either, and is rejected as ambiguous.
"""

import re
from pathlib import Path

from llr_labeler.errors import LabelerError
from llr_labeler.formats.names import normalize_header
from llr_labeler.formats.records import ImportContext, TableLayout
from llr_labeler.formats.reporting import format_count

# These two patterns match normalized headers.
SCORE_KEY = re.compile(
    r"(label|class|category|species|top\d*|max|model|pred|predicted|prediction|detection"
    r"|classification)?((confidence|prob(?!e|lem)|softmax|logit).*"
    r"|(conf|score|likelihood|certainty)s?\d*)"
)
_PREDICTED_LABEL_KEY = re.compile(r"pred(icted|iction)?(label|class|category|species)?")
_NUMBER = re.compile(r"[0-9]*[.,]?[0-9]+(?:[eE][+-]?[0-9]+)?")
_EXPORTED_CONFIDENCE = re.compile(r"\s*[01][.,][0-9]{4}\s*")
_MAX_RATING = 10


class ScoreFilter:
    """Decides, by their scores, which rows of one table are human labels.

    An export whose `source` and `origin` were deleted is recognized by its other headers and by a
    confidence with four decimals. A spreadsheet drops trailing zeros, so under those headers the
    scored rows are deferred until such a value occurs or the table ends.
    """

    def __init__(self, layout: TableLayout, source: Path, context: ImportContext) -> None:
        self._layout, self._source, self._context = layout, source, context
        header, path_column, label_column = layout
        keys = {
            index: normalize_header(name)
            for index, name in enumerate(header)
            if index not in (path_column, label_column)
        }
        self.score_columns = [index for index, key in keys.items() if SCORE_KEY.fullmatch(key)]
        self._predicted_label_column = next(
            (index for index, key in keys.items() if _PREDICTED_LABEL_KEY.fullmatch(key)), None
        )
        has_export_headers = (header[path_column], header[label_column]) == ("path", "label")
        self._exported_column = (
            header.index("confidence") if has_export_headers and "confidence" in header else None
        )
        self._is_export = False
        self._deferred_rows: list[list[str]] = []
        self._prediction_count = 0
        self._rating_columns: set[int] = set()

    def accept_row(self, row: list[str]) -> bool:
        """Return True for a human label, and False for a prediction or a deferred row."""
        header, _, label_column = self._layout
        if not row[label_column]:
            return True
        if (column := self._predicted_label_column) is not None and row[column].strip():
            self._context.add_note(
                f"The column {header[label_column]!r} was read as human labels, and the "
                f"predictions in {header[column]!r} were ignored."
            )
            return True
        if (column := self._exported_column) is None or not _NUMBER.search(row[column]):
            self._validate_ratings(row)
            return True
        self._is_export = self._is_export or bool(_EXPORTED_CONFIDENCE.fullmatch(row[column]))
        if self._is_export:
            self._prediction_count += 1
        else:
            self._deferred_rows.append(row)
        return False

    def release_deferred_rows(self) -> list[list[str]]:
        """Return the deferred rows that are human labels. Call it after the last row."""
        if not self._is_export:
            for row in self._deferred_rows:
                self._validate_ratings(row)
            return self._deferred_rows
        prediction_count = self._prediction_count + len(self._deferred_rows)
        self._context.result.predicted += prediction_count
        self._context.add_note(
            f"The 'confidence' of {format_count(prediction_count, 'row')} is that of an exported "
            "prediction. If people gave those labels, delete the column and import again."
        )
        return []

    def _validate_ratings(self, row: list[str]) -> None:
        header, path_column, _ = self._layout
        for column in self.score_columns:
            if not row[column] or not (numbers := _NUMBER.findall(row[column])):
                continue
            if not all(_is_rating(float(number.replace(",", "."))) for number in numbers):
                raise LabelerError(
                    f"{self._source.name} gives {row[path_column]} the {header[column]!r} "
                    f"{row[column].strip()}, which may come from a model or from a person. If "
                    f"people gave all the labels, delete the column {header[column]!r}. Otherwise "
                    "add a column 'source' with 'human' or 'predicted' in each row: only human "
                    "labels are imported."
                )
            if column not in self._rating_columns:
                self._rating_columns.add(column)
                self._context.add_note(
                    f"The column {header[column]!r} holds ratings such as {row[column].strip()}, "
                    "so its rows were read as human labels. If a model gave them, undo the import."
                )


def _is_rating(value: float) -> bool:
    """Return whether `value` is 0, a half step from 1 to 10, or a larger multiple of 5."""
    return value == 0 or (value >= 1 and value % (0.5 if value <= _MAX_RATING else 5) == 0)
