import threading

import numpy as np
import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from llr_labeler.domain.annotations import Origin, Status
from llr_labeler.gui.review import confirmation_grid


@pytest.fixture
def image_directory(create_image_directory):
    return create_image_directory(180)


@pytest.fixture
def page(session, label_examples, show_review_page, zero_display_time, wait_for_page):
    label_examples(session)
    page = show_review_page(session)
    QTest.mouseClick(page.mode_control.buttons[1], Qt.LeftButton)
    wait_for_page(page)
    return page


@pytest.fixture
def grid(page):
    return page.confirm_mode.grid


def get_confirmed_rows(session):
    return set(np.flatnonzero(session.snapshot.get_origin_mask(Origin.CONFIRMED)).tolist())


def hover_cell(grid, index):
    QTest.mouseMove(grid.viewport(), grid.get_cell_rect(index).center())


def test_page_fits_viewport_and_enter_confirms_it(
    page, grid, session, press_keys, wait_for_page, get_true_class
):
    rows, viewport_rect = wait_for_page(page), grid.viewport().rect()
    assert len(rows) >= 40
    assert all(viewport_rect.contains(grid.get_cell_rect(index)) for index in range(len(rows)))
    assert grid.verticalScrollBar().maximum() == 0
    class_name = get_true_class(session, rows[0])
    assert page.confirm_mode.question_label.text() == f"Are these all “{class_name}”?"
    next_rows = page.confirm_mode.next_page.rows.tolist()
    press_keys("Return")
    assert grid.rows.tolist() == next_rows
    assert not set(wait_for_page(page)) & set(rows)
    assert get_confirmed_rows(session) == set(rows)
    assert all(session.get_annotation(row) == get_true_class(session, row) for row in rows)


def test_selected_images_are_relabelled_or_rejected(
    page, grid, session, click_cell, press_keys, wait_for_page, wait_until, read_prediction_shown
):
    rows, class_id = wait_for_page(page), page.confirm_mode.page.class_id
    for index in (1, 2, 3, 3):
        click_cell(grid, index)
    page.assign_class("new")
    assert read_prediction_shown(session)
    click_cell(grid, 5)
    wait_until(lambda: page.confirm_mode.next_page)
    assert wait_for_page(page) == rows
    press_keys("Return")
    wait_for_page(page)
    values = [session.get_annotation(rows[index]) for index in (1, 2, 3, 5)]
    assert values == ["new", "new", session.snapshot.classes[class_id].name, Status.UNANNOTATED]
    while rows[5] not in wait_for_page(page):
        press_keys("Return")
    assert page.confirm_mode.page.class_id != class_id


def test_arrow_keys_and_backspace_select_images(page, grid, session, press_keys):
    rows = grid.rows.tolist()
    press_keys("Right", "Right", "Backspace", "Right", "Backspace", "Backspace")
    assert grid.selected_rows.tolist() == rows[1:2]
    page.assign_class("one")
    press_keys("Right")
    page.assign_class("other")
    values = [session.get_annotation(row) for row in rows[:4]]
    assert values == [Status.UNANNOTATED, "one", Status.UNANNOTATED, "other"]


def test_class_key_labels_hovered_image(page, grid, session, press_keys, wait_for_page):
    rows, plain_image = grid.rows.tolist(), grid.grab().toImage()
    hover_cell(grid, 7)
    assert grid.grab().toImage() != plain_image
    page.assign_class("hovered")
    press_keys("Right")
    page.assign_class("focused")
    assert [session.get_annotation(row) for row in rows[7:9]] == ["hovered", "focused"]
    wait_for_page(page)
    press_keys("Return")
    wait_for_page(page)
    page.assign_class("stationary")
    assert not session.edits.unsaved_count


def test_selection_suppresses_hover_outline_and_receives_class_key(page, grid, session, click_cell):
    click_cell(grid, 2)
    QApplication.sendEvent(grid.viewport(), QEvent(QEvent.Leave))
    image_without_hover = grid.grab().toImage()
    hover_cell(grid, 3)
    assert grid.grab().toImage() == image_without_hover
    page.assign_class("selected")
    values = [session.get_annotation(row) for row in grid.rows[2:4].tolist()]
    assert values == ["selected", Status.UNANNOTATED]
    assert grid.is_focus_outlined


def test_class_key_without_target_labels_nothing(page, grid, session):
    hover_cell(grid, 5)
    QApplication.sendEvent(grid.viewport(), QEvent(QEvent.Leave))
    page.assign_class("bars")
    assert not session.edits.unsaved_count


def test_double_enter_confirms_one_page(
    grid, session, press_keys, wait_until, wait_until_idle, monkeypatch
):
    rows = grid.rows.tolist()
    press_keys("Return")
    monkeypatch.setattr(confirmation_grid, "MIN_DISPLAY_SECONDS", 1000)
    wait_until(lambda: len(grid.get_painted_rows()) == grid.cell_count > 0)
    press_keys("Return")
    wait_until_idle(session)
    assert get_confirmed_rows(session) == set(rows)


def test_auto_repeated_enter_is_ignored(
    page, grid, session, press_keys, wait_for_page, wait_until_idle
):
    first_rows = grid.rows.tolist()
    press_keys("Return")
    second_rows = wait_for_page(page)
    for is_auto_repeat, expected in ((True, first_rows), (False, first_rows + second_rows)):
        event = QKeyEvent(QEvent.KeyPress, Qt.Key_Return, Qt.NoModifier, "\r", is_auto_repeat)
        QApplication.sendEvent(grid, event)
        wait_until_idle(session)
        assert get_confirmed_rows(session) == set(expected)


