import json

import pytest

from llr_labeler.errors import Cancelled, LabelerError
from llr_labeler.formats import read_labels

EXPECTED_LABELS = {"a/1.jpg": "NA", "b/my 2.jpg": "01"}
TABLE_VARIANTS = {
    "semicolons": "path;label\r\na/1.jpg;NA\r\nb/my 2.jpg;01\r\n",
    "tabs": "Image\tCategory\na/1.jpg\tNA\nb/my 2.jpg\t01",
    "old Mac lines": "FILENAME,CLASS\ra/1.jpg,NA\rb/my 2.jpg,01\r",
    "title": "Image labels, by Ann; 2024\n\nFile name,Class\na/1.jpg,NA\nb/my 2.jpg,01\n",
    "padded title": "Labels;;\n;;\npath;label;\na/1.jpg;NA;\n;;\nb/my 2.jpg;01;\n",
    "separator hint": "sep=;\npath;label\na/1.jpg;NA\nb/my 2.jpg;01\n",
    "no header": "a/1.jpg,NA\n\nb/my 2.jpg,01\n",
    "no header, title": "Image labels\na/1.jpg;NA\nb/my 2.jpg;01\n",
    "no header, label first": "NA\ta/1.jpg\n01\tb/my 2.jpg\n",
    "no header, our columns": "a/1.jpg,NA,human,,check\nb/my 2.jpg,01,human,,check\n",
    "spaces": 'a/1.jpg NA\n"b/my 2.jpg" 01\n',
    "padding": 'path , label\n a/1.jpg , NA \nb/my 2.jpg, "01"\n',
    "index column": ",label,image\n0,NA,a/1.jpg\n1,01,b/my 2.jpg\n",
    "other language": "Bild;Tier\na/1.jpg;NA\nb/my 2.jpg;01\n",
    "no extensions": "id,label\n1,NA\nmy 2,01\n",
    "joined files": "path,label\na/1.jpg,NA\n\ufeffpath,label\nb/my 2.jpg,01\n",
    "sorted with its header": "a/1.jpg,NA\nb/my 2.jpg,01\npath,label\n",
    "number as text": 'path,label\na/1.jpg,NA\nb/my 2.jpg,"=""01"""\n',
    "lines as single cells": 'path,label\na/1.jpg,NA\n"b/my 2.jpg,""01"""\n',
    "comments": "# made today, by hand\npath,label\na/1.jpg,NA\n# more\nb/my 2.jpg,01\n",
    "JSON array": json.dumps(
        [{"Image": path, "Class": label} for path, label in EXPECTED_LABELS.items()], indent=2
    ),
    "JSON object": json.dumps(EXPECTED_LABELS),
    "JSON Lines": '{"file_name":"a/1.jpg","label":"NA"}\r\n\r\n'
    '{"file_name":"my 2.jpg","label":["01"]}',
}


@pytest.mark.parametrize("variant", TABLE_VARIANTS)
def test_table_variants_yield_equal_labels(import_text, variant):
    result = import_text(TABLE_VARIANTS[variant], EXPECTED_LABELS)
    assert (result.labels, result.unmatched, result.ambiguous) == (EXPECTED_LABELS, [], [])


@pytest.mark.parametrize("ascii_row_count", [0, 6000])
@pytest.mark.parametrize(
    ("encoding", "label"),
    [
        *(
            (name, "größe 花")
            for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
        ),
        *(("cp1252", label) for label in ("größe", "éléphant", "crème", "niño", "città", "5 €")),
        ("cp1251", "собака"),
        ("cp932", "ねこ"),
    ],
)
def test_encoding_is_detected_and_code_page_is_reported(
    import_text, encoding, label, ascii_row_count
):
    expected = {f"{index}.jpg": "cat" for index in range(ascii_row_count)} | {"x.jpg": label}
    text = "path;label\r\n" + "".join(f"{path};{name}\r\n" for path, name in expected.items())
    result = import_text(text, expected, encoding=encoding)
    assert result.labels == expected
    assert any("guess" in note and label in note for note in result.notes) == ("cp" in encoding)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("Dear Ann,\nhere they are.\n", "does not look like a table"),
        ("path,label\na.jpg,x\nb.jpg,food, cooked\n", "line 3 has more cells"),
        ('path,label\na.jpg,x\nb.jpg,"open\nc.jpg,y\n', "line 3: a quotation mark"),
        ("a.jpg,cat,3\nb.jpg,dog,4\n", "no header"),
        ("path,size,owner\na.jpg,1,Ann\n", "no column that clearly holds"),
        ("path,prediction\na.jpg,cat\n", "no column that clearly holds"),
        ("path,class,category\na.jpg,cat,animal\n", "'class' and 'category'"),
        ('{"path":"a.jpg","label":"x"}\n{"path":"b.jpg","lab', "line 2: this is not valid JSON"),
        ('[{"path":"a.jpg","label":"x"},\n', "ends too early"),
        ('{"path":"a.jpg","label":"x"}\n7\n', "line 2: .*expected an object"),
        ('{"path":"a.jpg","label":["x","y"]}', "several classes"),
        pytest.param('{"a":' * 100_000, "nested too deeply", id="deep"),
        pytest.param("x" * 200_000, "too long", id="long"),
    ],
)
def test_invalid_file_is_rejected_with_reason(import_text, text, message):
    with pytest.raises(LabelerError, match=message):
        import_text(text, ["a.jpg", "b.jpg"])


