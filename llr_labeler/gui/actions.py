"""The action registry, from which the menus, the shortcuts and their help dialog are built."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow

# The action groups of each menu, in order. Separators are inserted between groups.
MENU_GROUPS = {
    "&File": ("open", "transfer", "project", "settings", "quit"),
    "&Edit": ("history", "annotate", "select"),
    "&Classes": ("classes",),
    "&View": ("pages", "view", "window"),
    "&Tools": ("page", "accuracy", "accept", "images"),
    "&Help": ("help",),
}


@dataclass(frozen=True, eq=False)
class Action:
    """Unmodified letters and digits are reserved for the classes, so `keys` never has them."""

    title: str
    callback: Callable[[], object]
    keys: tuple[str, ...] = ()  # such as "Ctrl+Return"; the menu shows the first
    group: str = "page"  # one of MENU_GROUPS
    is_enabled: Callable[[], object] = lambda: True  # called when a menu opens or a key is pressed
    auto_repeat: bool = False  # whether a held key triggers it repeatedly

    def trigger(self) -> None:
        if self.is_enabled():
            self.callback()


def format_shortcut(key: str) -> str:
    """The native notation of `key` on this platform."""
    return QKeySequence(key).toString(QKeySequence.SequenceFormat.NativeText)


class ActionRegistry(QObject):
    """Actions are registered by scope: "window", "project" and "page".

    If two actions have the same key, it goes to the scope that was first registered later.
    """

    def __init__(self, window: QMainWindow) -> None:
        super().__init__(window)
        self._actions_by_scope: dict[str, list[Action]] = {}
        self._menu_items: dict[Action, QAction] = {}
        self._menus = {title: window.menuBar().addMenu(title) for title in MENU_GROUPS}
        for menu in self._menus.values():
            menu.aboutToShow.connect(self._update_enabled_items)
            menu.aboutToHide.connect(self._enable_all_items)

    def set_actions(self, scope: str, actions: Iterable[Action]) -> None:
        self._actions_by_scope[scope] = list(actions)
        for item in self._menu_items.values():
            item.setShortcuts([])
            item.deleteLater()
        actions_by_key = {key: action for action in self.actions for key in action.keys}
        self._menu_items = {
            action: self._create_menu_item(
                action, [key for key in action.keys if actions_by_key[key] is action]
            )
            for action in self.actions
        }
        for title, menu in self._menus.items():
            menu.clear()
            for group in MENU_GROUPS[title]:
                menu.addSeparator()  # Qt hides leading, trailing and consecutive separators
                menu.addActions(
                    [item for action, item in self._menu_items.items() if action.group == group]
                )
            menu.menuAction().setVisible(
                any(action.group in MENU_GROUPS[title] for action in self._menu_items)
            )

    @property
    def actions(self) -> list[Action]:
        return [action for actions in self._actions_by_scope.values() for action in actions]

    def get_shortcuts(self) -> list[tuple[str, list[str]]]:
        """(title, keys) of each action that has keys, in menu order."""
        return [
            (item.text().rstrip("…"), [format_shortcut(key.toString()) for key in item.shortcuts()])
            for menu in self._menus.values()
            for item in menu.actions()
            if item.shortcuts()
        ]

    def _create_menu_item(self, action: Action, keys: list[str]) -> QAction:
        item = QAction(action.title, self)
        item.setShortcuts([QKeySequence(key) for key in keys])
        item.setAutoRepeat(action.auto_repeat)
        item.triggered.connect(lambda: action.trigger())
        return item

    def _update_enabled_items(self) -> None:
        for action, item in self._menu_items.items():
            item.setEnabled(bool(action.is_enabled()))

    def _enable_all_items(self) -> None:
        for item in self._menu_items.values():
            item.setEnabled(True)
