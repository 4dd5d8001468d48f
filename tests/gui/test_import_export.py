import csv
import threading
import time

import pytest

from llr_labeler.formats import EXPORT_FORMATS
from llr_labeler.project import Project
from llr_labeler.storage.undo_stack import UndoStack


@pytest.fixture
def export_over_existing_file(press_keys, wait_for_dialog, click_button):
    """Exports with predictions to the default path, and returns the text of the result dialog."""

    def run_export(output_file):
        previous_text = output_file.read_text()
        press_keys("Ctrl+E")
        dialog = wait_for_dialog("Export labels")
        dialog.contents_box.setCurrentIndex(dialog.contents_box.findData("predictions"))
        click_button(dialog, "Export")
        assert "exists" in dialog.error_label.text()
        assert output_file.read_text() == previous_text
        click_button(dialog, "Export")
        result_dialog = wait_for_dialog("Exported 60 labels")
        result_text = result_dialog.text_label.text()
        click_button(result_dialog, "Close")
        return result_text

    return run_export


def test_export_confirms_overwrite_and_names_preserved_copy(
    window, label_with_truth, export_over_existing_file, tmp_path
):
    labels, output_file = label_with_truth(window, 6), tmp_path / "images-labels.csv"
    output_file.write_text("my notes")
    result_text = export_over_existing_file(output_file)
    (preserved_file,) = set(tmp_path.glob("*.csv")) - {output_file}
    assert preserved_file.read_text() == "my notes"
    assert preserved_file.name in result_text
    rows = list(csv.DictReader(output_file.read_text().splitlines()))
    assert {row["path"]: row["label"] for row in rows if row["source"] == "human"} == labels
    assert export_over_existing_file(output_file) == f"Saved as {output_file}"


def test_dialog_exports_every_format(
    window, label_with_truth, press_keys, wait_for_dialog, click_button, tmp_path
):
    label_with_truth(window, 8)
    for name, export_format in EXPORT_FORMATS.items():
        press_keys("Ctrl+E")
        dialog = wait_for_dialog("Export labels")
        dialog.format_box.setCurrentIndex(dialog.format_box.findData(name))
        assert dialog.output_field.path.suffix == export_format.suffix
        output_path = tmp_path / f"{name}{export_format.suffix}"
        dialog.output_field.set_path(output_path)
        dialog.validation_box.setValue(50)
        click_button(dialog, "Export")
        click_button(wait_for_dialog("Exported 8 labels"), "Close")
        assert output_path.is_file() if export_format.suffix else (output_path / "train").is_dir()


def test_import_shows_report_and_overwrites_only_on_request(
    window,
    label_with_truth,
    press_keys,
    choose_file,
    wait_for_dialog,
    click_button,
    tmp_path,
    wait_until,
):
    ((path, class_name),) = label_with_truth(window, 1).items()
    label_file, project = tmp_path / "theirs.csv", window.workspace.session.project
    label_file.write_text(f"path,label\n{path},other\nnowhere.png,other\n")
    press_keys("Ctrl+I")
    choose_file("Import labels", label_file)
    dialog = wait_for_dialog("Imported")
    assert "nowhere.png" in dialog.text_label.text()
    assert project.labels == {path: class_name}
    click_button(dialog, "Use the imported ones")
    wait_until(lambda: project.labels == {path: "other"})


@pytest.mark.parametrize("source", ["Subfolders", "A file…"])
def test_reference_labels_replace_checks(
    source,
    window,
    label_with_truth,
    trigger_menu_item,
    wait_for_dialog,
    click_button,
    choose_file,
    tmp_path,
    wait_until,
):
    session, label_file = window.workspace.session, tmp_path / "truth.csv"
    label_with_truth(window, 3)
    trigger_menu_item(window, "Reference labels…")
    click_button(wait_for_dialog("Reference labels"), source)
    if source != "Subfolders":
        lines = (f"{path},{path.split('/')[0]}" for path in session.project.paths)
        label_file.write_text("path,label\n" + "\n".join(lines))
        choose_file("Reference labels", label_file)
    accuracy_button = window.workspace.status_bar.accuracy_button
    wait_until(lambda: "%, by reference labels" in accuracy_button.text())
    assert {entry.kind for entry in session.queue.upcoming_entries} == {"proposal"}
    assert len(session.project.labels) == 3


def test_subdirectory_banner_adds_classes_without_labels(
    image_directory, open_window, click_button, wait_until
):
    window = open_window(image_directory)
    click_button(window, "Take their names")
    project = window.workspace.session.project
    wait_until(lambda: project.classes == ["bars", "dots", "top"])
    assert project.labels == {}
    assert project.services.reference.get_labels() is None


def test_unmerged_file_banner_merges_and_opens_disagreements(
    image_directory, open_window, wait_for_dialog, click_button, wait_until
):
    with Project.open(image_directory) as project:
        project.label({"bars/0.png": "bars", "bars/3.png": "bars"})
    with Project.open(image_directory, project_file=image_directory / "theirs.llr") as project:
        project.label({"bars/0.png": "dots", "dots/4.png": "dots"})
    window = open_window(image_directory)
    workspace = window.workspace
    click_button(window, "Merge its labels")
    dialog = wait_for_dialog("Merged theirs.llr")
    assert "Already labelled differently" in dialog.text_label.text()
    assert len(workspace.session.project.labels) == 3
    click_button(dialog, "Review them")
    wait_until(lambda: workspace.current_page is workspace.pages.get("Review", False))


def test_rescan_during_import_keeps_import_as_last_undo_step(
    window, image_directory, label_with_truth, press_keys, wait_until, monkeypatch
):
    labels = label_with_truth(window, 1)
    commit_started, insert_step = threading.Event(), UndoStack.insert_step

    def insert_step_slowly(*arguments):
        commit_started.set()
        time.sleep(0.5)
        return insert_step(*arguments)

    monkeypatch.setattr(UndoStack, "insert_step", insert_step_slowly)
    window.workspace.import_controller.import_labels(image_directory)
    wait_until(commit_started.is_set)
    press_keys("F5")
    wait_until(lambda: window.workspace)
    press_keys("Ctrl+Z")
    wait_until(lambda: not window.workspace.session.edits.unsaved_count)
    assert window.workspace.session.project.labels == labels
