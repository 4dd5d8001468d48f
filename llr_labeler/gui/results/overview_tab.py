"""The current accuracy, the learning curve and the statistics of each class."""

from dataclasses import dataclass
from functools import partial

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QFrame, QGridLayout, QLabel

from llr_labeler.gui import theme
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.loading_overlay import LoadingOverlay
from llr_labeler.gui.results.chart import AccuracyChart, Series
from llr_labeler.gui.results.tab import (
    ResultsTab,
    create_card,
    describe_accuracy_source,
    get_unmeasured_message,
)
from llr_labeler.gui.results.table import TextTable
from llr_labeler.gui.status_bar import format_interval
from llr_labeler.gui.titles import CLASSIFIER_TITLES
from llr_labeler.gui.widgets import create_label, format_count
from llr_labeler.progress import ProgressCallback
from llr_labeler.project import Project
from llr_labeler.services.evaluation import Accuracy, CurvePoint, Trend
from llr_labeler.services.review import Query


@dataclass(frozen=True)
class _Summary:
    accuracy: Accuracy | None
    trend: Trend | None
    estimated_counts: dict[str, int]
    recalls: dict[str, Accuracy | None]  # includes classes that only the reference labels have


class OverviewTab(ResultsTab):
    def __init__(self, session: ProjectSession) -> None:
        super().__init__(session)
        self.accuracy_label = create_label(role="title")
        self.source_label = create_label(role="muted", wrap=True)
        self.trend_label = create_label(role="title")
        self.trend_detail_label = create_label(role="muted", wrap=True)
        self.chart = AccuracyChart()
        self.chart_overlay = LoadingOverlay(session.jobs, "curves", self.chart)
        self.chart_overlay.empty_state.setBackgroundRole(self.palette().ColorRole.Base)
        self.chart_overlay.show_content()
        self.table = TextTable(("Class", "Labelled", "Estimated", "Recall"))
        self.table.record_activated.connect(self._review_class)
        self._has_summary = False

        cards = (
            _create_metric_card(
                "Accuracy on the unlabelled images", self.accuracy_label, self.source_label
            ),
            _create_metric_card(
                "Are more labels helping?", self.trend_label, self.trend_detail_label
            ),
            create_card(create_label("Learning curve", "heading"), self.chart_overlay),
            create_card(create_label("Classes", "heading"), self.table),
        )
        cards[-1].setMinimumWidth(360)
        layout = QGridLayout()
        layout.setSpacing(12)
        for index, card in enumerate(cards):
            layout.addWidget(card, *divmod(index, 2))
        layout.setColumnStretch(0, 4)
        layout.setColumnStretch(1, 3)
        layout.setRowStretch(1, 1)
        self.set_content("summary", layout)

    def refresh(self) -> None:
        if len(self.session.snapshot.labelled_rows):
            title = "" if self._has_summary else "Measuring"
            compute_summary = partial(_compute_summary, self.session.project)
            self.overlay.load_content(title, compute_summary, self._show_summary)
        else:
            self.on_hidden()
            self.overlay.show_message(*get_unmeasured_message(self.session), icon="chart-line-up")

    def on_hidden(self) -> None:
        if self.overlay.cancel() | self.chart_overlay.cancel():
            self.invalidate()

    def _show_summary(self, summary: _Summary) -> None:
        self._has_summary = True
        self._show_trend(summary.trend)
        self._show_class_statistics(summary)
        accuracy = summary.accuracy
        if accuracy is None:
            self.accuracy_label.setText("–")
            self.source_label.setText("Not measured")
            self.chart_overlay.cancel()
            self.chart_overlay.show_message(*get_unmeasured_message(self.session))
            return
        source = describe_accuracy_source(accuracy)
        if accuracy.source == "checks":
            self.accuracy_label.setText(f"About {format_interval(accuracy)}")
            self.source_label.setText(f"{source}, with a 95% interval.")
        else:
            self.accuracy_label.setText(f"{accuracy.value:.1%}")
            self.source_label.setText(f"{source}.")
        active_classifier = self.session.project.settings.classifier
        self._load_curves(sorted(CLASSIFIER_TITLES, key=lambda name: name != active_classifier), [])

    def _show_class_statistics(self, summary: _Summary) -> None:
        snapshot = self.session.snapshot
        classes = {label_class.name: label_class for label_class in snapshot.classes.values()}
        records, colors = [], []
        for name in classes | summary.recalls:
            label_count, color = 0, QColor(theme.get_colors().border)
            if label_class := classes.get(name):
                label_count = snapshot.class_counts[label_class.id]
                color = theme.get_class_color(label_class.colour)
            estimate, recall = summary.estimated_counts.get(name, 0), summary.recalls.get(name)
            recall_text = _format_percentage(recall) if recall else "–"
            records.append((name, f"{label_count:,}", f"{estimate:,}", recall_text))
            colors.append(color)
        self.table.set_records(records, colors)

    def _show_trend(self, trend: Trend | None) -> None:
        if trend:
            title = "Yes" if trend.is_improving else "Hardly"
            detail = (
                f"The last {format_count(trend.label_count, 'label')} changed "
                f"{trend.changed_fraction:.1%} of the predictions."
            )
            if not trend.is_improving:
                detail += " Confirm or accept the rest in Review."
        elif self.session.snapshot.unlabelled_mask.any():
            title, detail = "Too early to say", "Label a few more proposals."
        else:
            title, detail = "–", "No image is left to label."
        self.trend_label.setText(title)
        self.trend_detail_label.setText(detail)

    def _load_curves(self, classifiers: list[str], loaded_series: list[Series]) -> None:
        """Load one curve per job, so that the first of `classifiers` appears without delay."""
        classifier, *remaining_classifiers = classifiers

        def on_loaded(points: list[CurvePoint]) -> None:
            all_series = loaded_series + ([_create_series(classifier, points)] if points else [])
            self.chart.set_series(all_series)
            if remaining_classifiers:
                self._load_curves(remaining_classifiers, all_series)

        title = "" if self.chart.series else "Drawing the learning curve"
        compute_curve = partial(self.session.project.learning_curve, classifier)
        self.chart_overlay.load_content(title, compute_curve, on_loaded)

    def _review_class(self, index: int) -> None:
        if label_class := self.session.find_class(self.table.records[index][0]):
            self.session.open_review(Query(class_id=label_class.id))


