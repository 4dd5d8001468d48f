"""The dialogs that add, rename, merge and delete classes, and change their keys."""

import re

from PySide6.QtWidgets import QComboBox, QLineEdit, QPlainTextEdit, QWidget

from llr_labeler.domain.classes import MAX_NAME_LENGTH
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.dialogs.basic import FormDialog, create_combo_box
from llr_labeler.gui.widgets import create_label, format_count


def show_add_dialog(parent: QWidget, session: ProjectSession) -> None:
    names_edit = QPlainTextEdit(placeholderText="cat\ndog\nbird", tabChangesFocus=True)

    def on_submit() -> str | None:
        names = [name for name in re.split(r"[\n\t]", names_edit.toPlainText()) if name.strip()]
        if not names:
            return "Type at least one name."
        session.submit_edit(lambda: session.services.classes.add_classes(names))
        return None

    text = "Type or paste their names, one a line."
    dialog = FormDialog(parent, "Add classes", "Add", on_submit, text)
    dialog.form_layout.addRow(names_edit)
    names_edit.setFocus()
    dialog.open()


def show_rename_dialog(
    parent: QWidget, session: ProjectSession, class_name: str | None = None
) -> None:
    class_box = _create_class_box(session, class_name)
    name_edit = QLineEdit(maxLength=MAX_NAME_LENGTH)

    def on_submit() -> str | None:
        old_name, new_name = class_box.currentData(), name_edit.text().strip()
        if not new_name:
            return "Type a name."
        if new_name != old_name and class_box.findData(new_name) >= 0:
            return "A class has that name already. Merge the two instead."
        session.submit_edit(lambda: session.services.classes.rename_class(old_name, new_name))
        return None

    def on_class_selected() -> None:
        name_edit.setText(class_box.currentData())
        name_edit.selectAll()

    class_box.currentIndexChanged.connect(on_class_selected)
    on_class_selected()
    dialog = FormDialog(parent, "Rename a class", "Rename", on_submit)
    _open_class_dialog(dialog, class_box, "New name", name_edit)


def show_merge_dialog(
    parent: QWidget, session: ProjectSession, class_name: str | None = None
) -> None:
    class_box, target_box = _create_class_box(session, class_name), _create_class_box(session, None)
    target_box.setCurrentIndex(int(class_box.currentIndex() == 0))

    def on_submit() -> str | None:
        source_name, target_name = class_box.currentData(), target_box.currentData()
        if source_name == target_name:
            return "Choose two different classes."
        session.submit_edit(
            lambda: session.services.classes.merge_classes(source_name, target_name)
        )
        return None

    text = "The first class goes, and its images join the second."
    dialog = FormDialog(parent, "Merge two classes", "Merge", on_submit, text)
    _open_class_dialog(dialog, class_box, "Into", target_box)


def show_delete_dialog(
    parent: QWidget, session: ProjectSession, class_name: str | None = None
) -> None:
    class_box = _create_class_box(session, class_name)
    warning_label = create_label(role="muted", wrap=True)
    snapshot = session.snapshot
    image_counts = [snapshot.class_counts[class_id] for class_id in snapshot.classes]

    def on_submit() -> None:
        selected_name = class_box.currentData()
        session.submit_edit(lambda: session.services.classes.delete_class(selected_name))

    def on_class_selected() -> None:
        images = format_count(image_counts[class_box.currentIndex()], "image")
        warning_label.setText(f"{images} will be left without a label. Undo brings the class back.")

    class_box.currentIndexChanged.connect(on_class_selected)
    on_class_selected()
    dialog = FormDialog(parent, "Delete a class", "Delete", on_submit)
    _open_class_dialog(dialog, class_box, "", warning_label)


def show_key_dialog(
    parent: QWidget, session: ProjectSession, class_name: str | None = None
) -> None:
    class_box = _create_class_box(session, class_name)
    key_edit = QLineEdit(maxLength=1, placeholderText="none")
    keys = [label_class.key for label_class in session.snapshot.classes.values()]

    def on_submit() -> str | None:
        selected_name, key = class_box.currentData(), key_edit.text().strip()
        if key and not key.isalnum():
            return "A key is one digit or letter."
        session.submit_edit(lambda: session.services.classes.set_class_key(selected_name, key))
        return None

    def on_class_selected() -> None:
        key_edit.setText(keys[class_box.currentIndex()])
        key_edit.selectAll()

    class_box.currentIndexChanged.connect(on_class_selected)
    key_edit.textEdited.connect(lambda: key_edit.selectAll())
    on_class_selected()
    text = "Type a digit or a letter. If another class has it, the two swap keys."
    dialog = FormDialog(parent, "Change a class's key", "Change", on_submit, text)
    _open_class_dialog(dialog, class_box, "Key", key_edit)


def _create_class_box(session: ProjectSession, selected_name: str | None) -> QComboBox:
    names = [label_class.name for label_class in session.snapshot.classes.values()]
    return create_combo_box({name: name for name in names}, selected_name)


def _open_class_dialog(
    dialog: FormDialog, class_box: QComboBox, field_name: str, field: QWidget
) -> None:
    dialog.add_field("Class", class_box)
    dialog.add_field(field_name, field)
    if field_name:
        field.setFocus()
    dialog.open()
