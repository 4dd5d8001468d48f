import csv
import json

import pytest

from llr_labeler.errors import LabelerError
from llr_labeler.formats import read_labels


def create_annotation(*choices, **fields):
    result = {"from_name": "choice", "to_name": "image", "type": "choices"}
    return {"result": [result | {"value": {"choices": list(choices)}}], **fields}


@pytest.mark.parametrize("suffix", ["csv", "json", "min.json"])
@pytest.mark.parametrize("stem", ["export", "export-all-tasks"])
def test_label_studio_exports_yield_submitted_labels(data_directory, tmp_path, stem, suffix):
    sample_directory = data_directory / "label-studio"
    with (sample_directory / "expected.csv").open(encoding="utf-8", newline="") as file:
        expected = {row["path"]: row["label"] for row in csv.DictReader(file)}
    result = read_labels(sample_directory / f"{stem}.{suffix}", tmp_path, list(expected))
    assert result.labels == {path: label for path, label in expected.items() if label}
    assert result.unmatched == result.ambiguous == []


def test_exported_tasks_have_documented_structure(dataset):
    output_path = dataset.export_labels("label-studio", {"a b/é.jpg": "cat"}, {"2.jpg": "dog"})
    assert json.loads(output_path.read_bytes()) == [
        {
            "data": {"image": "/data/local-files/?d=photos/a%20b/%C3%A9.jpg", "path": "a b/é.jpg"},
            "annotations": [create_annotation("cat")],
        },
        {
            "data": {"image": "/data/local-files/?d=photos/2.jpg", "path": "2.jpg"},
            "predictions": [
                create_annotation("dog", model_version="llr-labeler-model", score=0.75)
            ],
        },
    ]


def test_latest_submitted_annotation_is_imported(import_text):
    annotations = [
        create_annotation("new", id=10),
        create_annotation("old", id=9),
        create_annotation("x", id=11, was_cancelled=True),
    ]
    tasks = [
        {"data": {"scan": "/data/upload/2/0a1b2c3d-my_scan_1.jpg"}, "annotations": annotations}
    ]
    result = import_text(json.dumps(tasks), ["in/my scan (1).jpg"], name="tasks.json")
    assert result.labels == {"in/my scan (1).jpg": "new"}
    assert "latest" in result.notes[0]


def test_csv_with_custom_column_names_is_imported(import_text):
    text = (
        "annotation_id,annotator,animal,created_at,id,scan,lead_time\n"
        "10,1,new,,1,/data/local-files/?d=a.jpg,2.5\n9,1,old,,1,/data/local-files/?d=a.jpg,1\n"
    )
    assert import_text(text, ["a.jpg"]).labels == {"a.jpg": "new"}


def test_upload_name_matching_two_images_is_ambiguous(import_text):
    name = "/data/upload/1/0a1b2c3d-a_b.jpg"
    result = import_text(f"image,choice\n{name},cat\n", ["a b.jpg", "x/a_b.jpg"])
    assert (result.labels, result.ambiguous) == ({}, [name])


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(
            [{"data": {"image": "a.jpg"}, "annotations": [create_annotation("cat", "dog")]}]
        ),
        json.dumps([{"image": "a.jpg", "choice": {"choices": ["cat", "dog"]}}]),
        'annotation_id,image,choice\n1,a.jpg,"{""choices"": [""cat"", ""dog""]}"\n',
        'annotation_id,image,label\n1,a.jpg,"[{""x"": 1, ""rectanglelabels"": [""cat""]}]"\n',
    ],
)
def test_multiple_choices_and_regions_are_rejected(import_text, text):
    with pytest.raises(LabelerError, match=r"a\.jpg several classes, or regions"):
        import_text(text, ["a.jpg"])
