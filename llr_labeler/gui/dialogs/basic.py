"""Message dialogs and form dialogs."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QApplication,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QPlainTextEdit,
    QWidget,
)

from llr_labeler.gui.widgets import ButtonSpec, create_button, create_column, create_label

_MIN_WIDTH = 480
_MAX_LINE_HEIGHT = 34  # of a single-line field, in pixels


class Dialog(QDialog):
    """A heading, `text`, a body layout and a button box. It is deleted when it closes."""

    def __init__(self, parent: QWidget | None, title: str, text: str = "") -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(title)
        self.setMinimumWidth(_MIN_WIDTH)
        self.text_label = create_label(text, wrap=True)
        self.text_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        heading = create_label(title, "heading", wrap=True)
        self.body = create_column(heading, self.text_label, spacing=10)
        self.button_box = QDialogButtonBox()
        self.setLayout(create_column(self.body, self.button_box, spacing=18, margins=(22, 18)))
        self.text_label.setVisible(bool(text))

    def add_button(
        self, text: str, callback: Callable[[], object], *, rejects: bool = False
    ) -> None:
        """The first button is the default, which Enter presses. `rejects` sets the reject role."""
        roles = QDialogButtonBox.ButtonRole
        button = create_button(text, callback)
        self.button_box.addButton(button, roles.RejectRole if rejects else roles.AcceptRole)
        button.setDefault(len(self.button_box.buttons()) == 1)

    def open(self) -> None:
        layout = self.layout()
        assert layout
        width = max(self.minimumWidth(), layout.minimumSize().width())
        self.resize(width, max(layout.totalHeightForWidth(width), layout.minimumSize().height()))
        super().open()


def show_dialog(
    parent: QWidget | None,
    title: str,
    text: str,
    *buttons: ButtonSpec,
    details: str = "",
    reject_text: str = "Close",
) -> Dialog:
    """Each of `buttons` closes the dialog, then calls its callback.

    The `reject_text` button and Escape emit `rejected`.
    """
    dialog = Dialog(parent, title, text)
    if details:
        details_view = QPlainTextEdit(details.encode("utf-8", "replace").decode(), readOnly=True)
        details_view.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        details_view.setMinimumSize(600, 220)
        details_view.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        dialog.body.addWidget(details_view, 1)

    def on_clicked(callback: Callable[[], object]) -> None:
        dialog.accept()
        callback()

    for button_text, callback in buttons:
        dialog.add_button(button_text, partial(on_clicked, callback))
    dialog.add_button(reject_text, dialog.reject, rejects=True)
    dialog.open()
    return dialog


def show_unique_dialog(
    parent: QWidget | None, title: str, text: str, *buttons: ButtonSpec, details: str = ""
) -> None:
    """`show_dialog`, unless one with this `text` is open: an error may recur on every repaint."""
    if not any(
        isinstance(window, Dialog) and window.isVisible() and window.text_label.text() == text
        for window in QApplication.topLevelWidgets()
    ):
        show_dialog(parent, title, text, *buttons, details=details)


class FormDialog(Dialog):
    """`on_submit` returns a validation message, which keeps the dialog open, or None."""

    def __init__(
        self,
        parent: QWidget,
        title: str,
        submit_text: str,
        on_submit: Callable[[], str | None],
        text: str = "",
    ) -> None:
        super().__init__(parent, title, text)
        self.form_layout = create_form_layout()
        self.error_label = create_label(role="warning", wrap=True)
        self.error_label.hide()
        self.body.addLayout(self.form_layout)
        self.body.addWidget(self.error_label)
        self.body.addStretch()
        self.add_button(submit_text, lambda: self._on_submitted(on_submit()))
        self.add_button("Cancel", self.reject, rejects=True)

    def add_field(self, name: str, field: QWidget) -> None:
        """The first field gets the focus."""
        _add_form_row(self.form_layout, name, field)
        if self.form_layout.rowCount() == 1:
            field.setFocus()

    def _on_submitted(self, validation_message: str | None) -> None:
        if validation_message:
            self.error_label.setText(validation_message)
            self.error_label.show()
        else:
            self.accept()


def create_form_layout(*rows: tuple[str, QWidget]) -> QFormLayout:
    layout = QFormLayout(verticalSpacing=10, horizontalSpacing=14)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for name, field in rows:
        _add_form_row(layout, name, field)
    return layout


def _add_form_row(layout: QFormLayout, name: str, field: QWidget) -> None:
    layout.addRow(name, field)
    if label := layout.labelForField(field):  # by default it is above the field's baseline
        field.ensurePolished()
        label.setMinimumHeight(min(field.sizeHint().height(), _MAX_LINE_HEIGHT))


def create_combo_box(titles: dict[str, str], selected_value: str | None = None) -> QComboBox:
    """A combo box whose `currentData` is a key of `titles`."""
    combo_box = QComboBox(minimumContentsLength=24, maxVisibleItems=16)
    combo_box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    for value, title in titles.items():
        combo_box.addItem(title, value)
    combo_box.setCurrentIndex(max(combo_box.findData(selected_value), 0))
    return combo_box
