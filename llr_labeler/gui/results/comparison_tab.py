"""A comparison of strategies and classifiers, simulated against reference labels."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QCheckBox, QFormLayout, QSpinBox, QWidget

from llr_labeler.gui import theme
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.loading_overlay import LoadingOverlay
from llr_labeler.gui.page import Page
from llr_labeler.gui.results.chart import AccuracyChart, Series
from llr_labeler.gui.results.tab import create_card
from llr_labeler.gui.results.table import ROW_HEIGHT, TextTable
from llr_labeler.gui.titles import CLASSIFIER_TITLES, STRATEGY_TITLES
from llr_labeler.gui.widgets import create_button, create_column, create_label, create_row
from llr_labeler.services.simulation import MAX_BUDGET, SimulationResult

_BASELINE_STRATEGY = "random"
_MAX_VISIBLE_RECORDS = 6
_INTRODUCTION = (
    "Each strategy labels this folder afresh, with reference labels (or else the class "
    "subfolders) giving the answers. Your own labels are not touched. With neither, the Map can "
    "still show two strategies' picks side by side."
)


class ComparisonTab(Page):
    """A comparison keeps running while this tab is hidden."""

    def __init__(self, session: ProjectSession) -> None:
        super().__init__(session)
        settings = session.project.settings
        self.results: list[SimulationResult] = []
        self.strategy_checkboxes = _create_checkboxes(
            STRATEGY_TITLES, {settings.strategy, "llr", _BASELINE_STRATEGY}
        )
        baseline_checkbox = self.strategy_checkboxes[_BASELINE_STRATEGY]
        baseline_checkbox.setEnabled(False)
        baseline_checkbox.setToolTip("The others are measured against it")
        self.classifier_checkboxes = _create_checkboxes(CLASSIFIER_TITLES, {settings.classifier})
        self.budget_field = QSpinBox(minimum=2, maximum=MAX_BUDGET, value=100, singleStep=10)
        self.repeats_field = QSpinBox(minimum=1, maximum=100, value=3)
        self.start_button = create_button("Compare", self.run_comparison, "primary")
        form_layout = QFormLayout()
        form_layout.addRow("Labels", self.budget_field)
        form_layout.addRow("Repeats", self.repeats_field)
        options_card = create_card(
            *(create_label("Strategies", "heading"), *self.strategy_checkboxes.values()),
            *(create_label("Classifiers", "heading"), *self.classifier_checkboxes.values()),
            *(form_layout, None, self.start_button),
        )
        options_card.setFixedWidth(210)

        self.chart = AccuracyChart()
        self.table = TextTable(
            ("Strategy", "Classifier", "Accuracy", "Labels saved against random")
        )
        self.footnote_label = create_label(role="muted")
        content = QWidget()
        content.setLayout(create_column(self.chart, self.table, self.footnote_label))
        self.overlay = LoadingOverlay(session.jobs, "compare", content)
        self.overlay.empty_state.setBackgroundRole(self.palette().ColorRole.Base)
        results_card = create_card(self.overlay)
        self.setLayout(create_row(options_card, results_card, spacing=12, margins=(12, 12)))
        title = "See which strategy suits these images"
        self.overlay.show_message(title, _INTRODUCTION, icon="scales")

    def refresh(self) -> None:
        self._show_results(self.results)

    def run_comparison(self) -> None:
        strategies, classifiers = (
            [name for name, checkbox in checkboxes.items() if checkbox.isChecked()]
            for checkboxes in (self.strategy_checkboxes, self.classifier_checkboxes)
        )
        if not classifiers:
            self.session.show_status_message("Tick at least one classifier.")
            return
        run_simulation = partial(
            self.session.project.simulate,
            strategies,
            classifiers,
            budget=self.budget_field.value(),
            repeats=self.repeats_field.value(),
        )
        self.overlay.load_content(
            "Comparing strategies",
            lambda progress: run_simulation(progress=progress),
            self._show_results,
            priority="long",
        )

    def _show_results(self, results: list[SimulationResult]) -> None:
        self.results = results
        if not results:
            return
        first_curve = results[0].curve
        all_series = [_create_series(result, first_curve.classifier) for result in results]
        self.chart.set_series(all_series)
        self.table.set_records(
            [_format_record(result) for result in results], [series.color for series in all_series]
        )
        self.table.setFixedHeight(32 + ROW_HEIGHT * min(len(results), _MAX_VISIBLE_RECORDS))
        footnote = (
            f"Accuracy on unselected images after {first_curve.budgets[-1]:,} labels. "
            "Bands and ± are one standard deviation."
        )
        if all_series[-1].is_dashed:
            footnote += f" Dashed: {CLASSIFIER_TITLES[results[-1].curve.classifier]}."
        self.footnote_label.setText(footnote)


def _create_checkboxes(titles: Mapping[str, str], checked_names: set[str]) -> dict[str, QCheckBox]:
    checkboxes = {name: QCheckBox(title) for name, title in titles.items()}
    for name, checkbox in checkboxes.items():
        checkbox.setChecked(name in checked_names)
    return checkboxes


def _create_series(result: SimulationResult, solid_classifier: str) -> Series:
    curve = result.curve
    color = theme.get_class_color(list(STRATEGY_TITLES).index(curve.strategy))
    if curve.strategy == _BASELINE_STRATEGY:
        color = QColor(theme.get_colors().muted)
    return Series(
        STRATEGY_TITLES[curve.strategy],
        color,
        curve.budgets,
        curve.mean,
        np.subtract(curve.mean, curve.spread).clip(0, 1).tolist(),
        np.add(curve.mean, curve.spread).clip(0, 1).tolist(),
        is_dashed=curve.classifier != solid_classifier,
    )


def _format_record(result: SimulationResult) -> tuple[str, ...]:
    curve = result.curve
    saved_text = "falls short" if result.saved is None else f"{result.saved:.0%}"
    return (
        STRATEGY_TITLES[curve.strategy],
        CLASSIFIER_TITLES[curve.classifier],
        f"{curve.mean[-1]:.1%} ± {curve.spread[-1] * 100:.1f}",
        "–" if curve.strategy == _BASELINE_STRATEGY else saved_text,
    )
