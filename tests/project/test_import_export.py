import pytest

from llr_labeler import Project
from llr_labeler.domain.annotations import Status
from llr_labeler.formats import EXPORT_FORMATS
from llr_labeler.services.review import Query
from tests.image_factory import create_noise, label_with_truth, write_image

NAMES = ["=1+1", "-1", "<b>x", "../x", "NA", "01", "größe, klein", "'quoted", 'a "b"\nc', "None"]


@pytest.mark.parametrize("format", EXPORT_FORMATS)
def test_export_then_import_returns_the_human_labels(image_directory, tmp_path, format):
    paths = [
        "=1+1.png",
        "-1.png",
        "a/x.png",
        "b/x.png",
        "é, ü.png",
        *(f"{i}.png" for i in range(9)),
    ]
    for seed, path in enumerate(paths):
        write_image(image_directory, path, create_noise(seed))
    labels = dict(zip(paths, NAMES, strict=False))
    output_path = tmp_path / f"out{EXPORT_FORMATS[format].suffix}"
    with Project.open(image_directory) as project:
        project.label(labels)
        project.export(output_path, predictions=True, format=format)
    with Project.open(image_directory, project_file=tmp_path / "second.llr", wait=False) as project:
        report = project.import_labels(output_path)
        assert project.labels == labels
    assert (report.added, report.predicted) == (10, 4)


def test_import_is_one_undo_step_and_keeps_conflicting_labels(project, tmp_path):
    project.label({"img0.png": "cat", "img1.png": "cat"})
    file = tmp_path / "in.csv"
    file.write_text("path,label\nimg0.png,cat\nimg1.png,dog\nimg2.png,dog\ngone.png,dog\n")
    report = project.import_labels(file)
    assert (report.added, report.agreed) == (1, 1)
    assert (report.conflicts, report.unmatched) == (["img1.png"], ["gone.png"])
    assert "img1.png" in report.summary()
    assert project.labels == {"img0.png": "cat", "img1.png": "cat", "img2.png": "dog"}
    project.undo()
    assert (len(project.labels), project.classes) == (2, ["cat"])
    project.import_labels(file, overwrite=True)
    assert project.labels["img1.png"] == "dog"


def test_merge_reports_agreement_and_conflicts(project, image_directory, ground_truth, tmp_path):
    paths = list(ground_truth)
    label_with_truth(project, ground_truth, paths[:12])
    with Project.open(
        image_directory, project_file=tmp_path / "theirs.llr", wait=False
    ) as other_project:
        label_with_truth(other_project, ground_truth, paths[:20])
        other_project.label({"img0.png": "class 1"})
        other_project.junk(["img30.png"])
    report = project.merge(tmp_path / "theirs.llr")
    assert (report.added, report.agreed, report.conflicts) == (9, 11, ["img0.png"])
    assert report.kappa == pytest.approx((11 / 12 - 1 / 3) / (1 - 1 / 3))
    assert project.labels == {path: ground_truth[path] for path in paths[:20]}
    assert project.junked == ["img30.png"]
    assert project.services.review.run_query(Query("disagreements")).suggestions == {0: "class 1"}
    project.label({"img0.png": "class 0"})
    assert len(project.services.review.run_query(Query("disagreements")).rows) == 0


def test_merge_distinguishes_junk_mark_from_class_named_junk(project, image_directory, tmp_path):
    project.label({"img0.png": "a", "img1.png": "a"})
    other_file = tmp_path / "other.llr"
    with Project.open(image_directory, project_file=other_file, wait=False) as other_project:
        other_project.junk(["img0.png"])
        other_project.label({"img1.png": "junk"})
    project.merge(other_file)
    suggestions = project.services.review.run_query(Query("disagreements")).suggestions
    assert (suggestions, project.classes) == ({0: Status.JUNK, 1: "junk"}, ["a"])
    project.services.annotations.annotate_values(suggestions)
    assert (project.junked, project.labels) == (["img0.png"], {"img1.png": "junk"})
