"""No page reveals the prediction of a check, and a revealed prediction is recorded."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from llr_labeler.gui.map.color_modes import get_neutral_color
from llr_labeler.services.review import Query


@pytest.fixture
def session(window, label_examples):
    label_examples(window.workspace.session)
    return window.workspace.session


@pytest.fixture
def switch_page(window, session, wait_until, wait_until_idle):
    def show_named_page(name):
        window.workspace.show_page(name)
        wait_until(lambda: window.workspace.current_page)
        wait_until_idle(session)
        return window.workspace.current_page

    return show_named_page


@pytest.fixture
def draw_checks(session, wait_until_idle):
    """Draws checks as a background fetch does, skips the first, and returns their rows."""

    def fetch_check_rows(check_count):
        rows = [entry.row for entry in session.queue.fetch_checks(check_count)]
        session.assignments_changed.emit()
        session.skip_rows(rows[:1])
        return set(rows)

    return fetch_check_rows


def find_uncaptioned_rows(captions):
    return {row for row in range(60) if captions.get_caption(row).source == ""}


def find_neutral_rows(map_page):
    return {row for row in range(60) if map_page.canvas.scene.get_color(row) == get_neutral_color()}


@pytest.mark.usefixtures("zero_display_time")
def test_no_page_reveals_pending_or_skipped_check(
    window, session, switch_page, draw_checks, wait_until_idle, wait_for_image, wait_for_page
):
    check_rows = draw_checks(8)
    wait_until_idle(session)
    session.project.set_reference(session.project.folder)

    label_page = window.workspace.label_page
    for row in check_rows:
        session.open_label_page(row)
        wait_for_image(window)
        wait_until_idle(session)
        assert label_page.caption_bar.get_text().startswith("No hint")
        assert not label_page.path_label.text()

    review_page = switch_page("Review")
    grid = review_page.browse_mode.grid
    assert check_rows <= find_uncaptioned_rows(grid.renderer.captions) < set(range(60))
    queries = [Query("predicted"), Query("least-sure"), Query(source="predicted")]
    queries += [Query(confidence_range=(0.01, 1))]
    queries += [Query(class_id=class_id) for class_id in session.snapshot.classes]
    for query in queries:
        review_page.show_query(query)
        wait_until_idle(session)
        assert len(grid.rows)
        assert check_rows.isdisjoint(grid.rows.tolist())

    review_page.start_confirming()
    for class_id in session.snapshot.classes:
        review_page.confirm_mode.class_combo_box.set_value(class_id)
        review_page.confirm_mode.reload_images()
        assert check_rows.isdisjoint(wait_for_page(review_page))

    map_page = switch_page("Map")
    for mode in ("prediction", "confidence"):
        map_page.set_color_mode(mode)
        wait_until_idle(session)
        assert check_rows <= find_neutral_rows(map_page) < set(range(60))
        assert check_rows <= find_uncaptioned_rows(map_page.captions)

    for index in range(3):
        results_page = switch_page("Results")
        results_page.show_tab("confusion")
        wait_until_idle(session)
        results_page.confusion_tab.matrix_view.cell_activated.emit((index, index))
        wait_until_idle(session)
        assert len(grid.rows)
        assert check_rows.isdisjoint(grid.rows.tolist())


@pytest.mark.parametrize("is_page_hidden", [False, True])
def test_new_checks_are_removed_from_cached_query_result(
    window, session, switch_page, draw_checks, wait_until_idle, is_page_hidden
):
    page = switch_page("Review")
    page.show_query(Query("predicted"))
    wait_until_idle(session)
    if is_page_hidden:
        switch_page("Label")
    check_rows, grid = draw_checks(20), page.browse_mode.grid
    window.workspace.show_page("Review")
    assert len(grid.rows)
    assert check_rows.isdisjoint(grid.rows.tolist())
    assert check_rows <= find_uncaptioned_rows(grid.renderer.captions)


@pytest.mark.parametrize("is_page_hidden", [False, True])
def test_new_checks_are_removed_from_cached_map(window, switch_page, draw_checks, is_page_hidden):
    page = switch_page("Map")
    if is_page_hidden:
        switch_page("Label")
    check_rows = draw_checks(20)
    window.workspace.show_page("Map")
    assert check_rows <= find_neutral_rows(page) < set(range(60))
    assert check_rows <= find_uncaptioned_rows(page.captions)


@pytest.mark.usefixtures("zero_display_time")
@pytest.mark.parametrize("is_page_hidden", [False, True])
def test_new_checks_invalidate_edited_confirmation_page(
    window, switch_page, draw_checks, wait_for_page, click_cell, is_page_hidden
):
    page = switch_page("Review")
    page.start_confirming()
    rows, grid = wait_for_page(page), page.confirm_mode.grid
    click_cell(grid, 0)
    if is_page_hidden:
        switch_page("Label")
    check_rows = draw_checks(20)
    assert not check_rows.isdisjoint(rows)
    window.workspace.show_page("Review")
    assert check_rows.isdisjoint(grid.rows.tolist())
    assert check_rows.isdisjoint(wait_for_page(page))


@pytest.fixture
def label_in_grid(session, click_cell, press_keys, wait_until_idle, read_prediction_shown):
    """Gives a new class to an image of the browse grid; returns the saved `prediction_shown`."""

    def label_first_match(page, is_labelled=False):
        wait_until_idle(session)
        grid, predictions = page.browse_mode.grid, session.services.predictions.predict_visible()
        mask = session.snapshot.labelled_mask if is_labelled else predictions.class_ids >= 0
        click_cell(grid, int(np.flatnonzero(mask[grid.rows])[0]))
        press_keys(*"new", "Return")
        return read_prediction_shown(session)

    return label_first_match


def test_prediction_shown_follows_captions_and_query(switch_page, label_in_grid):
    page = switch_page("Review")
    assert not label_in_grid(page, is_labelled=True)
    assert label_in_grid(page)
    page.browse_mode.predictions_checkbox.click()
    assert not label_in_grid(page)
    page.show_query(Query("least-sure"))
    assert label_in_grid(page)


@pytest.mark.parametrize(("mode", "expected"), [("prediction", True), ("label", False)])
def test_prediction_shown_follows_map_colors(
    session, switch_page, label_in_grid, drag_mouse, wait_until, wait_until_idle, mode, expected
):
    review_page = switch_page("Review")
    review_page.browse_mode.predictions_checkbox.click()
    map_page = switch_page("Map")
    map_page.set_color_mode(mode)
    wait_until_idle(session)
    rect = map_page.canvas.rect()
    corners = [QPoint(1, 1), rect.topRight(), rect.bottomRight(), rect.bottomLeft()]
    drag_mouse(map_page.canvas, corners, Qt.ShiftModifier)
    wait_until(review_page.isVisible)
    assert label_in_grid(review_page) == expected


def test_confusion_cell_sets_prediction_shown(session, switch_page, label_in_grid, wait_until_idle):
    session.project.set_reference(session.project.folder)
    review_page = switch_page("Review")
    review_page.browse_mode.predictions_checkbox.click()
    results_page = switch_page("Results")
    results_page.show_tab("confusion")
    wait_until_idle(session)
    view = results_page.confusion_tab.matrix_view
    QTest.mouseClick(view.viewport(), Qt.LeftButton, pos=view.get_cell_rect((0, 0)).center())
    assert label_in_grid(review_page)


def test_prediction_shown_follows_label_page_hint(
    window, session, label_with_truth, wait_for_image, wait_until, press_keys, read_prediction_shown
):
    page, flags = window.workspace.label_page, set()
    for _ in range(10):
        wait_for_image(window)
        expected = session.queue.current_entry.kind != "check"
        if expected:
            wait_until(lambda: page.caption_bar.get_text().startswith("The model guesses"))
        label_with_truth(window, 1)
        assert read_prediction_shown(session) == expected
        flags.add(expected)
    assert flags == {True, False}
    press_keys("Ctrl+T")
    for _ in range(3):  # the first image may have shown its hint already
        label_with_truth(window, 1)
    assert not read_prediction_shown(session)
