import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog

from llr_labeler.gui import theme
from llr_labeler.gui.map import MapPage, overlays
from llr_labeler.gui.map.color_modes import COLOR_MODE_TITLES, get_neutral_color
from llr_labeler.gui.map.rendering import Scene, Viewport, render_frame
from llr_labeler.gui.map.toy_window import ToyWindow


@pytest.fixture
def page(session, label_examples, show_page, wait_until_idle, wait_until):
    label_examples(session)
    page = show_page(MapPage(session))
    wait_until(lambda: page.canvas.frame)
    wait_until_idle(session)
    return page


def get_screen_point(canvas, row):
    return QPoint(*canvas.viewport.map_to_screen(canvas.scene.positions[row]).astype(int).tolist())


def test_color_modes_differ_and_match_class_colors(page, session, select_option, wait_until_idle):
    canvas, color_assignments = page.canvas, set()
    for title in COLOR_MODE_TITLES.values():
        select_option(page.mode_combo_box, title)
        wait_until_idle(session)
        color_assignments.add(canvas.scene.color_indices.tobytes())
    assert len(color_assignments) == len(COLOR_MODE_TITLES)
    select_option(page.mode_combo_box, "Label")
    wait_until_idle(session)
    scene = canvas.scene
    assert scene.get_color(0) == theme.get_class_color(session.find_class("bars").colour)
    assert scene.get_color(10) == get_neutral_color()
    top_row = scene.draw_order[-1]
    pixel = canvas.grab().toImage().pixel(get_screen_point(canvas, top_row))
    assert pixel == scene.get_color(top_row).rgb()
    assert [title for title, _ in page.legend.entries] == ["unlabelled", "bars", "dots", "top"]


def test_proposals_are_numbered_in_order(page, session, wait_until_idle, get_true_class):
    rows = [entry.row for entry in session.queue.fetch_batch() if entry.kind == "proposal"]
    session.label_rows(rows[:1], get_true_class(session, rows[0]))
    wait_until_idle(session)
    page.refresh()
    wait_until_idle(session)
    canvas = page.canvas
    assert canvas.proposal_rows.tolist() == rows
    indices = overlays.find_badge_indices(canvas.viewport, canvas.scene, canvas.proposal_rows)
    assert indices.tolist() == list(range(10))
    image_with_badges = canvas.grab().toImage()
    QTest.mouseClick(page.badges_button, Qt.LeftButton)
    assert canvas.grab().toImage() != image_with_badges


def test_hover_card_loads_thumbnail(page, session, qtbot):
    canvas = page.canvas
    row, plain_image = canvas.scene.draw_order[-1], canvas.grab().toImage()
    with qtbot.waitSignal(session.thumbnails.loaded, timeout=60_000) as signal:
        QTest.mouseMove(canvas, get_screen_point(canvas, row))
        assert canvas.hovered_row == row
        assert canvas.grab().toImage() != plain_image
    assert signal.args == [row]


def test_lasso_opens_enclosed_rows_in_review(page, session, drag_mouse, qtbot):
    canvas = page.canvas
    center_x, bottom = canvas.width() // 2, canvas.height()
    corners = [QPoint(1, 1), QPoint(center_x, 1), QPoint(center_x, bottom), QPoint(1, bottom)]
    with qtbot.waitSignal(session.review_requested, timeout=60_000) as signal:
        drag_mouse(canvas, corners, Qt.ShiftModifier)
    expected_rows = [row for row in range(60) if get_screen_point(canvas, row).x() < center_x]
    assert 0 < len(expected_rows) < 60
    assert signal.args[0].rows.tolist() == expected_rows


def test_pan_and_zoom_reveal_non_overlapping_thumbnails(
    page, session, drag_mouse, press_keys, wait_until_idle
):
    canvas = page.canvas
    initial_point = get_screen_point(canvas, 7)
    drag_mouse(canvas, [QPoint(100, 100), QPoint(105, 103), QPoint(110, 105)])
    panned_point = get_screen_point(canvas, 7)
    assert (panned_point - initial_point - QPoint(10, 5)).manhattanLength() <= 2
    assert not len(canvas.thumbnail_rows)
    anchor = QPointF(panned_point)
    wheel_event = QWheelEvent(
        anchor,
        anchor,
        QPoint(),
        QPoint(0, 600),
        Qt.NoButton,
        Qt.NoModifier,
        Qt.NoScrollPhase,
        False,
    )
    QApplication.sendEvent(canvas, wheel_event)
    wait_until_idle(session)
    assert (get_screen_point(canvas, 7) - panned_point).manhattanLength() <= 8
    points = canvas.viewport.map_to_screen(canvas.scene.positions[canvas.thumbnail_rows])
    distances = np.abs(points[:, None] - points).max(axis=2) + 1000 * np.eye(len(points))
    assert distances.min() >= overlays.THUMBNAIL_SIDE
    press_keys("Ctrl+0")
    assert get_screen_point(canvas, 7) == initial_point


def test_comparison_shows_one_strategy_per_pane(page, session, select_option, wait_until_idle):
    labels = session.project.labels
    QTest.mouseClick(page.compare_button, Qt.LeftButton)
    select_option(page.comparison_bar.strategy_combo_boxes[1], "TED")
    wait_until_idle(session)
    for pane, strategy in zip(page.panes, ("llr", "ted"), strict=True):
        assert pane.isVisible()
        expected_rows = session.services.selection.preview_rows(20, strategy)
        assert pane.canvas.proposal_rows.tolist() == expected_rows
    page.canvas.zoom_by(2)
    assert page.panes[1].canvas.zoom == 2
    assert session.project.labels == labels


def test_export_never_overwrites_dataset_image(
    page, session, tmp_path, press_keys, wait_until_idle, monkeypatch, qtbot
):
    def export_map(file):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(file), ""))
        press_keys("Ctrl+P")
        wait_until_idle(session)

    export_map(tmp_path / "map.png")
    with Image.open(tmp_path / "map.png") as image:
        assert image.size == page.figure.size().toTuple()
    dataset_file = session.project.folder / session.get_display_path(0)
    original_content = dataset_file.read_bytes()
    with qtbot.captureExceptions() as errors:
        export_map(dataset_file)
    assert "choose another name" in str(errors[0][1])
    assert dataset_file.read_bytes() == original_content


def test_large_scene_is_rasterized_with_emphasized_points_on_top(qapp):
    positions = np.random.default_rng(0).uniform(-1, 1, (200_000, 2)).astype(np.float32)
    positions[5], positions[6] = 0, np.nan
    emphasis_mask, palette = np.arange(len(positions)) == 5, [QColor("blue"), QColor("red")]
    scene = Scene.from_positions(positions, emphasis_mask.astype(int), palette, emphasis_mask)
    frame = render_frame(scene, Viewport(0, 0, 50, 200, 100), 1.0)
    assert frame.point_count == len(positions) - 1
    assert frame.find_nearest_row(QPointF(100, 50), 3) == 5
    assert frame.image.pixelColor(100, 50) == QColor("red")
    assert frame.image.pixelColor(60, 20) == QColor("blue")
    assert frame.image.pixelColor(10, 50).alpha() == 0


def test_toy_window_shows_four_methods(qtbot, wait_until):
    window = ToyWindow("circles")
    qtbot.addWidget(window)
    window.show()
    wait_until(lambda: len(window.panes) == 4 and all(pane.canvas.frame for pane in window.panes))
    assert [pane.title_label.text() for pane in window.panes][:2] == ["AOD", "TED"]
    assert all(len(pane.canvas.proposal_rows) == 8 for pane in window.panes)
    window.close()
