"""Detection of the path and label columns of a table, and conversion of its rows to entries."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from llr_labeler.errors import LabelerError
from llr_labeler.formats.manifest import METADATA_FILE_NAME
from llr_labeler.formats.names import has_image_suffix, normalize_header
from llr_labeler.formats.provenance import filter_human_rows
from llr_labeler.formats.records import Entry, ImportContext, TableLayout
from llr_labeler.formats.reporting import format_count
from llr_labeler.formats.scores import SCORE_KEY

# The number of leading rows from which the layout is inferred.
SAMPLE_ROW_COUNT = 200

# Normalized headers, in descending priority.
_PATH_KEYS = (
    *("path", "filepath", "imagepath", "imgpath", "relativepath", "filename", "file", "image"),
    *("imagename", "imagefile", "imagefilename", "img", "fname", "photo", "picture", "imageurl"),
    *("url", "imageid", "name", "id"),
)
_LABEL_KEYS = (
    *("label", "class", "category", "choice", "labelname", "classname", "categoryname"),
    *("labels", "classes", "categories", "choices", "classlabel", "tag", "target", "annotation"),
)
# Columns that never contain human labels. Most are Label Studio's.
_METADATA_KEY = re.compile(
    r"|source|origin|split|index|unnamed\d*|id"
    r"|annotationid|annotator|createdat|updatedat|leadtime|agreement|state"
    f"|pred(ict.*|label|class)?|{SCORE_KEY.pattern}"
)
_MULTIPLE_VALUE_PREFIXES = ('{"choices"', '[{"')


def is_path_header(header: str) -> bool:
    return normalize_header(header) in _PATH_KEYS


def is_label_header(header: str) -> bool:
    return normalize_header(header) in _LABEL_KEYS


def infer_layout(
    header: list[str], sample_rows: Sequence[Sequence[str]], source: Path, context: ImportContext
) -> TableLayout:
    """Select the columns by `header` and, where that is not sufficient, by `sample_rows`."""
    keys = [normalize_header(name) for name in header]
    samples = [
        [row[index] for row in sample_rows if index < len(row) and row[index].strip()]
        for index in range(len(keys))
    ]
    header_text = ", ".join(name for name in header if name.strip())
    # A class may be named "x.jpg", so a label column is never an image column.
    image_columns = [
        index
        for index, cells in enumerate(samples)
        if keys[index] not in _LABEL_KEYS and 2 * sum(map(has_image_suffix, cells)) > len(cells)
    ]
    named_columns = [keys.index(key) for key in _PATH_KEYS if key in keys]
    if not image_columns and not named_columns:
        raise LabelerError(
            f"{source.name} has no column of image names (it has: {header_text}). "
            "Name that column 'path'."
        )
    path_column = max(
        sorted(image_columns, key=lambda index: index not in named_columns) or named_columns[:1],
        key=lambda index: (
            keys[index] == "path",
            sum(cell in context.interned_paths for cell in samples[index]),
        ),
    )
    candidates = [index for key in _LABEL_KEYS for index in range(len(keys)) if keys[index] == key]
    if candidates:
        label_column, *other_columns = [
            index for index in candidates if samples[index]
        ] or candidates
        conflicts = [index for index in other_columns if samples[index] != samples[label_column]]
        if any(keys[index] == "label" or keys[label_column] != "label" for index in conflicts):
            names = " and ".join(repr(header[index]) for index in [label_column, *conflicts])
            raise LabelerError(
                f"{source.name} has the columns {names}, which differ. "
                "Leave only the one to import under the name 'label'."
            )
        is_uncertain = bool(conflicts)
    else:
        candidates = [
            index
            for index, key in enumerate(keys)
            if index not in (path_column, *image_columns) and not _METADATA_KEY.fullmatch(key)
        ]
        if len(candidates) != 1:
            raise LabelerError(
                f"{source.name} has no column that clearly holds human labels "
                f"(it has: {header_text}). Name that column 'label'."
            )
        label_column, is_uncertain = candidates[0], True
    if is_uncertain:
        context.add_note(f"The labels were taken from the column {header[label_column]!r}.")
    return TableLayout(header, path_column, label_column)


def read_entries(
    layout: TableLayout, rows: Iterable[list[str]], source: Path, context: ImportContext
) -> Iterator[Entry]:
    """Yield the human labels of `rows`, each of which has a cell for every column."""
    header, path_column, label_column = layout
    keys = [normalize_header(name) for name in header]
    rows = filter_human_rows(layout, rows, source, context)
    entries: Iterator[Entry] = ((row[path_column], row[label_column]) for row in rows)
    if "annotationid" in keys:
        entries = _select_latest_annotations(rows, keys, layout, source, context)
    if source.stem == Path(METADATA_FILE_NAME).stem and keys[path_column] == "filename":
        # Hugging Face's `file_name` is relative to the metadata file.
        directory = source.resolve().parent
        if directory.is_relative_to(context.image_directory.resolve()):
            return ((f"{directory}/{name}", label) for name, label in entries)
    return entries


def _select_latest_annotations(
    rows: Iterable[list[str]],
    keys: list[str],
    layout: TableLayout,
    source: Path,
    context: ImportContext,
) -> Iterator[Entry]:
    """Yield one entry per task from Label Studio's rows, of which there is one per annotation."""
    annotation_column = keys.index("annotationid")
    task_column = keys.index("id") if "id" in keys else layout.path_column
    latest_annotations: dict[str, tuple[float, str, str]] = {}
    conflicting_tasks = set()
    for row in rows:
        name, label = row[layout.path_column], row[layout.label_column]
        if label.startswith(_MULTIPLE_VALUE_PREFIXES):
            raise create_multiple_labels_error(source, name)
        task = row[task_column] or name
        annotation = (parse_annotation_id(row[annotation_column]) if label else -1, name, label)
        previous_id, _, previous_label = latest_annotations.setdefault(task, annotation)
        if label and previous_label and previous_label != label:
            conflicting_tasks.add(task)
        if annotation[0] >= previous_id:
            latest_annotations[task] = annotation
    report_conflicting_annotations(len(conflicting_tasks), context)
    for _, name, label in latest_annotations.values():
        yield name, label


def parse_annotation_id(annotation_id: Any) -> float:
    """Return a sort key: Label Studio numbers annotations in order of creation."""
    try:
        return float(annotation_id or 0)
    except ValueError:
        return 0


def report_conflicting_annotations(image_count: int, context: ImportContext) -> None:
    if image_count:
        context.add_note(
            f"For {format_count(image_count, 'image')} with differing annotations, "
            "the latest was taken."
        )


def create_multiple_labels_error(source: Path, image_name: object) -> LabelerError:
    return LabelerError(
        f"{source.name} gives {image_name} several classes, or regions. "
        "Only one class per image can be imported."
    )
