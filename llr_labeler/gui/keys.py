"""Translation of key events into class keys, independent of the keyboard layout."""

import sys

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QWidget

_Modifier = Qt.KeyboardModifier
_SHORTCUT_MODIFIERS = _Modifier.ControlModifier | _Modifier.AltModifier | _Modifier.MetaModifier
_TEXT_INPUT_CLASSES = ("QLineEdit", "QAbstractSpinBox", "QPlainTextEdit", "QComboBox")
# Native codes of the physical digit row, whose keys type & é " and so on with an AZERTY layout.
_DIGIT_BY_NATIVE_CODE = dict(
    zip(
        {"darwin": (18, 19, 20, 21, 23, 22, 26, 28, 25, 29), "win32": range(2, 12)}.get(
            sys.platform, range(10, 20)
        ),
        "1234567890",
        strict=True,
    )
)


def get_class_key(event: QKeyEvent) -> str:
    """Return the digit or lower-case letter that `event` represents, or an empty string."""
    text = event.text()
    if event.modifiers() & _SHORTCUT_MODIFIERS:
        return ""
    if text.isascii() and text.isdigit():
        return text
    if event.modifiers() & _Modifier.ShiftModifier:
        return ""
    native_code = event.nativeVirtualKey() if sys.platform == "darwin" else event.nativeScanCode()
    return _DIGIT_BY_NATIVE_CODE.get(native_code) or (text.lower() if text.isalnum() else "")


class ClassKeyFilter(QObject):
    """Intercepts letters and digits in `root_widget`, unless a text input has the focus."""

    key_pressed = Signal(str, str)  # the class key (empty if there is none), and the typed text

    def __init__(self, root_widget: QWidget) -> None:
        super().__init__(root_widget)
        root_widget.installEventFilter(self)
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._on_focus_changed)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent) or event.type() != QEvent.Type.KeyPress:
            return False
        key, text = get_class_key(event), event.text()
        if _is_text_input(QApplication.focusWidget()) or event.modifiers() & _SHORTCUT_MODIFIERS:
            return False
        if not key and not text.isalpha():
            return False
        if not event.isAutoRepeat():
            self.key_pressed.emit(key, text)
        return True

    def _on_focus_changed(self, old_widget: QWidget | None, new_widget: QWidget | None) -> None:
        root_widget = self.parent()
        if not isinstance(root_widget, QWidget):  # it is being destroyed
            return
        if old_widget is not None and old_widget is not root_widget:
            old_widget.removeEventFilter(self)
        if new_widget is not None and root_widget.isAncestorOf(new_widget):
            new_widget.installEventFilter(self)


def _is_text_input(widget: QWidget | None) -> bool:
    if widget is None or (widget.inherits("QComboBox") and not widget.property("editable")):
        return False
    return any(map(widget.inherits, _TEXT_INPUT_CLASSES))
