import pytest

from llr_labeler.formats import (
    EXPORT_FORMATS,
    ExportRecord,
    ExportRequest,
    read_labels,
    write_labels,
)
from llr_labeler.progress import ignore_progress


class FakeDataset:
    """A directory of fake image files, each with distinct content."""

    def __init__(self, directory):
        self.directory = directory
        self.paths = []
        self.preserved_paths = []
        directory.mkdir(parents=True)

    def add_images(self, paths):
        for path in paths:
            if path not in self.paths:
                file = self.directory / path
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(b"\x89PNG\r\n\x1a\n\0\0" + ascii(path).encode())
                self.paths.append(path)

    def export_labels(
        self, format, labels, predictions=(), output_path=None, progress=ignore_progress, **options
    ):
        """Return the output path, and append the preserved copies to `preserved_paths`."""
        records = [ExportRecord(*item, "human", None, "manual") for item in labels.items()]
        records += [
            ExportRecord(*item, "predicted", 0.75, "model") for item in dict(predictions).items()
        ]
        self.add_images(record.path for record in records)
        output_path = output_path or self.directory.parent / f"out{EXPORT_FORMATS[format].suffix}"
        request = ExportRequest(self.directory, iter(records), len(records), **options)
        self.preserved_paths += write_labels(output_path, request, format, progress)
        return output_path

    def import_labels(self, source):
        return read_labels(source, self.directory, tuple(self.paths))


@pytest.fixture
def dataset(tmp_path):
    return FakeDataset(tmp_path / "photos")


@pytest.fixture
def import_text(tmp_path):
    """A function that imports `text` for the images `paths`, which need not exist."""

    def write_and_import(text, paths, class_names=(), encoding="utf-8", name="labels.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_labels(tmp_path / name, tmp_path / "photos", tuple(paths), class_names)

    return write_and_import