def _compute_summary(project: Project, progress: ProgressCallback) -> _Summary:
    service = project.services.evaluation
    accuracy, recalls = None, {}
    if evaluation := service.evaluate_model(progress=progress):
        accuracy = evaluation.accuracy
        recalls = {
            name: evaluation.compute_recall(class_id)
            for class_id, name in evaluation.class_names.items()
        }
    return _Summary(accuracy, service.compute_trend(), project.estimated_counts(), recalls)


def _create_metric_card(title: str, value_label: QLabel, detail_label: QLabel) -> QFrame:
    return create_card(create_label(title, "muted"), value_label, detail_label, None, spacing=2)


def _create_series(classifier: str, points: list[CurvePoint]) -> Series:
    accuracies = [point.accuracy for point in points]
    return Series(
        f"{CLASSIFIER_TITLES[classifier]} {_format_percentage(accuracies[-1])}",
        theme.get_class_color(list(CLASSIFIER_TITLES).index(classifier)),
        [point.labels for point in points],
        [accuracy.value for accuracy in accuracies],
        [accuracy.low for accuracy in accuracies],
        [accuracy.high for accuracy in accuracies],
    )


def _format_percentage(accuracy: Accuracy) -> str:
    """An exact value has no interval."""
    return format_interval(accuracy) if accuracy.source == "checks" else f"{accuracy.value:.0%}"
