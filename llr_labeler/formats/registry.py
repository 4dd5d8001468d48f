"""The export formats. Writers are import strings, so listing the formats imports none of them."""

from typing import NamedTuple


class ExportFormat(NamedTuple):
    """An entry of `EXPORT_FORMATS`.

    `writer` is "module:function" in this package. A file format's function takes
    `(stream, request)`, where `stream` is a text stream in `encoding`. A directory format has an
    empty `suffix`, and its function takes `(output_directory, request, progress)`.
    """

    title: str
    suffix: str
    writer: str
    encoding: str = "utf-8"


# If several formats share a suffix, that suffix selects the first.
EXPORT_FORMATS = {
    "csv": ExportFormat("CSV", ".csv", "csv_file:write_csv"),
    "excel": ExportFormat("CSV for Excel", ".csv", "csv_file:write_csv", "utf-8-sig"),
    "jsonl": ExportFormat("JSON Lines", ".jsonl", "json_lines:write_json_lines"),
    "folders": ExportFormat("Class folders", "", "class_directories:write_class_directories"),
    "imagefolder": ExportFormat("Hugging Face image folder", "", "imagefolder:write_imagefolder"),
    "label-studio": ExportFormat("Label Studio JSON", ".json", "label_studio:write_tasks"),
}
DEFAULT_FORMAT = "csv"
