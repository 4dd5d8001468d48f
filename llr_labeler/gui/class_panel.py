"""The class panel, in which a class is clicked, searched for or created."""

from functools import partial

from PySide6.QtCore import QEvent, QModelIndex, QPoint, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QListView, QMenu

from llr_labeler.domain.classes import MAX_NAME_LENGTH
from llr_labeler.gui.actions import Action
from llr_labeler.gui.class_list import (
    NEW_CLASS_ID,
    ClassItemDelegate,
    ClassListModel,
    search_classes,
)
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.dialogs import classes as class_dialogs
from llr_labeler.gui.widgets import create_action_button, create_column, create_label, create_row
from llr_labeler.services.review import Query

_Key, _FocusReason = Qt.Key, Qt.FocusReason
_NAVIGATION_KEYS = (_Key.Key_Return, _Key.Key_Enter, _Key.Key_Escape, _Key.Key_Up, _Key.Key_Down)
_TEMPORARY_FOCUS_REASONS = (_FocusReason.PopupFocusReason, _FocusReason.ActiveWindowFocusReason)
_EDIT_DIALOGS = {
    "Rename…": class_dialogs.show_rename_dialog,
    "Change key…": class_dialogs.show_key_dialog,
    "Merge…": class_dialogs.show_merge_dialog,
    "Delete…": class_dialogs.show_delete_dialog,
}
_PLACEHOLDER_TEXT = (
    "No classes yet.\n\nType a name for the image in front of you and press Enter, "
    "or add a list of names with the button above."
)


