"""`version1/NAME.sql` is the dump of a project that release 0.1.0 wrote, and `NAME.json` is what
that release reported for it through `observations.py`. Neither may change.

- annotations: every origin, three authors, conflicts, class edits, a missing file, reference
  labels from a mapping, non-default settings and redo steps.
- audits: answered, skipped and pending checks, linked checks, population changes, pending
  proposals, a withdrawn and an active acceptance, and a half-answered audit.
- subdirectories: reference labels from class subdirectories.
"""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.migration.version1_images import FIXTURE_PATHS, write_images

FIXTURE_DIRECTORY = Path(__file__).with_name("version1")


@dataclass(frozen=True)
class Version1Project:
    directory: Path
    file: Path
    expected: dict


@pytest.fixture
def create_version1_project(tmp_path):
    def create_project(name):
        expected = json.loads((FIXTURE_DIRECTORY / f"{name}.json").read_text("utf-8"))
        directory, deleted_paths = tmp_path / name, expected["deleted_paths"]
        write_images(directory, [path for path in FIXTURE_PATHS[name] if path not in deleted_paths])
        with closing(sqlite3.connect(directory / "labels.llr")) as connection:
            connection.executescript((FIXTURE_DIRECTORY / f"{name}.sql").read_text("utf-8"))
        return Version1Project(directory, directory / "labels.llr", expected)

    return create_project
