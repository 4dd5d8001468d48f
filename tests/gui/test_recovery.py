import shutil
import threading

import pytest
from PySide6.QtCore import QTimer

from llr_labeler.errors import SaveError
from llr_labeler.gui.controllers import storage_monitor
from llr_labeler.gui.error_handler import get_log_file, install_error_handler
from llr_labeler.project import Project
from llr_labeler.storage.backups import list_backups
from llr_labeler.storage.database import Database

FIRST_LABELS = {"bars/0.png": "bars"}
ALL_LABELS = FIRST_LABELS | {"dots/1.png": "dots"}
posix_only = pytest.mark.skipif("sys.platform == 'win32'", reason="Windows locks open files")


@pytest.fixture(autouse=True)
def shorten_poll_interval(monkeypatch):
    monkeypatch.setattr(storage_monitor, "POLL_INTERVAL_MS", 30)


@pytest.fixture
def disk_full(image_directory, monkeypatch):
    """While this event is set, writes to the project file in `image_directory` fail."""
    event, begin_transaction = threading.Event(), Database.transaction

    def begin_unless_full(database, is_write=True, **options):
        if is_write and event.is_set() and database.file.parent == image_directory:
            raise SaveError("The disk is full.")
        return begin_transaction(database, is_write, **options)

    monkeypatch.setattr(Database, "transaction", begin_unless_full)
    return event


@pytest.fixture
def unreachable_file(image_directory, tmp_path):
    """A `save_as` file with ALL_LABELS, on a drive that is now the directory "unplugged"."""
    file = tmp_path / "drive" / "work.llr"
    file.parent.mkdir()
    with Project.open(image_directory) as project:
        project.label(FIRST_LABELS)
        project.save_as(file)
        project.label(ALL_LABELS)
    file.parent.rename(tmp_path / "unplugged")
    return file


def load_labels(image_directory):
    with Project.open(image_directory) as project:
        return project.labels


def test_failed_edits_are_queued_and_retried_in_order(
    window, disk_full, label_with_truth, click_button, wait_until_idle, wait_until
):
    workspace, status_bar = window.workspace, window.workspace.status_bar
    banners = workspace.banners.banners_by_name
    disk_full.set()
    labels = label_with_truth(window, 3)
    assert status_bar.save_state_label.text() == "NOT SAVED"
    assert status_bar.counts_label.text() == "0 / 60 labelled"
    assert banners["unsaved"].text_label.text() == "3 changes not saved. The disk is full."
    workspace.storage_monitor._poll_timer.stop()  # disables the automatic retry
    wait_until(lambda: not workspace.session.jobs.get_job("poll"))
    disk_full.clear()
    click_button(window, "Try again")
    wait_until_idle(workspace.session)
    assert list(workspace.session.project.labels.items()) == list(labels.items())
    assert "unsaved" not in banners
    assert status_bar.save_state_label.text() == "Saved"


def test_close_with_blocked_edits_offers_save_as(
    window,
    image_directory,
    tmp_path,
    disk_full,
    label_with_truth,
    wait_for_dialog,
    click_button,
    choose_file,
    wait_until_idle,
):
    labels = label_with_truth(window, 2)
    disk_full.set()
    labels |= label_with_truth(window, 2)
    window.close()
    assert window.isVisible()
    click_button(wait_for_dialog("Some changes would be lost"), "Save elsewhere…")
    choose_file("Save the project as", tmp_path / "rescued")
    wait_until_idle(window.workspace.session)
    assert window.workspace.session.project.file == tmp_path / "rescued.llr"
    window.close()
    assert not window.isVisible()
    assert load_labels(image_directory) == labels


def test_blocked_edits_are_discarded_only_on_request(
    window, disk_full, label_with_truth, wait_for_dialog
):
    disk_full.set()
    label_with_truth(window, 1)
    window.close()
    wait_for_dialog("Some changes would be lost").reject()
    assert window.workspace.session.edits.unsaved_count == 1
    window.close()
    buttons = wait_for_dialog("Some changes would be lost").button_box.buttons()
    next(button for button in buttons if button.text() == "Discard them").click()
    assert not window.isVisible()


def test_close_waits_for_queued_edits(
    window, image_directory, wait_for_image, press_keys, wait_until
):
    release_event, labels = threading.Event(), {}
    window.workspace.session.submit_edit(release_event.wait)
    for _ in range(3):
        labels[wait_for_image(window)] = "bars"
        press_keys("1")
    assert window.workspace.status_bar.save_state_label.text() == "Saving…"
    window.close()
    assert window.isVisible()
    release_event.set()
    wait_until(lambda: not window.isVisible())
    assert load_labels(image_directory) == labels


def test_labels_from_another_connection_are_displayed(
    window, image_directory, wait_for_image, wait_until
):
    first_path = wait_for_image(window)
    with Project.open(image_directory) as other_project:
        other_project.label({first_path: "theirs"})
    wait_until(lambda: window.workspace.status_bar.counts_label.text() == "1 / 60 labelled")
    assert wait_for_image(window) != first_path


