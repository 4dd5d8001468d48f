import csv
import json
import sys
import unicodedata

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from llr_labeler.formats import (
    EXPORT_FORMATS,
    ExportRecord,
    ExportRequest,
    read_labels,
    write_labels,
)

CLASS_NAMES = [
    *(
        "=1+1",
        "-1",
        "+1",
        "-x",
        "@a",
        "'",
        "'=1",
        "''x",
        "'tis",
        '="01"',
        "<b>x",
        "../x",
        "..",
        ".",
    ),
    *("/etc", "C:\\x", "NA", "None", "01", "1", "größe, klein", 'a "b"', "a\nb", "a\rb", "a;b\tc"),
    *(
        "Cat",
        "cat",
        "cat.",
        "a/b",
        "a_b",
        "CON",
        "nul.txt",
        ".hidden",
        "__MACOSX",
        "train",
        "label",
    ),
    *("x" * 300, "x" * 301, "花" * 100, "1.jpg", "#N/A", "metadata.jsonl", ".llr-export"),
]
FILE_FORMATS = [name for name, format in EXPORT_FORMATS.items() if format.suffix]

name_strategy = st.text(st.characters(exclude_characters="/\0"), min_size=1, max_size=8)
path_strategy = st.lists(
    name_strategy.filter(lambda name: name not in (".", "..")), min_size=1, max_size=3
).map(lambda parts: "/".join(parts) + ".jpg")
label_strategy = (
    st.text(min_size=1).map(lambda text: unicodedata.normalize("NFC", text).strip()).filter(bool)
)


def is_encodable(path):
    try:
        return (
            path.encode(errors=sys.getfilesystemencodeerrors()).decode(
                errors=sys.getfilesystemencodeerrors()
            )
            == path
        )
    except UnicodeError:
        return False


@pytest.mark.parametrize("format", EXPORT_FORMATS)
def test_round_trip_preserves_class_names_and_skips_predictions(dataset, format):
    labels = {f"set{index}/same.jpg": label for index, label in enumerate(CLASS_NAMES)}
    labels |= {"=cmd.png": "a", "-1.png": "a", " x.png": "a", "50%20.png": "a", "花 é.png": "a"}
    result = dataset.import_labels(
        dataset.export_labels(format, labels, {"predicted/same.jpg": "cat"})
    )
    assert result.labels == labels
    assert (result.predicted, result.unmatched, result.ambiguous) == (1, [], [])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid these names")
@pytest.mark.parametrize("format", EXPORT_FORMATS)
def test_round_trip_preserves_linux_only_paths(dataset, format):
    unusual_paths = [
        "caf\udce9.jpg",
        "caf\udce8.jpg",
        "caf%E9.jpg",
        "file:caf%E9.jpg",
        "a\\b.jpg",
        "a/b.jpg",
    ]
    unusual_paths += [
        "=a\\b.jpg",
        "A/b.jpg",
        "new\nline.jpg",
        "é.jpg",
        "e\u0301.jpg",
        "\udcff/x?.jpg",
    ]
    labels = {path: f"class {index}" for index, path in enumerate(unusual_paths)}
    output_path = dataset.export_labels(format, labels)
    assert dataset.import_labels(output_path).labels == labels
    for file in [output_path] if output_path.is_file() else output_path.rglob("*.jsonl"):
        assert "\\ud" not in file.read_bytes().decode("utf-8")


@pytest.mark.parametrize("format", FILE_FORMATS)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(labels=st.dictionaries(path_strategy.filter(is_encodable), label_strategy, max_size=5))
@example(labels={})
@example(labels={"a.jpg": "\0", "b.jpg": "\x1b$B"})
def test_round_trip_preserves_arbitrary_paths_and_labels(tmp_path, format, labels):
    output_path = tmp_path / f"out{EXPORT_FORMATS[format].suffix}"
    output_path.unlink(missing_ok=True)
    records = [ExportRecord(path, label, "human", None, "manual") for path, label in labels.items()]
    write_labels(output_path, ExportRequest(tmp_path, records, len(records)), format)
    assert read_labels(output_path, tmp_path, list(labels)).labels == labels


def test_csv_escapes_formula_cells(dataset):
    labels = {"=a.jpg": "=1+1", "b.jpg": "-1", "@c.jpg": "-1+2", "d.jpg": "'x"}
    with dataset.export_labels("csv", labels, {"e.jpg": "+x"}).open(
        encoding="utf-8", newline=""
    ) as file:
        assert list(csv.reader(file)) == [
            ["path", "label", "source", "confidence", "origin"],
            ["./=a.jpg", "'=1+1", "human", "", "manual"],
            ["b.jpg", "-1", "human", "", "manual"],
            ["./@c.jpg", "'-1+2", "human", "", "manual"],
            ["d.jpg", "''x", "human", "", "manual"],
            ["e.jpg", "'+x", "predicted", "0.7500", "model"],
        ]


def test_excel_format_adds_byte_order_mark(dataset):
    csv_bytes = dataset.export_labels("csv", {"a.jpg": "é"}).read_bytes()
    assert (
        dataset.export_labels("excel", {"a.jpg": "é"}).read_bytes() == b"\xef\xbb\xbf" + csv_bytes
    )


def test_json_lines_keys_equal_csv_columns(dataset):
    lines = (
        dataset.export_labels("jsonl", {"=a.jpg": "=1"}, {"b.jpg": "01"}).read_bytes().splitlines()
    )
    assert [ExportRecord(**json.loads(line)) for line in lines] == [
        ("=a.jpg", "=1", "human", None, "manual"),
        ("b.jpg", "01", "predicted", 0.75, "model"),
    ]


@pytest.mark.parametrize(
    ("name", "start"), [("x.JSONL", '{"path"'), ("x.json", "["), ("x.txt", "path,"), ("x", "path,")]
)
def test_suffix_selects_format(dataset, tmp_path, name, start):
    output_path = dataset.export_labels(None, {"a.jpg": "cat"}, output_path=tmp_path / name)
    assert output_path.read_text(encoding="utf-8").startswith(start)
