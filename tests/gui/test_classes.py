import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit

from llr_labeler.domain.classes import LabelClass
from llr_labeler.gui.class_list import NEW_CLASS_ID, search_classes

CLASS_NAMES = ("carpet", "cart", "elephant", "Dog", "dogfish")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("carp", "carpet"),
        ("car", None),
        ("cart ", "cart"),
        ("dog", "Dog"),
        ("ant", NEW_CLASS_ID),
        ("zebra", NEW_CLASS_ID),
        ("", None),
    ],
)
def test_search_default_entry(text, expected):
    classes = [LabelClass(class_id, name, 0) for class_id, name in enumerate(CLASS_NAMES)]
    entries, index = search_classes(classes, text)
    names = [NEW_CLASS_ID if entry.id == NEW_CLASS_ID else entry.name for entry in entries]
    assert (None if index is None else names[index]) == expected


def test_search_selects_or_creates_among_100_classes(
    window,
    trigger_menu_item,
    wait_for_dialog,
    click_button,
    press_keys,
    wait_for_image,
    wait_until_idle,
):
    session = window.workspace.session
    press_keys("Ctrl+N")
    dialog = wait_for_dialog("Add classes")
    names = [f"kind {index:02}" for index in range(97)] + ["kiwi", "<b>x"]
    dialog.findChild(QPlainTextEdit).setPlainText("\n".join(names) + "\n\n")
    click_button(dialog, "Add")
    wait_until_idle(session)
    assert session.project.classes[3:] == names

    expected = {wait_for_image(window): "kiwi"}
    press_keys(*"ki", "Return", "w", "Return")
    expected[wait_for_image(window)] = "kind 42"
    press_keys(*"kind 42", "Return")
    expected[wait_for_image(window)] = "kind 51"
    press_keys(*"kind 5", "Down", "Down", "Return")
    expected[wait_for_image(window)] = "kin"
    press_keys(*"kin", "Shift+Return")
    expected[wait_for_image(window)] = "bars"
    press_keys(*"oops", "Escape", "1")
    wait_until_idle(session)
    assert session.project.labels == expected
    assert session.project.skipped == []


def test_letter_key_labels_and_shifted_letter_starts_search(
    window,
    trigger_menu_item,
    wait_for_dialog,
    click_button,
    press_keys,
    wait_for_image,
    wait_until_idle,
):
    session = window.workspace.session
    trigger_menu_item(window, "Change key…")
    dialog = wait_for_dialog("Change a class")
    QTest.keyClicks(dialog.findChild(QLineEdit), "t")
    click_button(dialog, "Change")
    wait_until_idle(session)
    first_path = wait_for_image(window)
    press_keys("t")
    second_path = wait_for_image(window)
    press_keys("T", "Return")
    wait_until_idle(session)
    assert session.project.labels == {first_path: "bars", second_path: "top"}


def test_clicking_class_labels_current_image(window, wait_for_image, wait_until_idle):
    first_path, view = wait_for_image(window), window.workspace.class_panel.list_view
    QTest.mouseClick(
        view.viewport(), Qt.LeftButton, pos=view.visualRect(view.model().index(1)).center()
    )
    wait_until_idle(window.workspace.session)
    assert window.workspace.session.project.labels == {first_path: "dots"}


def test_undo_reverts_rename_merge_and_delete(
    window,
    label_with_truth,
    trigger_menu_item,
    wait_for_dialog,
    click_button,
    press_keys,
    wait_until_idle,
):
    session, labels = window.workspace.session, label_with_truth(window, 6)
    trigger_menu_item(window, "Rename…")
    dialog = wait_for_dialog("Rename")
    dialog.findChild(QLineEdit).setText("dots")
    click_button(dialog, "Rename")
    assert "already" in dialog.error_label.text()
    dialog.findChild(QLineEdit).setText("stripes")
    click_button(dialog, "Rename")
    wait_until_idle(session)
    assert [label_class.name for label_class in window.workspace.class_panel.model.classes] == [
        "stripes",
        "dots",
        "top",
    ]
    for title in ("Merge", "Delete"):
        trigger_menu_item(window, f"{title}…")
        click_button(wait_for_dialog(title), title)
        wait_until_idle(session)
    assert session.project.labels == {path: name for path, name in labels.items() if name == "top"}
    press_keys("Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    wait_until_idle(session)
    assert session.project.labels == labels
