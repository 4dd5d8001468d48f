"""The Results page and its tabs."""

from functools import cached_property, partial

from PySide6.QtWidgets import QStackedWidget

from llr_labeler.gui.actions import Action
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.page import Page
from llr_labeler.gui.results.comparison_tab import ComparisonTab
from llr_labeler.gui.results.confusion_tab import ConfusionTab
from llr_labeler.gui.results.overview_tab import OverviewTab
from llr_labeler.gui.toolbar import SegmentedControl, create_toolbar
from llr_labeler.gui.widgets import create_column

_TAB_TITLES = {
    "overview": "Accuracy",
    "confusion": "Confusion matrix",
    "comparison": "Compare strategies",
}


class ResultsPage(Page):
    """Each tab is constructed when it is first shown."""

    def __init__(self, session: ProjectSession) -> None:
        super().__init__(session)
        self._stack = QStackedWidget()
        self.tab_control = SegmentedControl(
            {title: partial(self.show_tab, name) for name, title in _TAB_TITLES.items()}
        )
        toolbar = create_toolbar(self.tab_control, None)
        self.setLayout(create_column(toolbar, self._stack, spacing=0))
        self.show_tab("overview")

    @cached_property
    def overview_tab(self) -> OverviewTab:
        return OverviewTab(self.session)

    @cached_property
    def confusion_tab(self) -> ConfusionTab:
        return ConfusionTab(self.session)

    @cached_property
    def comparison_tab(self) -> ComparisonTab:
        return ComparisonTab(self.session)

    def show_tab(self, name: str) -> None:
        tab: Page = getattr(self, f"{name}_tab")
        if self._stack.indexOf(tab) < 0:
            self._stack.addWidget(tab)
        self._stack.setCurrentWidget(tab)
        self.tab_control.set_current_index(list(_TAB_TITLES).index(name))
        self.setFocusProxy(tab)
        if self.isVisible():
            tab.setFocus()

    def create_actions(self) -> list[Action]:
        tab_actions = [
            Action(title, partial(self.show_tab, name), group="view")
            for name, title in _TAB_TITLES.items()
        ]
        return [*tab_actions, Action("Run the comparison", self._run_comparison, ("Ctrl+Return",))]

    def _run_comparison(self) -> None:
        self.show_tab("comparison")
        self.comparison_tab.run_comparison()
