import threading

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from llr_labeler.gui.results import ResultsPage
from llr_labeler.gui.results.matrix_view import ConfusionMatrixView


@pytest.fixture
def show_results_page(session, show_page, wait_until_idle):
    def create_page(tab_index=0):
        page = show_page(ResultsPage(session))
        QTest.mouseClick(page.tab_control.buttons[tab_index], Qt.LeftButton)
        wait_until_idle(session)
        return page

    return create_page


def test_reference_labels_give_curves_and_class_statistics(
    session, label_examples, show_results_page
):
    label_examples(session, 8)
    session.project.set_reference(session.project.folder)
    tab = show_results_page().overview_tab
    assert tab.accuracy_label.text() == f"{session.project.accuracy().value:.1%}"
    assert tab.source_label.text() == "Exact, from 36 reference labels."
    assert [series.title.split()[0] for series in tab.chart.series] == ["LapRLS", "SVM"]
    assert all(series.label_counts[-1] == 24 for series in tab.chart.series)
    records = tab.table.records
    assert [record[:2] for record in records] == [("bars", "8"), ("dots", "8"), ("top", "8")]
    assert sum(int(record[2]) for record in records) == pytest.approx(60, abs=2)
    assert "The last 6 labels changed" in tab.trend_detail_label.text()


def test_checks_give_confidence_interval(
    session, label_examples, show_results_page, get_true_class, qtbot, wait_until_idle, wait_until
):
    label_examples(session)
    tab = show_results_page().overview_tab
    assert tab.source_label.text() == "Not measured"
    with qtbot.waitSignal(session.label_page_requested, timeout=60_000):
        QTest.mouseClick(tab.chart_overlay.empty_state.buttons[0], Qt.LeftButton)
    for entry in session.queue.upcoming_entries:
        session.label_rows([entry.row], get_true_class(session, entry.row))
    wait_until(lambda: "20 blind checks, with a 95% interval" in tab.source_label.text())
    assert tab.accuracy_label.text().endswith("–100%)")
    wait_until_idle(session)
    assert tab.chart.series[0].lower_bounds[-1] == session.project.accuracy().low < 1


def test_matrix_cell_opens_review(
    session, label_examples, show_results_page, get_true_class, qtbot, press_keys
):
    label_examples(session)
    true_classes = [get_true_class(session, row) for row in range(60)]
    true_classes[10:12] = ["top", "top"]
    session.project.set_reference(dict(zip(session.project.paths, true_classes, strict=True)))
    tab = show_results_page(1).confusion_tab
    view = tab.matrix_view
    assert tab.table.records == [("top", "bars", "2")]
    with qtbot.waitSignal(session.review_requested) as signal:
        QTest.mouseClick(view.viewport(), Qt.LeftButton, pos=view.get_cell_rect((2, 0)).center())
    assert signal.args[0].rows.tolist() == [10, 11]
    assert tab.status_label.text() == "2 images of top predicted as bars"
    with qtbot.waitSignal(session.review_requested) as signal:
        press_keys("Up", "Right", "Return")
    assert {get_true_class(session, row) for row in signal.args[0].rows} == {"dots"}


def test_matrix_of_100_classes_scrolls_to_current_cell(qtbot):
    view = ConfusionMatrixView()
    qtbot.addWidget(view)
    view.resize(640, 480)
    view.show()
    view.set_counts([f"<b>class {index}" for index in range(100)], np.eye(100, dtype=int))
    for key in [Qt.Key_Down, Qt.Key_Right] * 100:
        QTest.keyClick(view, key)
    assert view.viewport().rect().contains(view.get_cell_rect((99, 99)))
    assert view.get_cell_rect((99, 99)).width() >= 16
    view.grab()
    with qtbot.waitSignal(view.cell_activated) as signal:
        QTest.mouseClick(view.viewport(), Qt.LeftButton, pos=view.get_cell_rect((97, 95)).center())
    assert signal.args == [(97, 95)]


def test_comparison_does_not_modify_labels(
    session, label_examples, show_results_page, wait_until_idle
):
    label_examples(session)
    labels, tab = session.project.labels, show_results_page(2).comparison_tab
    tab.budget_field.setValue(4)
    tab.repeats_field.setValue(2)
    tab.strategy_checkboxes["llr-adaptive"].click()
    tab.classifier_checkboxes["svm"].click()
    QTest.mouseClick(tab.start_button, Qt.LeftButton)
    wait_until_idle(session)
    assert [record[:2] for record in tab.table.records] == [
        (strategy, classifier)
        for strategy in ("LLRActive, sequential", "Random")
        for classifier in ("LapRLS", "SVM")
    ]
    assert [series.is_dashed for series in tab.chart.series] == [False, True] * 2
    assert tab.footnote_label.text().endswith("Dashed: SVM.")
    assert session.project.labels == labels


def test_comparison_can_be_cancelled(session, show_results_page, wait_until, monkeypatch):
    job_finished = threading.Event()

    def simulate_until_cancelled(*_, progress, **__):
        try:
            while not job_finished.wait(0.01):
                progress("Comparing strategies", 1, 2)
        finally:
            job_finished.set()

    monkeypatch.setattr(session.project, "simulate", simulate_until_cancelled)
    tab = show_results_page(2).comparison_tab
    tab.run_comparison()
    empty_state = tab.overlay.empty_state
    wait_until(lambda: empty_state.buttons[0].text() == "Stop")
    QTest.mouseClick(empty_state.buttons[0], Qt.LeftButton)
    wait_until(job_finished.is_set)
    assert empty_state.title_label.text() == "Stopped"
