from .destination import replace_file as replace_file
from .exporting import write_labels as write_labels
from .importing import read_labels as read_labels
from .records import ExportRecord as ExportRecord
from .records import ExportRequest as ExportRequest
from .records import ImportedLabels as ImportedLabels
from .registry import EXPORT_FORMATS as EXPORT_FORMATS
from .registry import ExportFormat as ExportFormat
