"""The widget of an open project: the class panel, the pages, the banners and the status bar."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from PySide6.QtWidgets import QButtonGroup, QFrame, QSpinBox, QStackedWidget, QWidget

from llr_labeler.gui.actions import Action, ActionRegistry
from llr_labeler.gui.banners import BannerStack
from llr_labeler.gui.class_panel import ClassPanel
from llr_labeler.gui.controllers.accuracy import AccuracyController
from llr_labeler.gui.controllers.extraction import ExtractionController
from llr_labeler.gui.controllers.image_files import ImageFileNotifier
from llr_labeler.gui.controllers.imports import ImportController
from llr_labeler.gui.controllers.jobs import JobRunner
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.controllers.storage_monitor import StorageMonitor
from llr_labeler.gui.dialogs.basic import FormDialog, show_dialog
from llr_labeler.gui.dialogs.export import ExportDialog
from llr_labeler.gui.empty_state import EmptyState
from llr_labeler.gui.keys import ClassKeyFilter
from llr_labeler.gui.label import LabelPage
from llr_labeler.gui.page import Page
from llr_labeler.gui.pixmap_cache import PixmapCache
from llr_labeler.gui.review import advance_audit
from llr_labeler.gui.status_bar import StatusBar
from llr_labeler.gui.widgets import (
    ScopedCallback,
    create_action_button,
    create_column,
    create_frame,
    create_row,
)
from llr_labeler.project import Project
from llr_labeler.services.review import Query

PAGE_NAMES = ("Label", "Review", "Map", "Results")
_PAGE_JOB = "page"
_MIN_LABELS_TO_CONFIRM = 30
_MAX_CHECK_COUNT = 1000


class Workspace(QWidget):
    """Like a `Page`, it must not be part of a reference cycle once Qt has destroyed it."""

    def __init__(
        self,
        project: Project,
        action_registry: ActionRegistry,
        on_rescan: Callable[[], None],
        on_restore: Callable[[], None],
    ) -> None:
        super().__init__()
        jobs = JobRunner()  # without a parent, because its workers outlive the widgets
        jobs.pause_until_idle()
        self.session = session = ProjectSession(project, jobs, self)
        self.banners = BannerStack()
        self.accuracy_controller = AccuracyController(session)
        self.extraction_controller = ExtractionController(session, self.banners)
        self.extraction_controller.start_extraction()
        self.storage_monitor = StorageMonitor(session, self.banners, on_restore)
        self.image_file_notifier = ImageFileNotifier(session, self.banners, on_rescan)
        self.import_controller = ImportController(session, self.banners)
        self.class_panel = ClassPanel(session)
        on_export = ScopedCallback(self)
        on_export.set_callback(self._show_export_dialog)
        self.label_page = LabelPage(self.extraction_controller, on_export.trigger, on_rescan)
        self.status_bar = StatusBar(
            session,
            self.accuracy_controller,
            self._show_accuracy_dialog,
            self.label_page.queue_controller.revisit_skipped,
            self.image_file_notifier.show_unreadable_files,
        )
        self.pages: dict[str, Page] = {"Label": self.label_page}
        self.current_page: Page | None = None  # None while a page's module is being imported
        self._action_registry = action_registry
        self._loading_page = EmptyState()
        self._stack = QStackedWidget()
        self._stack.addWidget(self.label_page)
        self._stack.addWidget(self._loading_page)
        page_actions = [
            Action(name, partial(self.show_page, name), (f"Ctrl+{number}",), "pages")
            for number, name in enumerate(PAGE_NAMES, 1)
        ]
        confirm = Action("Confirm predictions", self._start_confirming, ("Ctrl+R",), "accept")
        export = Action("Export…", self._show_export_dialog, ("Ctrl+E",), "transfer")
        tab_bar = self._create_tab_bar(page_actions, confirm, export)
        page_area = create_column(tab_bar, self.banners, self._stack, spacing=0)
        page_area.setStretchFactor(self._stack, 1)
        body = create_row(self.class_panel, page_area, spacing=0)
        self.setLayout(create_column(body, self.status_bar, spacing=0))
        ClassKeyFilter(self).key_pressed.connect(self.class_panel.handle_key)
        self.class_panel.class_selected.connect(self._on_class_selected)
        self.class_panel.focus_released.connect(self.focus_page)
        session.review_requested.connect(self._show_query)
        session.label_page_requested.connect(lambda: self.show_page("Label"))
        session.audit_answered.connect(self._advance_audit)
        session.snapshot_changed.connect(self._update_confirm_button)
        actions = [*page_actions, *self._create_actions(confirm, export, on_rescan)]
        action_registry.set_actions("project", actions)
        self.show_page("Label")

    def show_page(self, name: str, on_shown: Callable[[Any], object] | None = None) -> None:
        """On first use, a worker imports the page's module. `on_shown` receives the page."""
        jobs = self.session.jobs
        self._tabs.button(PAGE_NAMES.index(name)).setChecked(True)
        jobs.cancel(_PAGE_JOB)
        self.current_page = page = self.pages.get(name)
        if page is None:
            self._loading_page.show_progress()
            module_name = f"llr_labeler.gui.{name.lower()}"
            jobs.submit(
                _PAGE_JOB,
                lambda _: getattr(import_module(module_name), f"{name}Page"),
                lambda page_class: self._add_page(name, page_class, on_shown),
            )
        elif on_shown:
            on_shown(page)
        self._stack.setCurrentWidget(page or self._loading_page)
        self._action_registry.set_actions("page", page.create_actions() if page else [])
        self._update_confirm_button()
        self.focus_page()

    def focus_page(self) -> None:
        (self.current_page or self).setFocus()

    def begin_shutdown(self) -> Callable[[], None]:
        """Cancel all jobs, and return the function that completes the shutdown.

        Call that on another thread: it backs up the project file and joins the workers.
        """
        session, pixmap_caches = self.session, self.findChildren(PixmapCache)
        self._action_registry.set_actions("project", [])
        self._action_registry.set_actions("page", [])
        self.hide()
        for pixmap_cache in pixmap_caches:
            pixmap_cache.close(wait=False)
        session.cancel_jobs()

        def complete_shutdown() -> None:
            session.close()
            for pixmap_cache in pixmap_caches:
                pixmap_cache.close()

        return complete_shutdown

    def _add_page(
        self, name: str, page_class: type[Page], on_shown: Callable[[Any], object] | None
    ) -> None:
        self.session.jobs.pause_until_idle()
        page = self.pages[name] = page_class(self.session)
        self._stack.addWidget(page)
        self.show_page(name, on_shown)

    def _create_tab_bar(
        self, page_actions: list[Action], confirm: Action, export: Action
    ) -> QFrame:
        self._tabs = QButtonGroup(self)
        tabs = [create_action_button(action, action.title, "tab") for action in page_actions]
        for index, tab in enumerate(tabs):
            tab.setCheckable(True)
            self._tabs.addButton(tab, index)
        self._confirm_button = create_action_button(confirm, confirm.title, "flat", "checks")
        export_button = create_action_button(export, "Export", "flat", "export")
        items = (*tabs, None, self._confirm_button, export_button)
        return create_frame("toolbar", create_row(*items, spacing=2, margins=(8, 0)))

    def _create_actions(
        self, confirm: Action, export: Action, on_rescan: Callable[[], None]
    ) -> list[Action]:
        session, imports = self.session, self.import_controller
        save_as = self.storage_monitor.show_save_as_dialog
        revisit_skipped = self.label_page.queue_controller.revisit_skipped

        def create_annotation_action(title: str, method_name: str, *keys: str) -> Action:
            return Action(
                title,
                lambda: getattr(self.current_page, method_name)(),
                keys,
                "annotate",
                lambda: self.current_page and self.current_page.accepts_annotations,
            )

        return [
            Action("Import labels…", imports.show_import_file_dialog, ("Ctrl+I",), "transfer"),
            Action(
                "Import class subfolders…", imports.show_import_directory_dialog, (), "transfer"
            ),
            Action("Merge another project file…", imports.show_merge_dialog, (), "transfer"),
            export,
            Action("Rescan the folder", on_rescan, ("F5",), "project"),
            Action("Save the project elsewhere…", save_as, (), "project"),
            Action("Undo", session.undo_step, ("Ctrl+Z",), "history"),
            Action("Redo", session.redo_step, ("Ctrl+Shift+Z", "Ctrl+Y"), "history"),
            create_annotation_action("Skip", "skip_images", "Space", "Ctrl+K"),
            create_annotation_action("Mark as junk", "junk_images", "Delete", "Shift+Backspace"),
            create_annotation_action("Remove label", "unlabel_images", "Ctrl+Backspace"),
            *self.class_panel.create_actions(),
            Action("Ask for more checks…", self._show_checks_dialog, (), "accuracy"),
            Action("Reference labels…", self._show_reference_dialog, (), "accuracy"),
            confirm,
            Action("Accept the rest…", self._advance_audit, ("Ctrl+Shift+A",), "accept"),
            Action(
                "Withdraw accepted predictions",
                lambda: session.submit_edit(session.services.audits.withdraw_acceptances),
                group="accept",
                is_enabled=lambda: session.snapshot.acceptances,
            ),
            Action("Revisit skipped images", revisit_skipped, (), "images"),
            Action(
                "List unreadable files…",
                self.image_file_notifier.show_unreadable_files,
                group="images",
                is_enabled=lambda: session.services.extraction.unreadable_count,
            ),
        ]

    def _on_class_selected(self, class_name: str) -> None:
        session = self.session
        if self.current_page and self.current_page.accepts_annotations:
            self.current_page.assign_class(class_name)
        elif session.find_class(class_name):
            session.show_status_message("Images are labelled on the Label and Review pages.")
        else:
            session.submit_edit(lambda: session.services.classes.add_classes([class_name]))

    def _show_query(self, query: Query) -> None:
        self.show_page("Review", lambda page: page.show_query(query))

    def _start_confirming(self) -> None:
        self.show_page("Review", lambda page: page.start_confirming())

    def _advance_audit(self) -> None:
        advance_audit(self.session, self)

    def _update_confirm_button(self) -> None:
        labelled_count = sum(self.session.snapshot.class_counts.values())
        self._confirm_button.setVisible(
            labelled_count >= _MIN_LABELS_TO_CONFIRM and self.current_page is self.label_page
        )

    def _show_export_dialog(self) -> None:
        ExportDialog(self, self.session).open()

    def _show_reference_dialog(self) -> None:
        self.import_controller.show_reference_dialog(self.accuracy_controller.uses_reference)

    def _show_accuracy_dialog(self) -> None:
        if self.accuracy_controller.uses_reference:
            self._show_reference_dialog()
            return
        show_dialog(
            self,
            "Accuracy by checks",
            "Some images are drawn at random and shown without a hint. How often the model agrees "
            "with you on those estimates its accuracy on all the unlabelled images. The range is "
            "a 95% interval, and more checks narrow it.",
            ("More checks…", self._show_checks_dialog),
            ("Reference labels…", self._show_reference_dialog),
        )

    def _show_checks_dialog(self) -> None:
        count_box = QSpinBox(minimum=1, maximum=_MAX_CHECK_COUNT, value=20, singleStep=10)
        dialog = FormDialog(
            self,
            "More checks",
            "Start",
            lambda: self.label_page.queue_controller.request_checks(count_box.value()),
            "Random images, shown next and without a hint. They narrow the accuracy’s range.",
        )
        dialog.add_field("Images", count_box)
        count_box.selectAll()
        dialog.open()
