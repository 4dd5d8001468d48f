"""The page that is shown while no project is open."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QPushButton, QWidget

from llr_labeler.gui import theme
from llr_labeler.gui.preferences import RecentProject, load_recent_projects
from llr_labeler.gui.widgets import (
    ElidedLabel,
    create_button,
    create_column,
    create_frame,
    create_label,
    create_row,
)


class StartPage(QWidget):
    def __init__(
        self,
        on_browse: Callable[[], None],
        on_demo: Callable[[], None],
        on_recent: Callable[..., None],
    ) -> None:
        """`on_recent` is called with the fields of the `RecentProject` that was clicked."""
        super().__init__()
        self._on_recent = on_recent
        logo = create_label()
        logo.setPixmap(theme.load_app_icon().pixmap(64))
        subtitle = create_label(
            "Label the few images that teach the most, and let it predict the rest.", "muted"
        )
        titles = create_column(
            None, create_label("LLR Labeler", "title"), subtitle, None, spacing=2
        )
        header = create_row(logo, titles, None, spacing=14)
        prompt = create_label("Drop a folder of images here", "heading")
        privacy_note = create_label(
            "Your images are never changed, and never leave this computer.", "muted"
        )
        for label in (prompt, privacy_note):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.open_button = create_button("Open a folder…", on_browse, "primary")
        self.demo_button = create_button("Try the demo", on_demo)
        buttons = create_row(None, self.open_button, self.demo_button, None, margins=(0, 8))
        dropzone = create_frame(
            "dropzone", create_column(prompt, privacy_note, buttons, margins=(24, 34))
        )
        self.recent_buttons: list[QPushButton] = []
        self._recent_heading = create_label("Recent folders", "muted")
        self._recent_heading.setContentsMargins(10, 0, 0, 4)
        self._recent_layout = create_column(self._recent_heading, spacing=0)
        content = QWidget()
        content.setFixedWidth(600)
        content.setLayout(create_column(header, dropzone, self._recent_layout, spacing=22))
        self.setLayout(create_column(None, create_row(None, content, None), None))

    def showEvent(self, event: QShowEvent) -> None:
        for button in self.recent_buttons:
            button.hide()
            button.deleteLater()
        self.recent_buttons = list(map(self._create_recent_button, load_recent_projects()))
        for button in self.recent_buttons:
            self._recent_layout.addWidget(button)
        self._recent_heading.setVisible(bool(self.recent_buttons))

    def _create_recent_button(self, project: RecentProject) -> QPushButton:
        button = create_button("", partial(self._on_recent, *project), "flat")
        title_label, location_label = ElidedLabel(), ElidedLabel("muted")
        title_label.setText(project.title)
        location_label.setText(str(project.image_directory.parent))
        location_label.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        button.setAccessibleName(project.title)
        button.setFixedHeight(34)
        layout = create_row(title_label, location_label, spacing=24, margins=(10, 0))
        layout.setStretchFactor(location_label, 1)
        button.setLayout(layout)
        return button
