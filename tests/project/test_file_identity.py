"""Labels, acceptances, reference labels and checks follow an image's content, not its path."""

import os
import shutil
import sys
import unicodedata

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from llr_labeler import Project
from llr_labeler.errors import FileModifiedError
from tests.image_factory import create_noise, label_with_truth, write_image

LABELS = {"img0.png": "a", "img1.png": "b"}


@pytest.fixture
def labelled_directory(image_directory, ground_truth):
    with Project.open(image_directory) as project:
        project.label(LABELS)
    return image_directory


def read_label_sets(directory):
    with Project.open(directory) as project:
        return project.labels, project.missing, project.replaced


def swap_files(first_file, second_file):
    temporary_file = first_file.rename(first_file.with_name("swap.tmp"))
    second_file.rename(first_file)
    temporary_file.rename(second_file)


def test_labels_follow_renamed_and_swapped_files(labelled_directory):
    (labelled_directory / "deep").mkdir()
    (labelled_directory / "img0.png").rename(labelled_directory / "deep" / "new.png")
    (labelled_directory / "img1.png").rename(labelled_directory / "img0.png")
    (labelled_directory / "img2.png").rename(labelled_directory / "img1.png")
    assert read_label_sets(labelled_directory) == ({"deep/new.png": "a", "img0.png": "b"}, {}, {})


def test_missing_file_keeps_label_until_it_returns(labelled_directory, tmp_path):
    (labelled_directory / "img0.png").rename(tmp_path / "away.png")
    assert read_label_sets(labelled_directory) == ({"img1.png": "b"}, {"img0.png": "a"}, {})
    shutil.copy(tmp_path / "away.png", labelled_directory / "back.png")
    assert read_label_sets(labelled_directory) == ({"back.png": "a", "img1.png": "b"}, {}, {})


def test_darkened_image_keeps_label_and_is_reported(labelled_directory, caplog):
    with Image.open(labelled_directory / "img0.png") as image:
        darkened = image.point(lambda value: value * 0.9)
    darkened.save(labelled_directory / "img0.png")
    assert read_label_sets(labelled_directory) == (LABELS, {}, {})
    assert "img0.png" in caplog.text


def test_reused_path_does_not_inherit_label(labelled_directory):
    original = (labelled_directory / "img0.png").read_bytes()
    write_image(labelled_directory, "img0.png", create_noise(77))
    for _ in range(2):
        assert read_label_sets(labelled_directory) == ({"img1.png": "b"}, {}, {"img0.png": "a"})
    with Project.open(labelled_directory) as project:
        assert project.features[0] == pytest.approx(create_noise(77).ravel() / 255, abs=0.01)
        project.label({"img0.png": "c"})
    (labelled_directory / "old.png").write_bytes(original)
    expected = {"old.png": "a", "img1.png": "b", "img0.png": "c"}
    assert read_label_sets(labelled_directory) == (expected, {}, {})


