import csv
import json

import pytest

from llr_labeler.errors import LabelerError

PATHS = ["a.jpg", "b.jpg"]


@pytest.fixture(params=["csv", "jsonl"])
def import_columns(request, import_text):
    """A function that imports a cat and a dog with the extra comma-separated `header` and cells."""

    def format_and_import(header, cat_cells, dog_cells, base_header="Filename,Label"):
        lines = [f"{base_header},{header}", f"a.jpg,cat,{cat_cells}", f"b.jpg,dog,{dog_cells}"]
        if request.param == "jsonl":
            lines = map(json.dumps, csv.DictReader(lines))
        return import_text("\n".join(lines), PATHS)

    return format_and_import


@pytest.mark.parametrize("base_header", ["Filename,Label", "path,label"])
@pytest.mark.parametrize(
    "columns",
    [
        ("Confidence", "high", "low"),
        ("confidence", "5", ""),
        ("confidence", "NA", "3.5"),
        ("Confidence (%)", "80%", "100"),
        ("Score", "3/5", "10"),
        ("Probability", "likely", "certain"),
        ("Source", "predator camera", "Predazzo"),
        ("Source,Confidence", "accepted,sure", "field,unsure"),
        ("Origin", "Peru", "Model 3"),
        ("Annotator,Confidence", "Ana,0.93", "Bo,0.5"),
        ("source,confidence", "human,0.9731", "Manual,0.6"),
        ("prediction,confidence", "dog,0.9731", "dog,0.6"),
        ("blur_score", "0.9731", "0.25"),
    ],
)
def test_human_rows_with_scores_or_sources_are_imported(import_columns, columns, base_header):
    result = import_columns(*columns, base_header)
    assert (result.labels, result.predicted) == ({"a.jpg": "cat", "b.jpg": "dog"}, 0)


@pytest.mark.parametrize(
    "columns",
    [
        ("Source", "Human", " PREDICTED"),
        ("source", "Ana", "model"),
        ("origin", "manual", "accepted"),
        ("source,confidence,origin", "human,0.6,model", "pred,,"),
        ("confidence,origin", "1.0000,check", "1,model"),
        ("annotator", "Ana", "model_v2"),
        ("model_version", "", "resnet-3"),
        ("is_prediction,score", "false,0.91", "true,0.92"),
        ("confidence,human_verified", "0.4,True", "0.71,False"),
    ],
)
def test_rows_attributed_to_a_model_are_skipped(import_columns, columns):
    result = import_columns(*columns)
    assert (result.labels, result.predicted) == ({"a.jpg": "cat"}, 1)


@pytest.mark.parametrize("header", ["Confidence", "confidence", "score", "top1_prob", "prob_dog"])
@pytest.mark.parametrize("value", ["0.9", '"0,93"', "0.973128", "97.3%", "63", "1e-05"])
def test_probability_without_author_is_rejected_with_cause_and_fix(import_columns, header, value):
    with pytest.raises(LabelerError, match=rf"b\.jpg the '{header}'.*delete.*column 'source'"):
        import_columns(header, "1", value, "path,label")


def test_unrecognized_source_does_not_make_a_probability_human(import_columns):
    with pytest.raises(LabelerError, match="from a model or from a person"):
        import_columns("source,score", "resnet50,0.91", "resnet50,0.42")


def test_numeric_ratings_are_reported(import_columns):
    assert "'Confidence' holds ratings" in import_columns("Confidence", "4", "5").notes[0]


def test_score_column_is_not_a_label_candidate(import_text):
    assert import_text("Foto,Art,Certainty\na.jpg,cat,high\n", PATHS).labels == {"a.jpg": "cat"}


def test_export_without_source_and_origin_columns_skips_predictions(import_text):
    text = 'path;label;confidence\na.jpg;cat;\nb.jpg;dog;1\nc.jpg;dog;0,95\nd.jpg;dog;"0,9731"\n'
    result = import_text(text, [*PATHS, "c.jpg", "d.jpg"])
    assert (result.labels, result.predicted) == ({"a.jpg": "cat"}, 3)
    assert "delete the column" in result.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "a.jpg,cat,human,,manual\nb.jpg,dog,predicted,0.9,model\n",
        '{"path":"a.jpg","label":"cat"}\n' * 300
        + '{"path":"b.jpg","label":"x","source":"predicted"}',
    ],
    ids=["no header", "late key"],
)
def test_predictions_are_skipped_without_source_in_header(import_text, text):
    result = import_text(text, PATHS)
    assert (result.labels, result.predicted) == ({"a.jpg": "cat"}, 1)
