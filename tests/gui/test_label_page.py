import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QSpinBox

from llr_labeler.gui import keys
from llr_labeler.project import Project


def send_key_event(key, text, modifiers=Qt.NoModifier, native_code=0, auto_repeat=False):
    event = QKeyEvent(
        QEvent.KeyPress, key, modifiers, native_code, native_code, 0, text, auto_repeat
    )
    QApplication.sendEvent(QApplication.focusWidget(), event)


def get_saved_labels(window, wait_until):
    wait_until(lambda: not window.workspace.session.edits.unsaved_count)
    return window.workspace.session.project.labels


def test_class_keys_advance_queue_and_reopening_resumes(
    window, image_directory, label_with_truth, wait_for_image, open_window, press_keys, wait_until
):
    labels = label_with_truth(window, 15)
    assert len(labels) == 15
    assert window.workspace.status_bar.counts_label.text() == "15 / 60 labelled"
    assert window.workspace.status_bar.save_state_label.text() == "Saved"
    wait_until(lambda: "by 3 checks" in window.workspace.status_bar.accuracy_button.text())
    next_path = wait_for_image(window)
    window.close()

    reopened_window = open_window(image_directory)
    assert wait_for_image(reopened_window) == next_path
    assert reopened_window.workspace.session.project.labels == labels
    press_keys("Ctrl+Z")
    assert wait_for_image(reopened_window) == list(labels)[-1]
    assert len(get_saved_labels(reopened_window, wait_until)) == 14


def test_numpad_and_azerty_keys_map_to_digits(window, wait_for_image, wait_until):
    first_path = wait_for_image(window)
    send_key_event(Qt.Key_2, "2", Qt.KeypadModifier)
    second_path = wait_for_image(window)
    send_key_event(Qt.Key_Ampersand, "&", native_code=next(iter(keys._DIGIT_BY_NATIVE_CODE)))
    third_path = wait_for_image(window)
    send_key_event(Qt.Key_3, "3", Qt.ShiftModifier)
    assert get_saved_labels(window, wait_until) == {
        first_path: "dots",
        second_path: "bars",
        third_path: "top",
    }


def test_auto_repeated_class_key_is_ignored(window, wait_for_image, wait_until):
    first_path = wait_for_image(window)
    send_key_event(Qt.Key_1, "1")
    for _ in range(3):
        wait_for_image(window)
        send_key_event(Qt.Key_1, "1", auto_repeat=True)
    assert get_saved_labels(window, wait_until) == {first_path: "bars"}


def test_class_key_is_ignored_until_image_is_painted(window, wait_for_image, wait_until):
    first_path = wait_for_image(window)
    for _ in range(5):
        send_key_event(Qt.Key_1, "1")
    assert get_saved_labels(window, wait_until) == {first_path: "bars"}
    assert "before the image" in window.workspace.status_bar.message_label.text()


def test_class_key_is_ignored_while_undo_is_pending(
    window, label_with_truth, wait_for_image, wait_until
):
    (first_path,) = label_with_truth(window, 1)
    wait_for_image(window)
    window.workspace.session.undo_step()
    send_key_event(Qt.Key_1, "1")
    assert wait_for_image(window) == first_path
    assert get_saved_labels(window, wait_until) == {}


def test_correction_returns_to_first_unannotated_entry(
    window, label_with_truth, wait_for_image, press_keys, wait_until
):
    first_path, second_path = label_with_truth(window, 2)
    third_path = wait_for_image(window)
    press_keys("Left", "Left")
    assert wait_for_image(window) == first_path
    assert window.workspace.label_page.caption_bar.get_text().startswith("Labelled")
    press_keys("Right")
    assert wait_for_image(window) == second_path
    press_keys("Delete")
    assert wait_for_image(window) == third_path
    assert list(get_saved_labels(window, wait_until)) == [first_path]
    assert window.workspace.session.project.junked == [second_path]
    press_keys("Ctrl+Z")
    assert wait_for_image(window) == second_path
    assert list(get_saved_labels(window, wait_until)) == [first_path, second_path]
    press_keys("Ctrl+Shift+Z")
    assert list(get_saved_labels(window, wait_until)) == [first_path]


def test_strip_click_moves_cursor_without_omitting_entries(
    window, label_with_truth, wait_for_image
):
    first_path, strip = wait_for_image(window), window.workspace.label_page.batch_strip
    entry, rect = strip.get_tiles()[3]
    QTest.mouseClick(strip, Qt.LeftButton, pos=rect.center().toPoint())
    assert list(label_with_truth(window, 2)) == [
        window.workspace.session.get_display_path(entry.row),
        first_path,
    ]


def test_requested_checks_are_inserted_at_cursor(
    window, label_with_truth, trigger_menu_item, wait_for_dialog, click_button, wait_until
):
    label_with_truth(window, 3)
    trigger_menu_item(window, "Ask for more checks…")
    dialog = wait_for_dialog("More checks")
    dialog.findChild(QSpinBox).setValue(6)
    click_button(dialog, "Start")
    wait_until(
        lambda: window.workspace.label_page.position_label.text().startswith("Random check, 1 of")
    )
    label_with_truth(window, 6)
    wait_until(lambda: "by 6 checks" in window.workspace.status_bar.accuracy_button.text())


