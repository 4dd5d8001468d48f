import shutil
from collections import Counter

import pytest
from PIL import Image

from llr_labeler.errors import LabelerError
from llr_labeler.locations import EXPORT_MARKER


def list_images(output_path):
    return {file.relative_to(output_path).as_posix() for file in output_path.rglob("*.jpg")}


def test_class_directories_contain_copies_with_distinct_names(dataset):
    output_path = dataset.export_labels(
        "folders", {"a/1.jpg": "cat", "b/1.jpg": "cat", "2.jpg": "Cat"}
    )
    assert list_images(output_path) == {"cat/1.jpg", "cat/b_1.jpg", "Cat (2)/2.jpg"}
    assert (output_path / "cat/b_1.jpg").read_bytes() == (
        dataset.directory / "b/1.jpg"
    ).read_bytes()
    assert not (output_path / "cat/1.jpg").samefile(dataset.directory / "a/1.jpg")
    assert (output_path / EXPORT_MARKER).is_file()


def test_link_option_creates_links_to_originals(dataset):
    output_path = dataset.export_labels("folders", {"1.jpg": "cat"}, link=True)
    assert (output_path / "cat/1.jpg").samefile(dataset.directory / "1.jpg")


def test_class_names_map_to_distinct_portable_directories(dataset, tmp_path):
    class_names = [
        "../x",
        "..",
        ".",
        str(tmp_path / "x"),
        "a/b",
        "a\\b",
        "CON",
        "x.",
        ".x",
        "?",
        "*",
    ]
    output_path = dataset.export_labels(
        "folders", {f"{index}.jpg": label for index, label in enumerate(class_names)}
    )
    directories = [path.split("/")[:-1] for path in list_images(output_path)]
    assert len({name.lower() for (name,) in directories}) == len(class_names)
    for (name,) in directories:
        assert name != "CON" and name == name.strip(". ") and not set(name) & set('\\:*?"<>|')
    assert {entry.name for entry in tmp_path.iterdir()} == {"photos", "out"}


@pytest.mark.parametrize("seed", range(4))
def test_split_is_stratified_and_keeps_duplicate_groups(dataset, seed):
    class_sizes = {"big": 40, "mid": 10, "two": 2, "one": 1, "twins": 6}
    labels = {
        f"{label}{index}.jpg": label for label, size in class_sizes.items() for index in range(size)
    }
    duplicate_groups = [
        ["big0.jpg", "big1.jpg"],
        ["big2.jpg", "gone.jpg"],
        ["gone.jpg", "big1.jpg", "mid0.jpg"],
    ]
    duplicate_groups += [
        [f"twins{index}.jpg" for index in range(start, start + 3)] for start in (0, 3)
    ]
    options = {"val_fraction": 0.2, "duplicate_groups": duplicate_groups, "seed": seed}
    output_path = dataset.export_labels("folders", labels, **options)
    files = list_images(output_path)
    split = {file.split("/")[2]: file.split("/")[0] for file in files}
    validation_counts = Counter(labels[name] for name in split if split[name] == "val")
    assert validation_counts == {"big": 8, "mid": 2, "two": 1, "twins": 3}
    assert len({split[name] for name in ("big0.jpg", "big1.jpg", "big2.jpg", "mid0.jpg")}) == 1
    assert len({split[f"twins{index}.jpg"] for index in range(3)}) == 1
    assert {directory.name for directory in (output_path / "val").iterdir()} == set(class_sizes)
    assert dataset.import_labels(output_path).labels == labels
    assert list_images(dataset.export_labels("folders", labels, **options)) == files
    assert (
        list_images(dataset.export_labels("folders", labels, **options | {"seed": seed + 9}))
        != files
    )


def test_import_follows_images_moved_within_export(dataset):
    labels = {"a/1.jpg": "x/y", "b/1.jpg": "dog", "c/1.jpg": "dog"}
    output_path = dataset.export_labels("folders", labels, {"2.jpg": "dog"})
    (output_path / "dog/b_1.jpg").rename(output_path / "x_y/b_1.jpg")
    (output_path / "dog").rename(output_path / "hound")
    result = dataset.import_labels(output_path)
    assert result.labels == {"a/1.jpg": "x/y", "b/1.jpg": "x/y", "c/1.jpg": "hound"}
    assert result.predicted == 1


