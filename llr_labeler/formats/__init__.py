"""Import and export of labels, a file a format."""

from llr_labeler.formats.exporting import EXPORT_FORMATS, ExportFormat, write_labels
from llr_labeler.formats.importing import read_labels
from llr_labeler.formats.records import Export, ImportedLabels, Row

__all__ = [
    "EXPORT_FORMATS",
    "Export",
    "ExportFormat",
    "ImportedLabels",
    "Row",
    "read_labels",
    "write_labels",
]