@pytest.mark.skipif(os.name == "nt", reason="Windows has no ctime")
def test_overwrite_that_preserves_size_and_mtime_is_detected(image_directory):
    write_image(image_directory, "0.bmp", create_noise(0))
    with Project.open(image_directory) as project:
        project.label({"0.bmp": "a"})
    status = (image_directory / "0.bmp").stat()
    write_image(image_directory, "0.bmp", create_noise(1))
    os.utime(image_directory / "0.bmp", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert read_label_sets(image_directory) == ({}, {}, {"0.bmp": "a"})


def test_copy_of_labelled_file_is_unlabelled(labelled_directory):
    shutil.copy(labelled_directory / "img0.png", labelled_directory / "copy.png")
    assert read_label_sets(labelled_directory)[0] == LABELS


def test_label_moves_to_copy_that_was_already_proposed(labelled_directory):
    shutil.copy(labelled_directory / "img0.png", labelled_directory / "copy.png")
    with Project.open(labelled_directory) as project:
        assert "copy.png" in project.propose(100)
    (labelled_directory / "img0.png").unlink()
    for _ in range(2):
        assert read_label_sets(labelled_directory) == ({"copy.png": "a", "img1.png": "b"}, {}, {})


def test_directory_copied_with_new_mtimes_keeps_labels(labelled_directory, tmp_path):
    shutil.copytree(labelled_directory, tmp_path / "copy", copy_function=shutil.copy)
    assert read_label_sets(tmp_path / "copy") == (LABELS, {}, {})


def test_paths_in_either_normal_form_or_invalid_utf8(image_directory):
    names = [unicodedata.normalize("NFD", "été.png"), "花.png"]
    if sys.platform == "linux":
        names.append(os.fsdecode(b"caf\xe9.png"))
    for seed, name in enumerate(names):
        write_image(image_directory, name, create_noise(seed))
    with Project.open(image_directory) as project:
        project.label({unicodedata.normalize("NFC", name): "x" for name in names})
    assert read_label_sets(image_directory)[0] == dict.fromkeys(names, "x")


def test_open_project_attaches_newer_of_two_records_for_path(project, image_directory):
    for seed, name in enumerate(["cat", "dog"]):
        write_image(image_directory, "img0.png", create_noise(seed))
        with Project.open(image_directory) as other_project:
            other_project.label({"img0.png": name})
    assert project.labels == {"img0.png": "dog"}


@pytest.mark.parametrize("wait", [True, False])
def test_label_follows_file_renamed_while_open(image_directory, ground_truth, wait):
    with Project.open(image_directory, wait=wait) as project:
        (image_directory / "img0.png").rename(image_directory / "renamed.png")
        project.label({"img0.png": "a"})
    assert read_label_sets(image_directory) == ({"renamed.png": "a"}, {}, {})


def test_labelling_file_overwritten_while_open_is_rejected(project, image_directory):
    swap_files(image_directory / "img0.png", image_directory / "img1.png")
    with pytest.raises(FileModifiedError, match="img0"):
        project.label({"img2.png": "a", "img0.png": "a"})
    assert project.labels == {}


def test_labelling_file_touched_while_open_succeeds(project, image_directory):
    os.utime(image_directory / "img0.png", (1, 1))
    project.label({"img0.png": "a"})
    assert read_label_sets(image_directory) == ({"img0.png": "a"}, {}, {})


@pytest.mark.parametrize("wait", [True, False])
def test_reference_labels_follow_swapped_files(image_directory, ground_truth, wait):
    with Project.open(image_directory, wait=wait) as project:
        project.set_reference(ground_truth)
        label_with_truth(project, ground_truth, list(ground_truth)[:9])
    swap_files(image_directory / "img20.png", image_directory / "img21.png")
    (image_directory / "img22.png").rename(image_directory / "renamed.png")
    with Project.open(image_directory) as project:
        assert (project.accuracy().value, project.accuracy().n) == (1, 51)


def test_reference_label_set_before_extraction_survives_reencoding(image_directory, ground_truth):
    with Project.open(image_directory, wait=False) as project:
        project.set_reference(ground_truth)
        project.extract()
        label_with_truth(project, ground_truth, list(ground_truth)[:9])
    with Image.open(image_directory / "img20.png") as image:
        darkened = image.point(lambda value: value * 0.9)
    darkened.save(image_directory / "img20.png")
    with Project.open(image_directory) as project:
        assert project.accuracy().n == 51


def test_pending_check_follows_renamed_file(image_directory, ground_truth):
    with Project.open(image_directory) as project:
        label_with_truth(project, ground_truth, project.propose(6))
        (path,) = project.draw_checks(1)
    (image_directory / path).rename(image_directory / "renamed.png")
    with Project.open(image_directory) as project:
        project.label({"renamed.png": ground_truth[path]})
        assert project.accuracy().n == 1


@pytest.mark.parametrize("format", ["csv", "folders"])
@pytest.mark.parametrize("is_labelled", [True, False])
def test_export_after_swap_while_open_is_rejected(project, image_directory, format, is_labelled):
    project.label(LABELS)
    paths = list(LABELS) if is_labelled else ["img7.png", "img8.png"]
    swap_files(*(image_directory / path for path in paths))
    output_path = image_directory.parent / "output"
    with pytest.raises(FileModifiedError):
        project.export(output_path, predictions=True, format=format)
    assert not output_path.exists()


@pytest.mark.parametrize("uses_embeddings", [True, False])
def test_export_with_hard_links_can_be_repeated(project, ground_truth, tmp_path, uses_embeddings):
    if uses_embeddings:
        for index, path in enumerate(ground_truth):
            os.utime(project.folder / path, (index, index))
        np.savez(tmp_path / "own.npz", paths=list(ground_truth), features=project.features)
    features = tmp_path / "own.npz" if uses_embeddings else None
    with Project.open(project.folder, features) as reopened:
        reopened.label(LABELS)
        for _ in range(2):
            assert reopened.export(tmp_path / "output", True, "folders", link=True) == 60


def test_swap_before_extraction_is_rejected(image_directory, ground_truth):
    with Project.open(image_directory, wait=False) as project:
        swap_files(image_directory / "img0.png", image_directory / "img1.png")
        with pytest.raises(FileModifiedError):
            project.label({"img0.png": "a"})


def test_label_of_deleted_duplicate_does_not_displace_original(labelled_directory):
    shutil.copy2(labelled_directory / "img0.png", labelled_directory / "copy.png")
    with Project.open(labelled_directory) as project:
        project.label({"copy.png": "other"})
    (labelled_directory / "copy.png").unlink()
    Project.open(labelled_directory).close()
    (labelled_directory / "img0.png").rename(labelled_directory / "renamed.png")
    assert read_label_sets(labelled_directory)[0] == {"renamed.png": "a", "img1.png": "b"}


def test_projects_that_scanned_different_encodings_share_one_label(project, image_directory):
    with Image.open(image_directory / "img0.png") as image:
        image.copy().save(image_directory / "img0.png", pnginfo=create_png_comment("re-saved"))
    with Project.open(image_directory) as other_project:
        other_project.label({"img0.png": "earlier"})
    project.label({"img0.png": "later"})
    assert read_label_sets(image_directory) == ({"img0.png": "later"}, {}, {})


def create_png_comment(text):
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text("Comment", text)
    return chunks
