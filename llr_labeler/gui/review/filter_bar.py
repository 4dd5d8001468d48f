"""The controls that edit a `Query`."""

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QLineEdit, QSpinBox, QWidget

from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.toolbar import ValueComboBox, create_toggle_button
from llr_labeler.gui.widgets import create_label, create_row
from llr_labeler.services.review import VIEWS, Query

_VIEWS_WITH_ROWS = ("similar", "selected")
_SOURCE_TITLES = {
    None: "Any source",
    "human": "Labelled by people",
    "predicted": "Predicted",
    "accepted": "Accepted",
}
_DEBOUNCE_INTERVAL_MS = 250


class FilterBar(QWidget):
    """The collapsible advanced filters. `toolbar_widget` holds the view and class filters."""

    changed = Signal()

    def __init__(self, session: ProjectSession) -> None:
        super().__init__()
        self._session = session
        self._rows = Query().rows
        self.view_combo_box = ValueComboBox("Which images", VIEWS)
        self.class_combo_box = ValueComboBox("Labelled or predicted as", {None: ""}, width_chars=11)
        self.expand_button = create_toggle_button("Filter", self._update_visibility, "funnel")
        self.source_combo_box = ValueComboBox("Source", _SOURCE_TITLES)
        self.min_confidence_field = _create_percent_field("Lowest confidence")
        self.max_confidence_field = _create_percent_field("Highest confidence")
        self.subdirectory_field = _create_text_field("Subfolder")
        self.file_name_field = _create_text_field("File name contains")
        self.toolbar_widget = QWidget()
        self.toolbar_widget.setLayout(
            create_row(self.view_combo_box, self.class_combo_box, self.expand_button, None)
        )
        layout = create_row(
            self.source_combo_box,
            create_label("Confidence", "muted"),
            self.min_confidence_field,
            create_label("to", "muted"),
            self.max_confidence_field,
            self.subdirectory_field,
            self.file_name_field,
            margins=(12, 6),
        )
        self.setLayout(layout)

        self._debounce_timer = QTimer(self, singleShot=True, interval=_DEBOUNCE_INTERVAL_MS)
        self._debounce_timer.timeout.connect(self.changed)
        for combo_box in (self.view_combo_box, self.class_combo_box, self.source_combo_box):
            combo_box.activated.connect(self.changed)
        for field in (
            self.min_confidence_field,
            self.max_confidence_field,
            self.subdirectory_field,
            self.file_name_field,
        ):
            field.textChanged.connect(self._on_text_changed)
        session.classes_changed.connect(self._update_class_options)
        self._update_class_options()
        self.set_query(Query())

    @property
    def query(self) -> Query:
        view = self.view_combo_box.value
        low, high = sorted((self.min_confidence_field.value(), self.max_confidence_field.value()))
        return Query(
            view,
            self._rows if view in _VIEWS_WITH_ROWS else (),
            self.class_combo_box.value,
            self.source_combo_box.value,
            (low / 100, high / 100),
            self.subdirectory_field.text().strip(),
            self.file_name_field.text().strip(),
        )

    @property
    def has_filters(self) -> bool:
        return self.class_combo_box.value is not None or self._has_advanced_filters

    def set_query(self, query: Query) -> None:
        """Show `query` in the controls, without emitting `changed`."""
        self._rows = query.rows
        views = (view for view in VIEWS if view not in _VIEWS_WITH_ROWS or view == query.view)
        self.view_combo_box.set_options({view: VIEWS[view] for view in views})
        self.view_combo_box.set_value(query.view)
        self.class_combo_box.set_value(query.class_id)
        self.source_combo_box.set_value(query.source)
        self.min_confidence_field.setValue(round(query.confidence_range[0] * 100))
        self.max_confidence_field.setValue(round(query.confidence_range[1] * 100))
        self.subdirectory_field.setText(query.subdirectory)
        self.file_name_field.setText(query.file_name)
        self._debounce_timer.stop()
        self.expand_button.setChecked(self._has_advanced_filters)
        self.setVisible(self._has_advanced_filters)

    def clear_filters(self) -> None:
        self.set_query(Query(self.view_combo_box.value, self._rows))
        self.changed.emit()

    def focus_file_name(self) -> None:
        self.expand_button.setChecked(True)
        self._update_visibility()
        self.file_name_field.setFocus()
        self.file_name_field.selectAll()

    @property
    def _has_advanced_filters(self) -> bool:
        query = self.query
        is_range_limited = query.confidence_range != (0, 1)
        return bool(query.source or query.subdirectory or query.file_name or is_range_limited)

    def _update_visibility(self) -> None:
        """Collapsing the bar resets its filters, so that no hidden filter stays active."""
        self.setVisible(self.expand_button.isChecked())
        if self.isHidden() and self._has_advanced_filters:
            self.set_query(Query(self.view_combo_box.value, self._rows, self.class_combo_box.value))
            self.changed.emit()

    def _on_text_changed(self) -> None:
        self._debounce_timer.start()

    def _update_class_options(self) -> None:
        previous_class_id, classes = self.class_combo_box.value, self._session.snapshot.classes
        titles = {class_id: label_class.name for class_id, label_class in classes.items()}
        self.class_combo_box.set_options({None: "Any class"} | titles)
        if previous_class_id != self.class_combo_box.value:
            self.changed.emit()


def _create_percent_field(name: str) -> QSpinBox:
    field = QSpinBox(maximum=100, singleStep=5, suffix="%")
    field.setAccessibleName(name)
    return field


def _create_text_field(name: str) -> QLineEdit:
    field = QLineEdit(placeholderText=name, clearButtonEnabled=True)
    field.setAccessibleName(name)
    return field
