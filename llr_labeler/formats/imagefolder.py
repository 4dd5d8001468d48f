"""Hugging Face's imagefolder: one directory per split, with the images and `metadata.jsonl`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

from llr_labeler.formats import manifest
from llr_labeler.formats.image_files import NameAllocator, export_image
from llr_labeler.formats.json_lines import encode_members, encode_string
from llr_labeler.formats.manifest import METADATA_FILE_NAME, ManifestEntry
from llr_labeler.formats.records import ExportRequest
from llr_labeler.formats.split import assign_splits
from llr_labeler.progress import ProgressCallback


def write_imagefolder(
    output_directory: Path, request: ExportRequest, progress: ProgressCallback
) -> None:
    # There is always a `train/`, and there are no class directories: otherwise `datasets` would
    # interpret a class or a file named "test" as a split.
    image_names = NameAllocator()
    metadata_streams: dict[str, TextIO] = {}
    with manifest.create_manifest(output_directory) as manifest_stream, ExitStack() as exit_stack:
        for split, record in assign_splits(request, progress):
            split_directory = output_directory / split
            if split not in metadata_streams:
                split_directory.mkdir()
                metadata_streams[split] = exit_stack.enter_context(
                    (split_directory / METADATA_FILE_NAME).open("x", encoding="utf-8", newline="")
                )
            name = image_names.allocate_image_name(record.path)
            export_image(request, record.path, split_directory / name)
            entry = ManifestEntry(f"{split}/{name}", record.path, record.label, record.source)
            manifest.write_entry(manifest_stream, entry)
            # `datasets` infers a column's type from its first rows, and fails if those are null.
            if record.confidence is None:
                record = record._replace(confidence=1.0)
            line = f'{{"file_name": {encode_string(name)}, {encode_members(record)}}}\n'
            metadata_streams[split].write(line)
