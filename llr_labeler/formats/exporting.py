"""The export entry point: format selection, validation of options, and warnings."""

import logging
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from llr_labeler.errors import LabelerError
from llr_labeler.formats.destination import replace_directory, replace_text_file
from llr_labeler.formats.records import ExportRequest
from llr_labeler.formats.registry import DEFAULT_FORMAT, EXPORT_FORMATS, ExportFormat
from llr_labeler.formats.reporting import iterate_with_progress
from llr_labeler.progress import ProgressCallback, ignore_progress

logger = logging.getLogger(__name__)


def write_labels(
    output_path: Path,
    request: ExportRequest,
    format: str | None = None,
    progress: ProgressCallback = ignore_progress,
) -> list[Path]:
    """Write `request` to `output_path` atomically, and return the preserved copies.

    If `format` is None, the suffix of `output_path` selects it. Existing content is deleted only
    if it is an unmodified export and `request` has records. Otherwise it is preserved under
    another name, with a logged warning, or LabelerError is raised.
    """
    export_format = _select_format(output_path, format)
    export = _export_file if export_format.suffix else _export_directory
    try:
        preserved_paths = export(output_path, request, export_format, progress)
    except OSError as error:
        reason = error.strerror or error
        raise LabelerError(f"Could not export to {output_path}: {reason}.") from error
    if not request.record_count:
        logger.warning("There are no labels to export, so %s contains none.", output_path)
    return preserved_paths


def _select_format(output_path: Path, name: str | None) -> ExportFormat:
    suffix = output_path.suffix.lower()
    if suffix in (".xlsx", ".xls"):
        raise LabelerError(
            f"Workbooks ({suffix}) cannot be written. "
            "For Excel, export a .csv file in the format 'excel'."
        )
    if name is None:
        matches = (entry for entry in EXPORT_FORMATS.values() if suffix and entry.suffix == suffix)
        return next(matches, EXPORT_FORMATS[DEFAULT_FORMAT])
    if name not in EXPORT_FORMATS:
        raise LabelerError(f"There is no format {name!r}. Choose {', '.join(EXPORT_FORMATS)}.")
    return EXPORT_FORMATS[name]


def _export_file(
    output_file: Path,
    request: ExportRequest,
    export_format: ExportFormat,
    progress: ProgressCallback,
) -> list[Path]:
    if request.link or request.val_fraction:
        raise LabelerError(
            "link and val_fraction require a format that writes a folder, "
            f"but {export_format.title} is a file."
        )
    write_records = resolve_name(f"{__package__}.{export_format.writer}")
    stage, record_count = "Writing labels", request.record_count
    records = iterate_with_progress(request.records, progress, stage, record_count)

    def write_file(file: Path) -> None:
        with file.open(
            "x", encoding=export_format.encoding, errors="replace", newline=""
        ) as stream:
            write_records(stream, replace(request, records=records))
        progress(stage, record_count, record_count)

    return replace_text_file(output_file, write_file, always_preserve=not record_count)


def _export_directory(
    output_directory: Path,
    request: ExportRequest,
    export_format: ExportFormat,
    progress: ProgressCallback,
) -> list[Path]:
    if not 0 <= request.val_fraction < 1:
        raise LabelerError(
            f"val_fraction must be at least 0 and below 1, but is {request.val_fraction}."
        )
    write_images = resolve_name(f"{__package__}.{export_format.writer}")

    def write_directory(directory: Path) -> None:
        write_images(directory, request, progress)
        progress("Exporting images", request.record_count, request.record_count)

    return replace_directory(
        output_directory,
        write_directory,
        request.image_directory,
        progress,
        always_preserve=not request.record_count,
    )