def test_audit_shows_progress_and_emits_audit_answered(
    window, label_with_truth, wait_for_image, qtbot
):
    label_with_truth(window, 12)
    session = window.workspace.session
    audit = session.project.start_audit(0.7)
    session.run_audit(audit)
    check_count = len(audit.rows)
    label_with_truth(window, check_count - 1)
    wait_for_image(window)
    assert (
        window.workspace.label_page.position_label.text()
        == f"Audit check {check_count} of {check_count}"
    )
    with qtbot.waitSignal(session.audit_answered):
        assert list(label_with_truth(window, 1)) == audit.paths[-1:]


def test_zoom_pan_and_contrast_change_rendered_pixels(
    tmp_path, open_window, wait_for_image, press_keys, wait_until
):
    (tmp_path / "dim").mkdir()
    Image.linear_gradient("L").point(lambda value: 100 + value // 16).save(
        tmp_path / "dim" / "a.png"
    )
    window = open_window(tmp_path / "dim", features="pixels")
    wait_for_image(window)
    viewer = window.workspace.label_page.viewer

    def read_top_pixel():
        return viewer.grab().toImage().pixelColor(viewer.width() // 2, 24).red()

    assert read_top_pixel() == 100
    press_keys("Ctrl++", "Ctrl++")
    zoomed_value = read_top_pixel()
    assert zoomed_value > 102
    QTest.mousePress(viewer, Qt.LeftButton, pos=QPoint(300, 50))
    QTest.mouseMove(viewer, QPoint(300, 250))
    QTest.mouseRelease(viewer, Qt.LeftButton, pos=QPoint(300, 250))
    assert read_top_pixel() < zoomed_value
    press_keys("Ctrl+0", "Up")
    wait_until(lambda: read_top_pixel() == 0)
    press_keys("Down")
    wait_until(lambda: read_top_pixel() == 100)


@pytest.mark.parametrize("image_count", [1, 5])
def test_exhausted_queue_offers_skipped_images(
    image_count,
    create_image_directory,
    open_window,
    wait_for_image,
    press_keys,
    click_button,
    wait_until,
):
    window = open_window(create_image_directory(image_count))
    skipped_path, empty_state = wait_for_image(window), window.workspace.label_page.empty_state
    press_keys("Space")
    for _ in range(image_count - 1):
        wait_for_image(window)
        press_keys("x", "Return")
    wait_until(
        lambda: (
            empty_state.isVisible()
            and empty_state.title_label.text() == "Only skipped images are left"
        )
    )
    click_button(window, "1 skipped" if image_count == 1 else "Revisit skipped images")
    assert wait_for_image(window) == skipped_path
    press_keys("x", "Return")
    wait_until(
        lambda: empty_state.isVisible() and empty_state.title_label.text() == "Every image is done"
    )
    assert list(get_saved_labels(window, wait_until).values()) == ["x"] * image_count

    window.workspace.session.submit_edit(lambda: window.workspace.session.project.delete_class("x"))
    assert wait_for_image(window)


def test_identical_images_are_all_proposed(
    tmp_path, open_window, wait_for_image, press_keys, wait_until
):
    (tmp_path / "same").mkdir()
    for index in range(14):
        Image.new("L", (8, 8), 50).save(tmp_path / "same" / f"{index}.png")
    with Project.open(tmp_path / "same") as project:
        project.add_classes(["only"])
    window = open_window(tmp_path / "same")
    for _ in range(14):
        wait_for_image(window)
        press_keys("1")
    wait_until(
        lambda: window.workspace.label_page.empty_state.title_label.text() == "Every image is done"
    )
    assert len(get_saved_labels(window, wait_until)) == 14


def test_empty_directory_shows_message_and_can_be_rescanned(
    create_image_directory, open_window, click_button, wait_for_image, wait_until
):
    image_directory = create_image_directory(0)
    window = open_window(image_directory, features="pixels")
    assert window.workspace.label_page.empty_state.title_label.text() == "No images here"
    (image_directory / "broken.png").write_bytes(b"not an image")
    click_button(window, "Rescan")
    wait_until(
        lambda: (
            window.workspace
            and "None of" in window.workspace.label_page.empty_state.title_label.text()
        )
    )
    Image.new("L", (8, 8)).save(image_directory / "new.png")
    click_button(window, "Rescan")
    assert wait_for_image(window) == "new.png"


def test_contrast_uses_value_range_of_dark_16_bit_image(
    tmp_path, open_window, wait_for_image, press_keys, wait_until
):
    (tmp_path / "deep").mkdir()
    ramp = np.linspace(0, 1, 200)[:, None].repeat(200, axis=1)
    for name, peak in (("bright", 65_000), ("dim", 100)):
        Image.fromarray((ramp * peak).astype(np.uint16)).save(tmp_path / "deep" / f"{name}.png")
    window = open_window(tmp_path / "deep", features="pixels")
    if wait_for_image(window) != "dim.png":
        press_keys("Space")
    assert wait_for_image(window) == "dim.png"
    viewer = window.workspace.label_page.viewer

    def read_center_pixel():
        return viewer.grab().toImage().pixelColor(viewer.rect().center()).red()

    assert read_center_pixel() < 3
    press_keys("Up")
    wait_until(lambda: 110 < read_center_pixel() < 145)
