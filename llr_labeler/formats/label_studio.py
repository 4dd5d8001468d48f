"""Label Studio's JSON tasks: human labels are `annotations`, and the model's are `predictions`."""

import posixpath
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from llr_labeler.errors import LabelerError
from llr_labeler.formats import columns
from llr_labeler.formats.json_lines import encode_string
from llr_labeler.formats.json_records import Record
from llr_labeler.formats.names import escape_path, has_image_suffix, quote_path
from llr_labeler.formats.records import PREDICTED, Entry, ExportRequest, ImportContext


def write_tasks(stream: TextIO, request: ExportRequest) -> None:
    # Label Studio serves local files only from a subdirectory of its document root.
    directory_name = request.image_directory.resolve().name
    base_url = "/data/local-files/?d=" + quote_path(posixpath.join(directory_name, ""))
    separator = "\n"
    stream.write("[")
    for path, label, source, confidence, origin in request.records:
        result = (
            '"result": [{"from_name": "choice", "to_name": "image", "type": "choices", '
            f'"value": {{"choices": [{encode_string(label)}]}}}}]'
        )
        if source == PREDICTED:
            score = "" if confidence is None else f'"score": {confidence:.4f}, '
            member = (
                f'"predictions": [{{"model_version": "llr-labeler-{origin}", {score}{result}}}]'
            )
        else:
            member = f'"annotations": [{{{result}}}]'
        data = (
            f'"image": "{base_url}{quote_path(path)}", "path": {encode_string(escape_path(path))}'
        )
        stream.write(f'{separator}{{"data": {{{data}}}, {member}}}')
        separator = ",\n"
    stream.write("\n]\n")


def is_task(record: Record) -> bool:
    return isinstance(record.get("data"), dict) and not any(map(columns.is_label_header, record))


def read_entries(tasks: Iterable[Record], source: Path, context: ImportContext) -> Iterator[Entry]:
    """Yield each task's latest annotation, ignoring cancelled ones, drafts and predictions."""
    conflict_count = 0
    for task_number, task in enumerate(tasks, 1):
        try:
            annotations = [
                annotation
                for annotation in task.get("annotations") or task.get("completions") or ()
                if annotation.get("result") and not annotation.get("was_cancelled")
            ]
            if not annotations and task.get("predictions"):
                context.result.predicted += 1
                continue
            image_name = _get_image_name(task["data"])
            if len(annotations) > 1:
                annotations.sort(key=lambda item: columns.parse_annotation_id(item.get("id")))
            labels = [_get_label(annotation, image_name, source) for annotation in annotations]
        except (LookupError, TypeError, AttributeError) as error:
            raise LabelerError(
                f"{source.name}: task {task_number} is not a Label Studio task about an image."
            ) from error
        conflict_count += len(set(labels)) > 1
        yield image_name, labels[-1] if labels else ""
    columns.report_conflicting_annotations(conflict_count, context)


def _get_image_name(data: dict[str, Any]) -> str:
    """Return the image field of `data`, whose key is configurable. `write_tasks` adds `path`."""
    if isinstance(path := data.get("path"), str) and has_image_suffix(path):
        return path
    texts = [value for value in (path, data.get("image"), *data.values()) if isinstance(value, str)]
    return next(filter(has_image_suffix, texts), texts[0])


def _get_label(annotation: Record, image_name: str, source: Path) -> str:
    choices = []
    for result in annotation["result"]:
        value = result.get("value", {})
        # The choices of a region do not label the image.
        if "x" not in value and "points" not in value:
            choices += value.get("choices", ())
    if len(choices) != 1:
        raise columns.create_multiple_labels_error(source, image_name)
    return str(choices[0])
