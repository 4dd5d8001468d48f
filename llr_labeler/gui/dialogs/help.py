"""The keyboard shortcuts dialog and the About dialog."""

from importlib.metadata import PackageNotFoundError, version

from PySide6.QtWidgets import QGridLayout, QWidget

from llr_labeler.gui.dialogs.basic import Dialog, show_dialog
from llr_labeler.gui.error_handler import get_log_file
from llr_labeler.gui.widgets import create_label

_CLASS_KEYS_TEXT = (
    "A class's digit or letter labels with it. Any other letter, or Shift and a letter, starts "
    "typing a class's name. These are the other keys of the page in front."
)


def show_shortcuts_dialog(parent: QWidget, shortcuts: list[tuple[str, list[str]]]) -> None:
    dialog, grid = Dialog(parent, "Keyboard shortcuts", _CLASS_KEYS_TEXT), QGridLayout()
    grid.setHorizontalSpacing(22)
    grid.setVerticalSpacing(4)
    row_count = (len(shortcuts) + 1) // 2
    for index, (title, keys) in enumerate(shortcuts):
        column, row = divmod(index, row_count)
        grid.addWidget(create_label(title), row, 2 * column)
        grid.addWidget(create_label("  or  ".join(keys[:2]), "muted"), row, 2 * column + 1)
    dialog.body.addLayout(grid)
    dialog.add_button("Close", dialog.reject, rejects=True)
    dialog.open()


def show_about_dialog(parent: QWidget) -> None:
    try:
        package_version = version("llr-labeler")
    except PackageNotFoundError:  # running from a checkout
        package_version = ""
    text = (
        "Labels a folder of images with as few key presses as possible. Your images and labels "
        f"stay on this computer.\n\nUnexpected errors are logged in {get_log_file()}."
    )
    show_dialog(parent, f"LLR Labeler {package_version}", text)
