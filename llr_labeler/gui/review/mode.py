"""The base class of the Review page's modes: a grid, its preview and the footer's widgets."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSlider, QWidget

from llr_labeler.arrays import Ints
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.loading_overlay import LoadingOverlay
from llr_labeler.gui.page import Page
from llr_labeler.gui.review.grid import ThumbnailGrid
from llr_labeler.gui.review.preview import ImagePreview
from llr_labeler.gui.widgets import ElidedLabel

_THUMBNAIL_SIDES = range(48, 321, 14)


class ReviewMode(Page):
    toolbar_widget: QWidget  # shown in the page's toolbar

    def __init__(self, session: ProjectSession, grid: ThumbnailGrid, job_name: str) -> None:
        super().__init__(session)
        self.grid = grid
        self.overlay = LoadingOverlay(session.jobs, job_name, grid)
        self.preview = ImagePreview(grid)
        self.overlay.add_layer(self.preview)
        self.help_label = ElidedLabel("muted")
        self.size_slider = QSlider(Qt.Orientation.Horizontal)
        self.size_slider.setMaximum(len(_THUMBNAIL_SIDES) - 1)
        self.size_slider.setPageStep(2)
        self.size_slider.setValue(_THUMBNAIL_SIDES.index(grid.thumbnail_side))
        self.size_slider.setFixedWidth(100)
        self.size_slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.size_slider.setToolTip("Thumbnail size")
        self.size_slider.setAccessibleName("Thumbnail size")
        self.size_slider.valueChanged.connect(self.resize_thumbnails)
        self.setFocusProxy(grid)

    def accept_suggestions(self) -> None:
        """Handle Return."""

    def reject_suggestions(self) -> None:
        """Handle Backspace."""

    def reload_images(self) -> None:
        """Handle the Refresh action."""

    def consume_selection(self) -> Ints:
        """Return the target rows of a class key, Skip or Junk, and clear the selection."""
        rows = self.grid.selected_rows
        if not len(rows):
            self.session.show_status_message("Click the images first, then choose their class.")
        self.grid.clear_selection()
        return rows

    def skip_images(self) -> None:
        self.session.skip_rows(self.consume_selection())

    def junk_images(self) -> None:
        self.session.junk_rows(self.consume_selection())

    def unlabel_images(self) -> None:
        self.session.unlabel_rows(self.consume_selection())

    def handle_escape(self) -> None:
        if self.preview.isHidden():
            self.grid.clear_selection()
        self.preview.hide()
        self.grid.setFocus()

    def step_thumbnail_size(self, step_count: int) -> None:
        self.size_slider.setValue(self.size_slider.value() + step_count)

    def resize_thumbnails(self, size_index: int) -> None:
        self.grid.set_thumbnail_side(_THUMBNAIL_SIDES[size_index])