@posix_only
def test_edits_are_saved_after_directory_reconnects(
    window, image_directory, label_with_truth, wait_for_image, press_keys, wait_until
):
    labels, banners = label_with_truth(window, 2), window.workspace.banners.banners_by_name
    labels[wait_for_image(window)] = "top"
    moved_directory = image_directory.rename(image_directory.with_name("moved"))
    wait_until(lambda: "unreachable" in banners)
    press_keys("3")
    wait_until(lambda: "unsaved" in banners)
    moved_directory.rename(image_directory)
    wait_until(lambda: not banners.keys() & {"unsaved", "unreachable"})
    assert load_labels(image_directory) == labels


@posix_only
def test_overwritten_project_file_shows_notice_and_keeps_labels(
    image_directory, tmp_path, open_window, label_with_truth, wait_until
):
    project_file, other_copy = image_directory / "labels.llr", tmp_path / "other.llr"
    with Project.open(image_directory) as project:
        project.add_classes(["bars", "dots", "top"])
    shutil.copy(project_file, other_copy)
    with Project.open(image_directory, project_file=other_copy) as project:
        project.label(FIRST_LABELS)
    window = open_window(image_directory)
    labels, banners = label_with_truth(window, 3), window.workspace.banners.banners_by_name
    other_copy.replace(project_file)
    wait_until(lambda: "overwritten" in banners)
    assert banners["overwritten"].isVisible()
    assert "labels.llr" in banners["overwritten"].text_label.text()
    labels |= label_with_truth(window, 1)
    window.close()
    assert load_labels(image_directory) == FIRST_LABELS | labels


def test_corrupt_project_file_is_restored_from_backup(
    image_directory, open_window, wait_for_dialog, click_button, wait_until
):
    with Project.open(image_directory) as project:
        project.label(FIRST_LABELS)
    (image_directory / "labels.llr").write_bytes(b"damaged" * 1000)
    window = open_window(image_directory)
    assert window.workspace is None
    click_button(wait_for_dialog("The project file is damaged"), "Restore the backup")
    wait_until(lambda: window.workspace)
    assert "The backup was restored" in window.workspace.status_bar.message_label.text()
    assert window.workspace.session.project.labels == FIRST_LABELS


@pytest.mark.parametrize(
    ("button_text", "expected_labels"),
    [("Restore the backup", ALL_LABELS), ("Go on without it", {})],
)
def test_deleted_project_file_shows_restore_banner(
    button_text, expected_labels, image_directory, open_window, click_button, wait_for_image
):
    with Project.open(image_directory) as project:
        project.label(ALL_LABELS)
    (image_directory / "labels.llr").unlink()
    window = open_window(image_directory)
    wait_for_image(window)
    assert window.workspace.session.project.labels == {}
    click_button(window, button_text)
    wait_for_image(window)
    assert window.workspace.session.project.labels == expected_labels
    assert "deleted file" not in window.workspace.banners.banners_by_name


def test_unreachable_project_file_opens_on_retry(
    unreachable_file, image_directory, open_window, wait_for_dialog, click_button, wait_for_image
):
    window = open_window(image_directory)
    dialog = wait_for_dialog("The project file cannot be reached")
    assert str(unreachable_file) in dialog.text_label.text()
    click_button(dialog, "Try again")
    dialog = wait_for_dialog("The project file cannot be reached")
    unreachable_file.parent.with_name("unplugged").rename(unreachable_file.parent)
    click_button(dialog, "Try again")
    wait_for_image(window)
    project = window.workspace.session.project
    assert (project.file, project.labels) == (unreachable_file, ALL_LABELS)


@pytest.mark.parametrize(
    ("button_text", "expected_labels"),
    [("Restore the backup", ALL_LABELS), ("Use the earlier file", FIRST_LABELS)],
)
def test_unreachable_project_file_is_replaced_on_request(
    button_text,
    expected_labels,
    unreachable_file,
    image_directory,
    open_window,
    wait_for_dialog,
    click_button,
    wait_for_image,
):
    window = open_window(image_directory)
    click_button(wait_for_dialog("The project file cannot be reached"), button_text)
    wait_for_image(window)
    window.close()
    assert load_labels(image_directory) == expected_labels


def test_unreachable_project_file_without_backup_offers_other_actions(
    unreachable_file, image_directory, open_window, wait_for_dialog, click_button
):
    for backup_file in list_backups(unreachable_file):
        backup_file.unlink()
    open_window(image_directory)
    click_button(wait_for_dialog("The project file cannot be reached"), "Restore the backup")
    dialog = wait_for_dialog("The project file cannot be reached")
    assert "It has no backup." in dialog.text_label.text()
    button_texts = {button.text() for button in dialog.button_box.buttons()}
    assert button_texts == {"Try again", "Use the earlier file", "Cancel"}


def test_unexpected_error_is_logged_and_shown_once(
    window, label_with_truth, wait_for_dialog, click_button, wait_until
):
    with install_error_handler():
        for _ in range(3):
            QTimer.singleShot(0, lambda: 1 / 0)
        wait_until(get_log_file().exists)
        wait_until(lambda: get_log_file().read_text().count("ZeroDivisionError") == 3)
        click_button(wait_for_dialog("Something unexpected"), "Close")
    assert len(label_with_truth(window, 1)) == len(window.workspace.session.project.labels) == 1


def test_nonexistent_directory_shows_error_dialog(image_directory, open_window, wait_for_dialog):
    shutil.rmtree(image_directory)
    window = open_window(image_directory)
    assert "does not exist" in wait_for_dialog("The folder could not be opened").text_label.text()
    assert window.start_page.isVisible()
