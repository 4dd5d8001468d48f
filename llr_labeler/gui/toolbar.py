"""A page's toolbar and its controls. Clicking them does not move the keyboard focus."""

from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QButtonGroup, QComboBox, QFrame, QPushButton, QSizePolicy, QWidget

from llr_labeler.gui.widgets import LayoutItem, create_button, create_frame, create_row

_TOOLBAR_HEIGHT = 46


def create_toolbar(*items: LayoutItem) -> QFrame:
    toolbar = create_frame("toolbar", create_row(*items, spacing=12, margins=(12, 0)))
    toolbar.setFixedHeight(_TOOLBAR_HEIGHT)
    return toolbar


def create_toggle_button(text: str, callback: Callable[[], object], icon: str = "") -> QPushButton:
    button = create_button(text, callback, "flat", icon)
    button.setCheckable(True)
    return button


class SegmentedControl(QWidget):
    """Mutually exclusive toggle buttons. `callbacks` maps their titles to their click handlers."""

    def __init__(self, callbacks: Mapping[str, Callable[[], object]]) -> None:
        super().__init__()
        self.buttons = [create_toggle_button(*item) for item in callbacks.items()]
        group = QButtonGroup(self)
        for button in self.buttons:
            group.addButton(button)
        self.setLayout(create_row(*self.buttons, spacing=2))
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.set_current_index(0)

    def set_current_index(self, index: int) -> None:
        self.buttons[index].setChecked(True)


class ValueComboBox(QComboBox):
    """Selects a key of `titles`. Connect to `activated`, which only user input emits."""

    def __init__(self, name: str, titles: Mapping[Any, str], width_chars: int = 0) -> None:
        """A nonzero `width_chars` fixes the width, regardless of the length of the titles."""
        super().__init__()
        self._titles: Mapping[Any, str] = {}
        self.setAccessibleName(name)
        self.setToolTip(name)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setMaxVisibleItems(20)
        if width_chars:
            self.setMinimumContentsLength(width_chars)
            self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.set_options(titles)

    @property
    def value(self) -> Any:
        return list(self._titles)[self.currentIndex()]

    def set_value(self, value: Any) -> None:
        """Select `value`, or the first option if `value` is not among the options."""
        self.setCurrentIndex(list(self._titles).index(value) if value in self._titles else 0)

    def set_options(self, titles: Mapping[Any, str]) -> None:
        if titles != self._titles:
            selected_value = self.value if self._titles else None
            self._titles = titles
            self.clear()
            self.addItems(list(titles.values()))
            self.set_value(selected_value)
