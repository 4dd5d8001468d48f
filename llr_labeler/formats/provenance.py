"""Classification of table rows as human labels or predictions, by the cells that name an author."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from operator import itemgetter
from pathlib import Path

from llr_labeler.formats.names import normalize_header
from llr_labeler.formats.records import HUMAN, PREDICTED, ImportContext, TableLayout
from llr_labeler.formats.scores import ScoreFilter

# JSON records omit empty keys, so these may first occur after the sampled records.
OPTIONAL_KEYS = ("source", "origin", "confidence", "score", "probability")

_SOURCE_KEYS = r"(label|annotation)?source"
_ANNOTATOR_KEYS = (
    r"(annotator|labell?er|reviewer|observer|rater)(id|name)?|annotationid"
    r"|(annotated|labell?ed|reviewed|verified|identified|classified)by"
)
_HUMAN_VALUES = r"human.*|manual(ly)?|person|expert|annotator|verified|reviewed"
_MODEL_VALUES = (
    r"(model)?pred(ict(ed|ions?)?)?(by.+)?|(ai|ml)?model(v\d.*|output)?|ai|ml|classifier|inference"
    r"|automatic|automated|(auto|pseudo|machine)label(s|l?ed)?|machinelearning"
)
# (header pattern, cell pattern, author), both normalized. The first rule that a row matches
# applies, so that the user can correct a prediction by setting its source to "human".
_RULES = [
    (re.compile(key_pattern), re.compile(value_pattern), author)
    for key_pattern, value_pattern, author in (
        (_SOURCE_KEYS, _HUMAN_VALUES, HUMAN),
        (r"(is)?(human)?(verified|reviewed)|ishuman", r"true|yes|1", HUMAN),
        (f"{_SOURCE_KEYS}|origin|{_ANNOTATOR_KEYS}", _MODEL_VALUES, PREDICTED),
        (r"origin", r"accepted", PREDICTED),
        (r"(is)?predict(ed|ion)", r"true|yes", PREDICTED),
        (r"ispredict(ed|ion)", r"1", PREDICTED),
        (r"(is)?predict(ed|ion)", r"false|no", HUMAN),
        (r"origin", f"proposal|check|confirmed|imported|{_HUMAN_VALUES}", HUMAN),
        (_ANNOTATOR_KEYS, r"(?!(na|nan|none|null)$).+", HUMAN),
        (r"modelversion|predictedby", r"(?!(na|nan|none|null)$).+", PREDICTED),
        (r"humanverified|ishuman", r"false|no|0", PREDICTED),
    )
]


def filter_human_rows(
    layout: TableLayout, rows: Iterable[list[str]], source: Path, context: ImportContext
) -> Iterator[list[str]]:
    """Yield the rows that are human labels, and count predictions in `context.result`.

    A row that names no author is passed to `ScoreFilter`, which may raise LabelerError.
    """
    header, path_column, label_column = layout
    keys = {
        index: key
        for index, key in enumerate(map(normalize_header, header))
        if index not in (path_column, label_column)
        and any(key_pattern.fullmatch(key) for key_pattern, _, _ in _RULES)
    }
    rules = [
        (position, value_pattern, author)
        for key_pattern, value_pattern, author in _RULES
        for position, key in enumerate(keys.values())
        if key_pattern.fullmatch(key)
    ]
    # With a single index itemgetter would not return a tuple, so the indices are repeated.
    get_cells = itemgetter(*keys, *keys) if keys else lambda row: ()

    @lru_cache(maxsize=1024)
    def get_author(cells: tuple[str, ...]) -> str | None:
        for position, value_pattern, author in rules:
            if value_pattern.fullmatch(normalize_header(cells[position])):
                return author
        return None

    score_filter = ScoreFilter(layout, source, context)
    has_scores = bool(score_filter.score_columns)
    for row in rows:
        author = get_author(get_cells(row))
        if author == PREDICTED:
            context.result.predicted += bool(row[label_column])
        elif author == HUMAN or not has_scores or score_filter.accept_row(row):
            yield row
    yield from score_filter.release_deferred_rows()