class ClassSearchField(QLineEdit):
    """Consumes the keys that navigate the list, so that they trigger no window shortcut."""

    navigation_key_pressed = Signal(object)  # a QKeyEvent

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.key() in _NAVIGATION_KEYS:
            if event.type() == QEvent.Type.KeyPress:
                self.navigation_key_pressed.emit(event)
            event.accept()
            return True
        return super().event(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        if event.reason() not in _TEMPORARY_FOCUS_REASONS:
            self.clear()
        super().focusOutEvent(event)


class ClassPanel(QFrame):
    class_selected = Signal(str)  # a class name, which may be new
    focus_released = Signal()  # the keyboard focus can return to the page

    def __init__(self, session: ProjectSession) -> None:
        super().__init__()
        self.setProperty("role", "sidebar")
        self.setFixedWidth(256)
        self._session = session
        self.model = ClassListModel(self)
        self._delegate = ClassItemDelegate(session, self.model, self)
        self.search_field = ClassSearchField(
            placeholderText="Type a class’s name", maxLength=MAX_NAME_LENGTH
        )
        self.search_field.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.list_view = QListView(uniformItemSizes=True)
        self.list_view.setMouseTracking(True)
        self.list_view.setProperty("role", "plain")
        self.list_view.setModel(self.model)
        self.list_view.setItemDelegate(self._delegate)
        self.list_view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list_view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self._placeholder_label = create_label(_PLACEHOLDER_TEXT, "muted", wrap=True)
        self._placeholder_label.setContentsMargins(4, 6, 4, 0)
        heading_label = create_label("Classes", "heading")
        heading_label.setIndent(4)
        add_button = create_action_button(self._create_add_action(), "Add", "flat", "plus")
        header = create_row(heading_label, None, add_button)
        widgets = (self.search_field, self._placeholder_label, self.list_view)
        self.setLayout(create_column(header, *widgets, margins=(10, 8)))
        self.search_field.textChanged.connect(self._update_entries)
        self.search_field.navigation_key_pressed.connect(self._on_navigation_key)
        self.list_view.clicked.connect(lambda index: self._select_entry(index.row()))
        self.list_view.customContextMenuRequested.connect(self._show_context_menu)
        session.classes_changed.connect(self._update_entries)
        session.snapshot_changed.connect(self._on_snapshot_changed)
        session.thumbnails.loaded.connect(self._on_thumbnail_loaded)
        self._update_entries()
        self._on_snapshot_changed()

    def create_actions(self) -> list[Action]:
        session = self._session

        def has_classes() -> bool:
            return bool(session.snapshot.classes)

        return [
            Action("Type a class’s name", self.start_typing, ("/", "Ctrl+F"), "classes"),
            self._create_add_action(),
            *(
                Action(title, partial(show_dialog, self, session), (), "classes", has_classes)
                for title, show_dialog in _EDIT_DIALOGS.items()
            ),
        ]

    def handle_key(self, key: str, text: str) -> None:
        """Select the class that is bound to `key`. If there is none, start a search."""
        for label_class in self._session.snapshot.classes.values():
            if key and label_class.key == key:
                self.class_selected.emit(label_class.name)
                return
        self.start_typing(key if key.isdigit() else text)

    def start_typing(self, text: str = "") -> None:
        self.search_field.setFocus()
        self.search_field.setText(text)

    def _create_add_action(self) -> Action:
        show_dialog = partial(class_dialogs.show_add_dialog, self, self._session)
        return Action("Add classes…", show_dialog, ("Ctrl+N",), "classes")

    def _update_entries(self) -> None:
        classes = self._session.snapshot.classes.values()
        entries, default_index = search_classes(classes, self.search_field.text())
        self.model.set_classes(entries)
        self._highlight_entry(default_index)
        self._placeholder_label.setVisible(not entries)

    def _highlight_entry(self, index: int | None) -> None:
        self.list_view.setCurrentIndex(QModelIndex() if index is None else self.model.index(index))

    def _on_navigation_key(self, event: QKeyEvent) -> None:
        index, entries = self.list_view.currentIndex().row(), self.model.classes
        is_shifted = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        if event.key() in (_Key.Key_Up, _Key.Key_Down):
            if entries:
                index = index + 1 if event.key() == _Key.Key_Down else max(index, 0) - 1
                self._highlight_entry(index % len(entries))
        elif event.key() == _Key.Key_Escape or (index < 0 and not self.search_field.text().strip()):
            self._stop_typing()
        elif is_shifted and entries[-1].id == NEW_CLASS_ID:
            self._select_entry(len(entries) - 1)
        elif index >= 0:
            self._select_entry(index)
        else:
            self._session.show_status_message(
                "Several classes start like that: type more, or use the arrow keys."
            )

    def _select_entry(self, index: int) -> None:
        class_name = self.model.classes[index].name
        self._stop_typing()
        self.class_selected.emit(class_name)

    def _stop_typing(self) -> None:
        self.search_field.clear()
        self._highlight_entry(None)
        self.focus_released.emit()

    def _on_snapshot_changed(self) -> None:
        snapshot, example_rows = self._session.snapshot, self._delegate.example_rows
        used_class_ids = {class_id for class_id, count in snapshot.class_counts.items() if count}
        if used_class_ids != example_rows.keys() or any(
            snapshot.class_ids[row] != class_id for class_id, row in example_rows.items()
        ):
            self._session.jobs.submit(
                "examples", lambda _: snapshot.example_rows, self._set_example_rows
            )
        self.list_view.viewport().update()

    def _set_example_rows(self, example_rows: dict[int, int]) -> None:
        self._delegate.example_rows = example_rows
        self.list_view.viewport().update()

    def _on_thumbnail_loaded(self, row: int) -> None:
        if row in self._delegate.example_rows.values():
            self.list_view.viewport().update()

    def _show_context_menu(self, point: QPoint) -> None:
        index, session = self.list_view.indexAt(point), self._session
        if not index.isValid():
            return
        label_class = self.model.classes[index.row()]
        if label_class.id == NEW_CLASS_ID:
            return
        menu, query = QMenu(self), Query("labelled", class_id=label_class.id)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("Show its images", lambda: session.open_review(query))
        menu.addSeparator()
        for title, show_dialog in _EDIT_DIALOGS.items():
            menu.addAction(title, partial(show_dialog, self, session, label_class.name))
        menu.aboutToHide.connect(lambda: self._highlight_entry(None))
        menu.popup(self.list_view.viewport().mapToGlobal(point))
