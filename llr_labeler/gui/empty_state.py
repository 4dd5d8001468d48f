"""The placeholder for a page without content: an explanation, and buttons for the next step."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QProgressBar, QWidget

from llr_labeler.gui import theme
from llr_labeler.gui.widgets import (
    ButtonSpec,
    ScopedCallback,
    create_button,
    create_column,
    create_label,
    create_row,
    set_progress,
)

_TEXT_WIDTH = 460
_BUTTON_ROLES = ("primary", "", "")


class EmptyState(QWidget):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.title_label = create_label(role="heading")
        self.text_label = create_label(role="muted", wrap=True)
        self.text_label.setFixedWidth(_TEXT_WIDTH)
        self._icon_label = create_label()
        self._progress_bar = QProgressBar()
        self._progress_bar.setFixedWidth(240)
        self._callbacks = [ScopedCallback(self) for _ in _BUTTON_ROLES]
        self.buttons = [
            create_button("", callback.trigger, role)
            for callback, role in zip(self._callbacks, _BUTTON_ROLES, strict=True)
        ]
        for label in (self._icon_label, self.title_label, self.text_label):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        centered_rows = (
            create_row(None, *widgets, None)
            for widgets in ([self.text_label], [self._progress_bar], self.buttons)
        )
        self.setLayout(
            create_column(
                None, self._icon_label, self.title_label, *centered_rows, None, spacing=12
            )
        )
        self.show_message("")

    def show_message(
        self, title: str, text: str = "", *buttons: ButtonSpec, icon: str = ""
    ) -> None:
        """Shows up to three `buttons`, of which the first is the primary one."""
        self.title_label.setText(title)
        self.text_label.setText(text)
        self.text_label.setVisible(bool(text))
        self.text_label.setFixedHeight(max(self.text_label.heightForWidth(_TEXT_WIDTH), 0))
        self._icon_label.setVisible(bool(icon))
        if icon:
            self._icon_label.setPixmap(theme.create_icon(icon, theme.get_colors().muted).pixmap(48))
        for index, button in enumerate(self.buttons):
            button_text, callback = buttons[index] if index < len(buttons) else ("", lambda: None)
            button.setVisible(index < len(buttons))
            button.setText(button_text)
            self._callbacks[index].set_callback(callback)
        self._progress_bar.hide()

    def show_progress(self, completed: int = 0, total: int = 0) -> None:
        """Show a progress bar until the next `show_message`; indeterminate if `total` is 0."""
        set_progress(self._progress_bar, completed, total)
        self._progress_bar.show()
