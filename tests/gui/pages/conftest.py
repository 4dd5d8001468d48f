import sqlite3
from contextlib import closing

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from llr_labeler.gui.review import ReviewPage, confirmation_grid


@pytest.fixture
def get_true_class():
    """Returns the class of a row, which is the name of its subdirectory."""
    return lambda session, row: session.get_display_path(row).partition("/")[0]


@pytest.fixture
def label_examples(get_true_class, wait_until_idle):
    """Labels the first `count_per_class` images of each class, and returns their rows."""

    def label_first_rows(session, count_per_class=3):
        rows_by_class = {}
        for row in range(len(session.snapshot)):
            rows_by_class.setdefault(get_true_class(session, row), []).append(row)
        for class_name, rows in rows_by_class.items():
            session.label_rows(rows[:count_per_class], class_name)
        wait_until_idle(session)
        return [row for rows in rows_by_class.values() for row in rows[:count_per_class]]

    return label_first_rows


@pytest.fixture
def read_prediction_shown(wait_until_idle):
    """Returns the `prediction_shown` flag of the latest annotation in the project file."""

    def read_flag(session):
        wait_until_idle(session)
        with closing(sqlite3.connect(session.project.file)) as connection:
            statement = "SELECT prediction_shown FROM annotations ORDER BY id DESC"
            return bool(connection.execute(statement).fetchone()[0])

    return read_flag


@pytest.fixture
def click_cell():
    def send_click(grid, index, modifier=Qt.NoModifier):
        position = grid.get_cell_rect(index).center()
        QTest.mouseClick(grid.viewport(), Qt.LeftButton, modifier, position)

    return send_click


@pytest.fixture
def drag_mouse():
    def send_drag(widget, points, modifier=Qt.NoModifier):
        QTest.mousePress(widget, Qt.LeftButton, modifier, points[0])
        for point in points[1:]:
            QTest.mouseMove(widget, point)
        QTest.mouseRelease(widget, Qt.LeftButton, modifier, points[-1])

    return send_drag


@pytest.fixture
def select_option():
    """Selects the option `title` of a combo box with the arrow keys."""

    def send_arrow_keys(combo_box, title):
        offset = combo_box.findText(title) - combo_box.currentIndex()
        for _ in range(abs(offset)):
            QTest.keyClick(combo_box, Qt.Key_Down if offset > 0 else Qt.Key_Up)
        assert combo_box.currentText() == title

    return send_arrow_keys


@pytest.fixture
def show_review_page(show_page, wait_until_idle):
    def create_page(session, query=None):
        page = show_page(ReviewPage(session))
        if query:
            page.show_query(query)
        wait_until_idle(session)
        return page

    return create_page


@pytest.fixture
def zero_display_time(monkeypatch):
    monkeypatch.setattr(confirmation_grid, "MIN_DISPLAY_SECONDS", 0)


@pytest.fixture
def wait_for_page(wait_until, wait_until_idle):
    """Waits until every image of the confirmation page is confirmable, and returns the rows."""

    def wait_for_paint(page):
        grid = page.confirm_mode.grid
        wait_until(lambda: len(grid.get_confirmable_rows()) == grid.cell_count > 0)
        wait_until_idle(page.session)
        return grid.rows.tolist()

    return wait_for_paint
