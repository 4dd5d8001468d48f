import shutil

import numpy as np
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from llr_labeler.domain.annotations import Status
from llr_labeler.gui.review.grid import ThumbnailGrid
from llr_labeler.gui.review.tile_renderer import TileRenderer
from llr_labeler.services.review import VIEWS, Query


def get_selected_indices(grid):
    return np.flatnonzero(grid.selection.mask).tolist()


def test_mouse_selection(session, show_review_page, click_cell, drag_mouse):
    grid = show_review_page(session).browse_mode.grid
    click_cell(grid, 1)
    click_cell(grid, 4, Qt.ShiftModifier)
    assert get_selected_indices(grid) == [1, 2, 3, 4]
    click_cell(grid, 2, Qt.ControlModifier)
    assert get_selected_indices(grid) == [1, 3, 4]
    stride = grid.grid_geometry.column_count
    drag_mouse(grid.viewport(), [grid.get_cell_rect(index).center() for index in (1, stride + 2)])
    assert get_selected_indices(grid) == [1, 2, stride + 1, stride + 2]
    QTest.mouseClick(grid.viewport(), Qt.LeftButton, pos=QPoint(1, 1))
    assert get_selected_indices(grid) == []


def test_keyboard_selection(session, show_review_page, press_keys):
    grid = show_review_page(session).browse_mode.grid
    press_keys("Right", "Right", "Shift+Down")
    assert get_selected_indices(grid) == list(range(1, grid.grid_geometry.column_count + 2))
    press_keys("End")
    assert get_selected_indices(grid) == [59]
    assert grid.viewport().rect().contains(grid.get_cell_rect(59))
    press_keys("Ctrl+A")
    assert len(get_selected_indices(grid)) == 60
    press_keys("Escape")
    assert get_selected_indices(grid) == []


def test_million_cell_grid_paints_only_visible_cells(session, qtbot, monkeypatch):
    painted_rows = []
    monkeypatch.setattr(
        TileRenderer, "paint_tile", lambda self, painter, rect, row, *_: painted_rows.append(row)
    )
    grid = ThumbnailGrid(TileRenderer(session), 100)
    qtbot.addWidget(grid)
    grid.resize(800, 600)
    grid.show()
    grid.set_rows(np.arange(1_000_000))
    grid.select_all()
    QTest.keyClick(grid, Qt.Key_End, Qt.ControlModifier)
    painted_rows.clear()
    grid.grab()
    assert 999_999 in painted_rows
    assert len(painted_rows) < 60
    assert len(grid.selected_rows) == 1_000_000


def test_labelling_selection_is_one_undo_step(
    session, show_review_page, click_cell, wait_until_idle
):
    page = show_review_page(session)
    grid = page.browse_mode.grid
    click_cell(grid, 0)
    click_cell(grid, 4, Qt.ShiftModifier)
    page.assign_class("<b>bars")
    wait_until_idle(session)
    assert list(session.project.labels.values()) == ["<b>bars"] * 5
    assert grid.rows.tolist() == list(range(60))
    session.undo_step()
    wait_until_idle(session)
    assert session.project.labels == {}


def test_skip_junk_and_unlabel_set_status(session, show_review_page, click_cell, wait_until_idle):
    page = show_review_page(session)
    for annotate_selection, expected_status in (
        (page.skip_images, Status.SKIPPED),
        (page.junk_images, Status.JUNK),
        (page.unlabel_images, Status.UNANNOTATED),
    ):
        click_cell(page.browse_mode.grid, 2)
        annotate_selection()
        wait_until_idle(session)
        assert session.snapshot.get_status(2) == expected_status


def test_preview_follows_focus(session, show_review_page, click_cell, press_keys):
    mode = show_review_page(session).browse_mode
    click_cell(mode.grid, 3)
    press_keys("Space", "Right")
    assert mode.preview.isVisible()
    assert mode.grid.focused_row == 4
    mode.preview.grab()
    press_keys("Space")
    assert mode.preview.isHidden()


def test_larger_thumbnails_reduce_column_count(session, show_review_page, press_keys):
    grid = show_review_page(session).browse_mode.grid
    initial_count = grid.grid_geometry.column_count
    press_keys("Ctrl+=", "Ctrl+=", "Ctrl+=")
    assert grid.grid_geometry.column_count < initial_count


def test_filters_restrict_rows(
    session, label_examples, show_review_page, select_option, press_keys, wait_until, get_true_class
):
    labelled_rows = label_examples(session)
    mode = show_review_page(session).browse_mode
    filter_bar, grid, empty_state = mode.filter_bar, mode.grid, mode.overlay.empty_state
    select_option(filter_bar.class_combo_box, "dots")
    wait_until(lambda: len(grid.rows) == 20)
    assert {get_true_class(session, row) for row in grid.rows} == {"dots"}
    press_keys("Ctrl+Shift+F")
    select_option(filter_bar.source_combo_box, "Labelled by people")
    wait_until(lambda: grid.rows.tolist() == labelled_rows[3:6])
    filter_bar.clear_filters()
    press_keys("Ctrl+Shift+F", "5", "8", "Return")
    wait_until(lambda: list(map(session.get_display_path, grid.rows)) == ["dots/58.png"])
    assert grid.hasFocus()
    QTest.keyClicks(filter_bar.subdirectory_field, "top")
    wait_until(lambda: empty_state.title_label.text() == "No images match")
    empty_state.buttons[0].click()
    wait_until(lambda: len(grid.rows) == 60)
    filter_bar.max_confidence_field.setValue(1)
    wait_until(empty_state.isVisible)


def test_similar_view_starts_with_query_image(
    session, show_review_page, click_cell, press_keys, wait_until_idle, get_true_class
):
    grid = show_review_page(session).browse_mode.grid
    click_cell(grid, 21)
    press_keys("Ctrl+L")
    wait_until_idle(session)
    assert grid.rows[0] == 21
    assert {get_true_class(session, row) for row in grid.rows[:20]} == {"dots"}


def test_duplicates_are_labelled_by_group(
    image_directory, open_session, show_review_page, click_cell, wait_until_idle
):
    sources = {"a.png": "top/2.png", "b.png": "top/2.png", "c.png": "dots/1.png"}
    for path, source_path in sources.items():
        shutil.copy(image_directory / source_path, image_directory / path)
    session = open_session(image_directory)
    page = show_review_page(session, Query("duplicates"))
    click_cell(page.browse_mode.grid, 1)
    page.assign_class("top")
    page.assign_class("dots")
    wait_until_idle(session)
    assert session.project.labels == {
        **dict.fromkeys(["a.png", "b.png", "top/2.png"], "top"),
        **dict.fromkeys(["c.png", "dots/1.png"], "dots"),
    }


def test_each_view_shows_images_or_empty_state(
    session, label_examples, show_review_page, wait_until_idle
):
    page = show_review_page(session)
    empty_state = page.browse_mode.overlay.empty_state
    for has_labels in (False, True):
        if has_labels:
            label_examples(session)
        for view in VIEWS:
            page.show_query(Query(view))
            wait_until_idle(session)
            assert empty_state.isVisible() != bool(len(page.browse_mode.grid.rows))
            if empty_state.isVisible():
                assert empty_state.text_label.text()
                assert empty_state.buttons[0].isVisible()
                assert "could not" not in empty_state.title_label.text()
