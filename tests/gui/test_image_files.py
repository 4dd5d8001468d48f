from PIL import Image
from PySide6.QtWidgets import QPlainTextEdit

from llr_labeler.project import Project


def write_gradient(file):
    Image.linear_gradient("L").resize((12, 12)).save(file)


def test_missing_replaced_and_unreadable_files_are_reported(
    image_directory, open_window, wait_for_dialog, click_button, wait_until
):
    with Project.open(image_directory) as project:
        project.label({"bars/0.png": "bars", "dots/1.png": "dots"})
    (image_directory / "bars/0.png").unlink()
    write_gradient(image_directory / "dots/1.png")
    (image_directory / "empty.png").touch()
    window = open_window(image_directory)
    project = window.workspace.session.project
    wait_until(lambda: "replaced" in window.workspace.banners.banners_by_name)
    assert project.labels == {}
    click_button(window, "Keep the labels")
    wait_until(lambda: project.labels == {"dots/1.png": "dots"})
    for button_text, title, expected_line in (
        ("List them", "Missing images: 1", "bars/0.png: bars"),
        ("1 unreadable", "Unreadable files: 1", "empty.png: "),
    ):
        click_button(window, button_text)
        dialog = wait_for_dialog(title)
        assert dialog.findChild(QPlainTextEdit).toPlainText().startswith(expected_line)
        click_button(dialog, "Close")


def test_labelling_overwritten_file_saves_nothing_and_offers_rescan(
    window,
    image_directory,
    label_with_truth,
    wait_for_image,
    press_keys,
    wait_for_dialog,
    click_button,
    wait_until_idle,
):
    labels = label_with_truth(window, 2)
    path, session = wait_for_image(window), window.workspace.session
    wait_until_idle(session)
    write_gradient(image_directory / path)
    press_keys("1")
    dialog = wait_for_dialog("An image file has changed")
    assert path in dialog.text_label.text()
    assert session.project.labels == labels
    click_button(dialog, "Rescan")
    wait_for_image(window)
    session = window.workspace.session
    session.open_label_page(session.services.images.index.find_row(path))
    assert wait_for_image(window) == path
    press_keys("1")
    wait_until_idle(session)
    assert session.project.labels == labels | {path: "bars"}


def test_reencoded_files_keep_labels_and_open_in_review(
    image_directory, open_window, click_button, wait_until
):
    labels, file = {"top/photo.jpg": "top", "bars/0.png": "bars"}, image_directory / "top/photo.jpg"
    image = Image.radial_gradient("L")
    image.save(file, quality=95)
    with Project.open(image_directory, features="pixels") as project:
        project.label(labels)
    image.save(file, quality=80)
    window = open_window(image_directory)
    workspace, session = window.workspace, window.workspace.session
    assert not workspace.banners.banners_by_name["reencoded"].is_alert
    click_button(window, "Show them")
    wait_until(lambda: "Review" in workspace.pages)
    grid = workspace.pages["Review"].browse_mode.grid
    wait_until(lambda: len(grid.rows))
    assert [session.get_display_path(row) for row in grid.rows] == ["top/photo.jpg"]
    assert session.project.labels == labels
