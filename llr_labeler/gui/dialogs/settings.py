"""The dialog for the application's preferences and the open project's settings."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QSpinBox, QTabWidget, QWidget

from llr_labeler.download_consent import DOWNLOAD_KEY
from llr_labeler.gui import theme
from llr_labeler.gui.controllers.jobs import JobRunner
from llr_labeler.gui.dialogs.basic import FormDialog, create_combo_box, create_form_layout
from llr_labeler.gui.dialogs.paths import choose_path
from llr_labeler.gui.preferences import get_preference, set_preference
from llr_labeler.gui.titles import CLASSIFIER_TITLES, STRATEGY_TITLES
from llr_labeler.gui.widgets import create_button, create_label, create_row
from llr_labeler.progress import ProgressCallback

if TYPE_CHECKING:
    from llr_labeler.gui.controllers.extraction import ExtractionController
    from llr_labeler.gui.controllers.session import ProjectSession

_APPEARANCE_TITLES = {"system": "Follow the system", "light": "Light", "dark": "Dark"}
_FEATURE_TITLES = {
    "auto": "Automatic",
    "pixels": "Pixels: for small, aligned images",
    "color": "Colour and texture: needs no download",
    "dinov2": "DINOv2: best for photographs",
    "dinov2-fast": "DINOv2, faster: for very large folders",
}
_BROWSE_OPTION = "file"
_CACHE_JOB = "cache"


class SettingsDialog(FormDialog):
    def __init__(
        self, parent: QWidget, jobs: JobRunner, extraction_controller: ExtractionController | None
    ) -> None:
        """`extraction_controller` is None while no project is open."""
        super().__init__(parent, "Settings", "Save", self._save_settings)
        self.setMinimumWidth(580)
        self._jobs, self._extraction_controller = jobs, extraction_controller
        self._tabs = QTabWidget()
        self.form_layout.addRow(self._tabs)
        if extraction_controller:
            self._add_project_tabs(extraction_controller.session)
        self.appearance_box = create_combo_box(_APPEARANCE_TITLES, get_preference("appearance"))
        self.download_checkbox = QCheckBox("Download the DINOv2 model when a folder needs it")
        self.download_checkbox.setChecked(bool(get_preference(DOWNLOAD_KEY)))
        self.cache_label = create_label()
        self.clear_button = create_button("Clear", lambda: self._measure_cache(clear_first=True))
        cache_row = QWidget()
        cache_row.setLayout(create_row(self.cache_label, None, self.clear_button))
        self._add_tab(
            "Application",
            ("Appearance", self.appearance_box),
            ("Model", self.download_checkbox),
            ("Cache", cache_row),
            _create_note_row(
                "Features and thumbnails. Clearing loses no label, and spares open folders."
            ),
        )
        self._measure_cache(clear_first=False)
        self.destroyed.connect(lambda: jobs.cancel(_CACHE_JOB))

    def _add_project_tabs(self, session: ProjectSession) -> None:
        # Imported here, because this module is loaded before the window is shown, and NumPy after.
        from llr_labeler.features.names import FEATURES
        from llr_labeler.services.settings import MAX_BATCH_SIZE, MAX_NEIGHBORS

        settings, directory = session.services.settings.current, session.image_directory
        feature_titles = {name: _FEATURE_TITLES.get(name, name) for name in FEATURES}
        feature_titles.setdefault(settings.features, Path(settings.features).name)
        feature_titles[_BROWSE_OPTION] = "From an .npz file…"
        self.features_box = create_combo_box(feature_titles, settings.features)
        self.features_box.activated.connect(
            lambda: self._on_features_selected(settings.features, directory)
        )
        self.strategy_box = create_combo_box(STRATEGY_TITLES, settings.strategy)
        self.classifier_box = create_combo_box(CLASSIFIER_TITLES, settings.classifier)
        self.batch_size_box = QSpinBox(minimum=1, maximum=MAX_BATCH_SIZE, value=settings.batch_size)
        self.checks_checkbox = QCheckBox("Mix in random checks, to measure accuracy")
        self.checks_checkbox.setChecked(settings.checks)
        self.neighbors_box = QSpinBox(minimum=1, maximum=MAX_NEIGHBORS, value=settings.n_neighbors)
        self.mu_box = QDoubleSpinBox(decimals=6, singleStep=0.01)
        self.mu_box.setRange(1e-6, 1e6)
        self.mu_box.setValue(settings.mu)
        feature_name = Path(session.services.extraction.feature_name).name
        self._add_tab(
            "Labelling",
            ("Images in a batch", self.batch_size_box),
            ("Features", self.features_box),
            _create_note_row(f"In use: {feature_name}. Changing them never touches labels."),
            ("Images chosen by", self.strategy_box),
            ("Classifier", self.classifier_box),
            ("Checks", self.checks_checkbox),
        )
        self._add_tab(
            "Advanced",
            ("Neighbours (p)", self.neighbors_box),
            ("Smoothness (mu)", self.mu_box),
            _create_note_row(
                "LLRActive describes each image by its p nearest neighbours; mu sets how firmly."
            ),
        )
        self._initial_values = self._get_project_values()

    def _add_tab(self, title: str, *rows: tuple[str, QWidget]) -> None:
        tab, layout = QWidget(), create_form_layout(*rows)
        layout.setContentsMargins(16, 16, 16, 16)
        tab.setLayout(layout)
        self._tabs.addTab(tab, title)

    def _on_features_selected(self, stored_features: str, initial_path: Path) -> None:
        def on_selected(file: Path) -> None:
            self.features_box.insertItem(0, file.name, str(file))
            self.features_box.setCurrentIndex(0)

        if self.features_box.currentData() == _BROWSE_OPTION:
            self.features_box.setCurrentIndex(self.features_box.findData(stored_features))
            choose_path(self, "Embeddings", "file", initial_path, on_selected, "Embeddings (*.npz)")

    def _get_project_values(self) -> dict[str, Any]:
        return {
            "features": self.features_box.currentData(),
            "strategy": self.strategy_box.currentData(),
            "classifier": self.classifier_box.currentData(),
            "batch_size": self.batch_size_box.value(),
            "checks": self.checks_checkbox.isChecked(),
            "n_neighbors": self.neighbors_box.value(),
            "mu": self.mu_box.value(),
        }

    def _measure_cache(self, clear_first: bool) -> None:
        def describe_cache(_: ProgressCallback) -> str:
            from llr_labeler.cache import clear_cache, get_cache_limit, get_cache_size

            if clear_first:
                clear_cache()
            return f"{get_cache_size() / 1e6:,.0f} MB of at most {get_cache_limit() / 1e9:g} GB"

        self.cache_label.setText("Clearing…" if clear_first else "Measuring…")
        self._jobs.submit(_CACHE_JOB, describe_cache, self.cache_label.setText, priority="long")

    def _save_settings(self) -> None:
        set_preference("appearance", self.appearance_box.currentData())
        theme.apply_theme(self.appearance_box.currentData())
        may_download = self.download_checkbox.isChecked()
        has_consent_changed = may_download != bool(get_preference(DOWNLOAD_KEY))
        if has_consent_changed:
            set_preference(DOWNLOAD_KEY, may_download)
        controller = self._extraction_controller
        if controller is None:
            return
        values = self._get_project_values()
        changes = {
            name: value for name, value in values.items() if value != self._initial_values[name]
        }
        if has_consent_changed and may_download and controller.session.services.extraction.notice:
            changes["features"] = values["features"]  # replaces the fallback features
        if has_consent_changed and not may_download:
            controller.cancel_download()
        if changes:
            controller.apply_settings(**changes)


def _create_note_row(text: str) -> tuple[str, QWidget]:
    return "", create_label(text, "muted", wrap=True)