def test_missing_and_binary_files_are_rejected(dataset, tmp_path):
    dataset.add_images(["a.png"])
    with pytest.raises(LabelerError, match="not a text file"):
        dataset.import_labels(dataset.directory / "a.png")
    with pytest.raises(LabelerError, match=r"Could not read .*gone\.csv"):
        dataset.import_labels(tmp_path / "gone.csv")


def test_incomplete_rows_are_reported(import_text):
    result = import_text("path,label\na.jpg,\nb.jpg;dog\n,cat\n", ["a.jpg", "b.jpg"])
    assert (result.labels, result.unmatched, len(result.notes)) == ({}, ["b.jpg;dog"], 2)


def test_json_spans_chunks_and_errors_report_line_number(import_text):
    expected = {f"{index}.jpg": f'é"{index}' for index in range(5000)}
    records = [{"image": f"u{index}.jpg"} for index in range(300)]
    records += [{"image": path, "choice": label} for path, label in expected.items()]
    assert import_text(json.dumps(records), expected).labels == expected
    with pytest.raises(LabelerError, match="line 5301:"):
        import_text("\n".join(map(json.dumps, records)) + "\n{oops}\n", expected)


@pytest.mark.parametrize(
    ("class_name", "imported_name"),
    [("01", "1"), ("1.50", "1.5"), ("1e3", "1.00E+03"), ("true", "TRUE")],
)
def test_reformatted_class_name_is_restored_and_reported(import_text, class_name, imported_name):
    result = import_text(f"path,label\na.jpg,{imported_name}\n", ["a.jpg"], [class_name])
    assert result.labels == {"a.jpg": class_name}
    assert f"{class_name!r} into {imported_name!r}" in result.notes[0]


def test_reformatted_class_name_with_two_candidates_is_ambiguous(import_text):
    result = import_text("path,label\na.jpg,1\n", ["a.jpg"], ["01", "001"])
    assert (result.labels, result.ambiguous) == ({}, ["a.jpg"])


@pytest.mark.parametrize(
    ("class_names", "imported_names"),
    [
        (["01"], ["1", "01"]),
        (["01", "1"], ["1"]),
        (["1"], ["01"]),
        (["cat"], ["Cat"]),
        ([], ["cat", "cat."]),
        (["1-2"], ["02-Jan"]),
        ([], ["#NAME?"]),
    ],
)
def test_similar_class_names_are_preserved_and_reported(import_text, class_names, imported_names):
    expected = {f"{index}.jpg": label for index, label in enumerate(imported_names)}
    result = import_text(
        "".join(f"{path},{label}\n" for path, label in expected.items()), expected, class_names
    )
    assert result.labels == expected
    assert repr(imported_names[0]) in result.notes[0]


def test_progress_callback_cancels_import(tmp_path):
    def cancel_halfway(stage, done, total):
        if total and done > total / 2:
            raise Cancelled

    (tmp_path / "x.csv").write_text("a.jpg,cat\n" * 50_000)
    with pytest.raises(Cancelled):
        read_labels(tmp_path / "x.csv", tmp_path, ["a.jpg"], progress=cancel_halfway)


@pytest.mark.parametrize("number", ["1.10", "1e3", "1.0E-7", "0.0000001", "-5", "1" * 30])
def test_json_number_label_is_imported_as_written(import_text, number):
    assert import_text(f'{{"path":"a.jpg","label":{number}}}', ["a.jpg"]).labels == {
        "a.jpg": number
    }


def test_json_nan_is_a_missing_value_except_in_strings(import_text):
    labels = {"a.jpg": float("nan"), "b.jpg": 'x": NaN, 1e3', "c.jpg": "NaN"}
    lines = [json.dumps({"path": path, "label": label}) for path, label in labels.items()]
    result = import_text("\n\ufeff".join(lines), labels)
    assert result.labels == {"b.jpg": 'x": NaN, 1e3', "c.jpg": "NaN"}


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("1" * 5000, "4,300 digits"),
        ("[1e99999999999999999999]", "range"),
        ('"\\udce9"', "surrogate"),
    ],
    ids=["digits", "exponent", "surrogate"],
)
def test_json_value_that_ijson_cannot_convert_is_rejected(import_text, value, message):
    with pytest.raises(LabelerError, match=f"line 2: .*{message}"):
        import_text(f'{{"path":"a.jpg","label":"x"}}\n{{"path":"b.jpg","size":{value}}}', ["a.jpg"])
