"""The Review page: the browse and confirm modes under one toolbar."""

from functools import partial

from PySide6.QtWidgets import QAbstractButton, QApplication, QStackedWidget

from llr_labeler.gui.actions import Action
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.page import Page
from llr_labeler.gui.review.audit_workflow import advance_audit
from llr_labeler.gui.review.browse_mode import BrowseMode
from llr_labeler.gui.review.confirm_mode import ConfirmMode
from llr_labeler.gui.review.mode import ReviewMode
from llr_labeler.gui.toolbar import SegmentedControl, create_toolbar
from llr_labeler.gui.widgets import create_button, create_column
from llr_labeler.services.review import VIEWS, Query


class ReviewPage(Page):
    accepts_annotations = True

    def __init__(self, session: ProjectSession) -> None:
        super().__init__(session)
        self.browse_mode, self.confirm_mode = BrowseMode(session), ConfirmMode(session)
        self.current_mode: ReviewMode = self.browse_mode
        self.mode_control = SegmentedControl(
            {"Browse": self.start_browsing, "Confirm": self.start_confirming}
        )
        self._stack = QStackedWidget()
        self._stack.addWidget(self.browse_mode)
        self._stack.addWidget(self.confirm_mode)
        toolbar = create_toolbar(
            self.mode_control,
            self.browse_mode.toolbar_widget,
            self.confirm_mode.toolbar_widget,
            create_button("Accept the rest…", partial(advance_audit, session, self)),
        )
        self.setLayout(create_column(toolbar, self._stack, spacing=0))
        self.start_browsing()

    def show_query(self, query: Query) -> None:
        self.browse_mode.show_query(query)
        self.start_browsing()

    def start_browsing(self) -> None:
        self._switch_mode(self.browse_mode, self.confirm_mode)

    def start_confirming(self) -> None:
        self._switch_mode(self.confirm_mode, self.browse_mode)

    def assign_class(self, class_name: str) -> None:
        self.current_mode.assign_class(class_name)

    def skip_images(self) -> None:
        self.current_mode.skip_images()

    def junk_images(self) -> None:
        self.current_mode.junk_images()

    def unlabel_images(self) -> None:
        self.current_mode.unlabel_images()

    def create_actions(self) -> list[Action]:
        def has_images() -> bool:
            return self.current_mode.grid.focused_row is not None

        def has_suggestions() -> bool:
            mode = self.current_mode
            return has_images() and (
                mode is self.confirm_mode or bool(mode.grid.renderer.suggestions)
            )

        def step_thumbnail_size(step_count: int) -> None:
            self.current_mode.step_thumbnail_size(step_count)

        def toggle_preview() -> None:
            self.current_mode.preview.toggle_visibility()

        create_size_action = partial(Action, group="view", auto_repeat=True)
        return [
            Action(
                "Confirm the page, or take the suggestion",
                self._handle_return,
                ("Return", "Enter"),
                "annotate",
            ),
            Action(
                "Not this class, or keep my label",
                lambda: self.current_mode.reject_suggestions(),
                ("Backspace",),
                "annotate",
                has_suggestions,
            ),
            Action(
                "Select all",
                lambda: self.current_mode.grid.select_all(),
                ("Ctrl+A",),
                "select",
                has_images,
            ),
            Action("Select none", lambda: self.current_mode.handle_escape(), ("Escape",), "select"),
            Action("Large preview", toggle_preview, ("Space",), "view", has_images),
            create_size_action(
                "Larger thumbnails", partial(step_thumbnail_size, 1), ("Ctrl++", "Ctrl+=")
            ),
            create_size_action("Smaller thumbnails", partial(step_thumbnail_size, -1), ("Ctrl+-",)),
            Action(
                "Show or hide predictions", self.browse_mode.predictions_checkbox.toggle, (), "view"
            ),
            Action(
                "Refresh the images",
                lambda: self.current_mode.reload_images(),
                ("Ctrl+Shift+R",),
                "view",
            ),
            Action("Browse images", self.start_browsing, ("Ctrl+B",)),
            Action("Filter…", self._focus_filter, ("Ctrl+Shift+F",)),
            Action(
                "Find similar images", self._find_similar_images, ("Ctrl+L",), is_enabled=has_images
            ),
            *(
                Action(f"Find {VIEWS[view].lower()}", partial(self.show_query, Query(view)))
                for view in ("duplicates", "suspects", "disagreements")
            ),
        ]

    def _handle_return(self) -> None:
        """Return clicks a focused button. In a filter field, it only moves focus to the grid."""
        focus_widget = QApplication.focusWidget()
        if isinstance(focus_widget, QAbstractButton):
            focus_widget.click()
        elif focus_widget is None or not self.browse_mode.filter_bar.isAncestorOf(focus_widget):
            self.current_mode.accept_suggestions()
        self.current_mode.setFocus()

    def _focus_filter(self) -> None:
        self.start_browsing()
        self.browse_mode.filter_bar.focus_file_name()

    def _find_similar_images(self) -> None:
        if (row := self.current_mode.grid.focused_row) is not None:
            self.show_query(Query("similar", [row]))

    def _switch_mode(self, mode: ReviewMode, inactive_mode: ReviewMode) -> None:
        self.current_mode = mode
        inactive_mode.toolbar_widget.hide()  # first, or the toolbar would widen the window
        mode.toolbar_widget.show()
        self._stack.setCurrentWidget(mode)
        self.mode_control.set_current_index(self._stack.currentIndex())
        self.setFocusProxy(mode.grid)
        if self.isVisible():
            mode.setFocus()
