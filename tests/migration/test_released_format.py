"""`tests/project/version1.sql` is the dump of a project that the first release saved."""

import sqlite3
from contextlib import closing
from pathlib import Path

from llr_labeler import Project
from llr_labeler.services.review import Query
from tests.image_factory import write_dataset

DUMP_FILE = Path(__file__).parents[1] / "project" / "version1.sql"


def test_version_1_project_opens_with_undo_history(tmp_path):
    write_dataset(tmp_path)
    with closing(sqlite3.connect(tmp_path / "labels.llr")) as connection:
        connection.executescript(DUMP_FILE.read_text("utf-8"))
    expected = [("img2.png", "b"), ("img0.png", "é"), ("img1.png", "b"), ("img5.png", "b")]
    with Project.open(tmp_path) as project:
        assert list(project.labels.items()) == expected
        assert (project.skipped, project.junked) == (["img3.png"], ["img4.png"])
        assert project.services.review.run_query(Query("disagreements")).suggestions == {0: "b"}
        undone_steps = list(iter(project.undo, None))
        assert (len(undone_steps), project.labels, project.classes) == (6, {}, [])
        assert len(list(iter(project.redo, None))) == 7
        assert list(project.labels.items()) == [*expected, ("img6.png", "d")]