def test_unpainted_page_is_not_confirmed(page, grid, session, wait_until_idle):
    rows = grid.rows.tolist()
    page.confirm_mode.accept_suggestions()
    page.confirm_mode.accept_suggestions()
    wait_until_idle(session)
    assert get_confirmed_rows(session) == set(rows)


@pytest.mark.usefixtures("zero_display_time")
def test_images_without_loaded_thumbnail_are_not_confirmed(
    session, label_examples, show_review_page, press_keys, wait_until, wait_until_idle, monkeypatch
):
    label_examples(session)
    get_pixmap = session.thumbnails.get_pixmap
    monkeypatch.setattr(
        session.thumbnails,
        "get_pixmap",
        lambda row, side: None if row % 2 else get_pixmap(row, side),
    )
    page = show_review_page(session)
    page.start_confirming()
    grid = page.confirm_mode.grid
    wait_until(lambda: grid.cell_count)
    loaded_rows = {row for row in grid.rows.tolist() if row % 2 == 0}
    wait_until(lambda: len(grid.get_confirmable_rows()) == len(loaded_rows))
    press_keys("Return")
    wait_until_idle(session)
    assert get_confirmed_rows(session) == loaded_rows


def test_images_dropped_by_resize_are_not_confirmed(
    page, grid, session, press_keys, wait_for_page, wait_until
):
    rows = grid.rows.tolist()
    page.window().resize(700, 330)
    wait_until(lambda: grid.cell_count < len(rows))
    assert wait_for_page(page) == rows
    visible_rows = rows[: grid.cell_count]
    press_keys("Return")
    wait_for_page(page)
    assert get_confirmed_rows(session) == set(visible_rows)


def test_enter_closes_preview_without_confirming(page, session, press_keys):
    press_keys("Space", "Return")
    assert page.confirm_mode.preview.isHidden()
    assert not session.edits.unsaved_count


def test_undo_restores_page_and_redo_advances(
    page, grid, session, click_cell, press_keys, wait_for_page, wait_until
):
    first_rows = grid.rows.tolist()
    click_cell(grid, 0)
    press_keys("Return")
    second_rows = wait_for_page(page)
    press_keys("Return")
    wait_for_page(page)
    for rows in (second_rows, first_rows):
        session.undo_step()
        wait_until(lambda rows=rows: grid.rows.tolist() == rows)
    assert grid.selected_rows.tolist() == first_rows[:1]
    assert not get_confirmed_rows(session)
    session.redo_step()
    wait_until(lambda: grid.rows.tolist() == second_rows)


def test_unsaved_page_is_excluded_from_next_page(page, grid, session, press_keys, wait_until):
    rows, writer_released = grid.rows.tolist(), threading.Event()
    session.submit_edit(writer_released.wait)
    press_keys("Return")
    try:
        wait_until(lambda: page.confirm_mode.next_page)
        assert not set(page.confirm_mode.next_page.rows.tolist()) & set(rows)
    finally:
        writer_released.set()


def test_class_filter_restricts_pages(
    page, session, select_option, press_keys, wait_for_page, wait_until, get_true_class
):
    select_option(page.confirm_mode.class_combo_box, "top")
    page.setFocus()
    empty_state = page.confirm_mode.overlay.empty_state
    while len(get_confirmed_rows(session)) < 57:
        assert {get_true_class(session, row) for row in wait_for_page(page)} == {"top"}
        press_keys("Return")
        wait_until(lambda: not session.edits.unsaved_count)
    wait_until(empty_state.isVisible)
    wait_until(lambda: empty_state.title_label.text() == "This class is done")
    QTest.mouseClick(empty_state.buttons[0], Qt.LeftButton)
    assert "top" not in {get_true_class(session, row) for row in wait_for_page(page)}


def test_deleting_class_replaces_its_page(page, session, wait_until):
    mode = page.confirm_mode
    deleted_class = session.snapshot.classes[mode.page.class_id]
    session.submit_edit(lambda: session.project.delete_class(deleted_class.name))
    wait_until(lambda: mode.page and mode.page.class_id != deleted_class.id)


def test_pages_cover_all_images_except_pending_checks(
    page, session, press_keys, wait_for_page, wait_until, get_true_class
):
    press_keys("Ctrl+B")
    check_rows = {entry.row for entry in session.queue.fetch_checks(3)}
    page.start_confirming()
    while len(session.snapshot.labelled_rows) < 177:
        assert not set(wait_for_page(page)) & check_rows
        press_keys("Return")
        wait_until(lambda: not session.edits.unsaved_count)
    title_label = page.confirm_mode.overlay.empty_state.title_label
    wait_until(lambda: title_label.text() == "3 images left for the Label page")
    for row in set(range(180)) - check_rows:
        assert session.get_annotation(row) == get_true_class(session, row)


@pytest.mark.usefixtures("zero_display_time")
def test_class_keys_typing_and_undo_in_main_window(
    window, label_examples, press_keys, click_cell, wait_until, wait_for_page
):
    session = window.workspace.session
    label_examples(session)
    press_keys("Ctrl+R")
    wait_until(lambda: "Review" in window.workspace.pages)
    page = window.workspace.current_page
    grid, rows = page.confirm_mode.grid, wait_for_page(page)
    assert len(rows) >= 40
    click_cell(grid, 0)
    press_keys("2")
    click_cell(grid, 1)
    press_keys(*"new", "Return")
    assert wait_for_page(page) == rows
    assert [session.get_annotation(row) for row in rows[:3]] == ["dots", "new", Status.UNANNOTATED]
    press_keys("Return")
    wait_for_page(page)
    assert get_confirmed_rows(session) == set(rows[2:])
    press_keys("Ctrl+Z")
    wait_until(lambda: grid.rows.tolist() == rows)
    assert not get_confirmed_rows(session)