@pytest.mark.parametrize("format", ["folders", "imagefolder"])
def test_import_of_export_subdirectory_skips_predictions(dataset, format):
    output_path = dataset.export_labels(
        format, {"1.jpg": "cat"}, {"2.jpg": "dog"}, val_fraction=0.1
    )
    result = dataset.import_labels(output_path / "train")
    assert (result.labels, result.predicted) == ({"1.jpg": "cat"}, 1)


@pytest.mark.parametrize(
    "expected",
    [
        {"cat/1.jpg": "cat", "dog/day 1/1.jpg": "dog", "loose.jpg": None},
        {"train/cat/1.jpg": "cat", "val/cat/1.jpg": "cat", "test/1.jpg": None},
        {"set/cat/1.jpg": "cat", "set/dog/1.jpg": "dog"},
        {"train/1.jpg": "train", "train/old/1.jpg": "train", "bus/1.jpg": "bus"},
    ],
)
def test_classes_are_inferred_from_image_subdirectories(dataset, expected):
    dataset.add_images(expected)
    assert dataset.import_labels(dataset.directory).labels == {
        path: label for path, label in expected.items() if label
    }


def test_copies_match_originals_by_name_and_content(dataset, tmp_path):
    dataset.add_images(["a/1.jpg", "b/1.jpg", "a/2.jpg", "a/3.jpg", "b/3.jpg"])
    for name in ("cat", "dog", ".trash"):
        (tmp_path / "sorted" / name).mkdir(parents=True)
    for copy_path, path in {
        "cat/1.jpg": "b/1.jpg",
        "dog/2.jpg": "a/2.jpg",
        ".trash/1.jpg": "a/1.jpg",
    }.items():
        shutil.copyfile(dataset.directory / path, tmp_path / "sorted" / copy_path)
    for unrelated_path in ("cat/2.jpg", "cat/3.jpg", "cat/4.jpg"):
        (tmp_path / "sorted" / unrelated_path).write_bytes(b"another image")
    result = dataset.import_labels(tmp_path / "sorted")
    assert result.labels == {"b/1.jpg": "cat", "a/2.jpg": "dog"}
    assert (sorted(result.unmatched), result.ambiguous) == (
        ["cat/2.jpg", "cat/4.jpg"],
        ["cat/3.jpg"],
    )


def test_metadata_file_names_are_relative_to_metadata_file(dataset):
    dataset.add_images(["train/1.jpg", "test/1.jpg"])
    for split in ("train", "test"):
        (dataset.directory / split / "metadata.csv").write_text(
            f"file_name,label\n1.jpg,in {split}\n"
        )
    assert dataset.import_labels(dataset.directory).labels == {
        "train/1.jpg": "in train",
        "test/1.jpg": "in test",
    }


def test_directory_without_subdirectories_is_rejected(dataset):
    dataset.add_images(["1.jpg"])
    with pytest.raises(LabelerError, match="no class folders"):
        dataset.import_labels(dataset.directory)


@pytest.mark.parametrize("val_fraction", [0, 0.5])
def test_imagefolder_export_loads_in_datasets(dataset, tmp_path, monkeypatch, val_fraction):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    datasets = pytest.importorskip("datasets")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    class_names = ["NA", "01", "größe, klein", "test"] * 2
    labels = {f"{index}/test_1.png": label for index, label in enumerate(class_names)}
    dataset.add_images(labels)
    for index, path in enumerate(labels):
        Image.new("L", (index + 1, 1)).save(dataset.directory / path)
    predictions = dict([labels.popitem()])
    output_path = dataset.export_labels(
        "imagefolder", labels, predictions, val_fraction=val_fraction
    )
    loaded_splits = datasets.load_dataset(
        "imagefolder", data_dir=str(output_path), cache_dir=str(tmp_path / "hub")
    )
    assert set(loaded_splits) == ({"train", "validation"} if val_fraction else {"train"})
    labels_by_width = {
        row["image"].width: row["label"] for split in loaded_splits.values() for row in split
    }
    assert labels_by_width == dict(enumerate(class_names, 1))
