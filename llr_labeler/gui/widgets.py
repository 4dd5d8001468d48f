"""Widget and layout factories that the pages share. `theme` lists the values of `role`."""

from collections.abc import Callable
from html import escape

from PySide6.QtCore import QMetaObject, QObject, QSize, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QProgressBar,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from llr_labeler.gui import theme
from llr_labeler.gui.actions import Action, format_shortcut

LayoutItem = QWidget | QLayout | None  # None is a stretch
ButtonSpec = tuple[str, Callable[[], object]]  # (text, callback)
_PROGRESS_STEPS = 1000  # a QProgressBar's range is 32-bit, so totals are scaled to this


def create_label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    """A plain-text label, so that a class name or a file name is never parsed as markup."""
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setText(text)
    label.setProperty("role", role)
    label.setWordWrap(wrap)
    return label


def create_button(
    text: str, callback: Callable[[], object], role: str = "", icon: str = ""
) -> QPushButton:
    """A button that takes no focus when clicked, so that the class keys keep working."""
    button = QPushButton(text.replace("&", "&&"))
    button.setProperty("role", role)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.setAutoDefault(False)
    if icon:
        theme.set_button_icon(button, icon)
    button.clicked.connect(lambda: callback())
    return button


def create_action_button(action: Action, text: str, role: str = "", icon: str = "") -> QPushButton:
    """A button whose tooltip shows the title and the first key of `action`."""
    button = create_button(text, action.trigger, role, icon)
    shortcut = f" ({format_shortcut(action.keys[0])})" if action.keys else ""
    button.setToolTip(action.title.rstrip("…") + shortcut)
    button.setAccessibleName(action.title)
    return button


def create_frame(role: str, layout: QLayout | None = None) -> QFrame:
    frame = QFrame()
    frame.setProperty("role", role)
    if layout is not None:
        frame.setLayout(layout)
    return frame


def set_progress(progress_bar: QProgressBar, completed: int, total: int) -> None:
    """With a `total` of 0 the bar is indeterminate."""
    progress_bar.setRange(0, _PROGRESS_STEPS if total else 0)
    progress_bar.setValue(_PROGRESS_STEPS * completed // total if total else 0)


def format_tooltip(text: str) -> str:
    """Escape `text`, because Qt detects markup in tooltips heuristically."""
    return f"<p style='white-space: pre-wrap'>{escape(text)}</p>"


def format_count(count: int, noun: str) -> str:
    """For example "1 class" or "1,200 images"."""
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def create_row(
    *items: LayoutItem, spacing: int = 8, margins: tuple[int, int] = (0, 0)
) -> QBoxLayout:
    """`margins` is (horizontal, vertical), in pixels."""
    return _populate_layout(QHBoxLayout(), items, spacing, margins)


def create_column(
    *items: LayoutItem, spacing: int = 8, margins: tuple[int, int] = (0, 0)
) -> QBoxLayout:
    """`margins` is (horizontal, vertical), in pixels."""
    return _populate_layout(QVBoxLayout(), items, spacing, margins)


def _populate_layout(
    layout: QBoxLayout, items: tuple[LayoutItem, ...], spacing: int, margins: tuple[int, int]
) -> QBoxLayout:
    layout.setSpacing(spacing)
    layout.setContentsMargins(*margins, *margins)
    for item in items:
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(item)
    return layout


class ScopedCallback(QObject):
    """A replaceable callback that Qt releases when it destroys the parent.

    Unlike an attribute, it may refer to its parent without leaving a reference cycle behind.
    """

    _triggered = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._connection: QMetaObject.Connection | None = None

    def set_callback(self, callback: Callable[[], object]) -> None:
        if self._connection is not None:
            QObject.disconnect(self._connection)
        self._connection = self._triggered.connect(lambda: callback())

    def trigger(self) -> None:
        self._triggered.emit()


class ElidedLabel(QLabel):
    """One line of plain text, elided in the middle if it exceeds the width."""

    def __init__(self, role: str = "") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(
            self.text(), Qt.TextElideMode.ElideMiddle, self.width()
        )
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment() | Qt.TextFlag.TextSingleLine, text)
