"""Notifications about image files: missing, replaced, re-encoded, modified or unreadable."""

from collections.abc import Callable
from itertools import islice

from PySide6.QtCore import QObject

from llr_labeler.arrays import Ints
from llr_labeler.errors import FileModifiedError
from llr_labeler.gui.banners import BannerStack
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.dialogs.basic import show_dialog, show_unique_dialog
from llr_labeler.services.review import Query

_MAX_LISTED_FILES = 5000


class ImageFileNotifier(QObject):
    def __init__(
        self, session: ProjectSession, banners: BannerStack, on_rescan: Callable[[], None]
    ) -> None:
        super().__init__(banners)
        self._session = session
        self._banners = banners
        self._on_rescan = on_rescan
        session.file_modified.connect(self._on_file_modified)
        self._show_reencoded_banner()  # first, so that every other notice covers it
        images = session.services.images
        session.jobs.submit(
            "unmatched labels",
            lambda _: images.find_detached_labels(),
            lambda labels: self._show_unmatched_banners(*labels),
        )

    def show_unreadable_files(self) -> None:
        extraction = self._session.services.extraction
        text = "They are left out, and stop nothing else."
        self._session.jobs.submit(
            "unreadable",
            lambda _: extraction.get_unreadable_files(),
            lambda reasons: self._show_file_list("Unreadable files", text, reasons),
        )

    def _on_file_modified(self, error: FileModifiedError) -> None:
        rescan_button = ("Rescan", self._on_rescan)
        show_unique_dialog(self._banners, "An image file has changed", str(error), rescan_button)

    def _show_reencoded_banner(self) -> None:
        rows = self._session.services.images.reencoded_rows
        if len(rows):
            self._banners.show_banner(
                "reencoded",
                f"Labelled images that were saved again or resized: {len(rows):,}. "
                "They look the same, so they keep their labels.",
                ("Show them", lambda: self._review_rows(rows)),
            )

    def _show_unmatched_banners(self, missing: dict[str, str], replaced: dict[str, str]) -> None:
        """Both arguments map a path to its class name."""
        services = self._session.services
        index = services.images.index

        def relabel_replaced_files() -> None:
            _, labels = services.images.find_detached_labels()
            rows = index.get_rows(labels)
            services.annotations.label_rows(rows, list(labels.values()), prediction_shown=False)

        def on_keep_clicked() -> None:
            self._banners.remove_banner("replaced")
            self._session.submit_edit(relabel_replaced_files)

        if missing:
            text = "Their labels are kept, and return with the files under any name."
            self._banners.show_banner(
                "missing",
                f"Labelled images no longer in the folder: {len(missing):,}. {text}",
                ("List them", lambda: self._show_file_list("Missing images", text, missing)),
            )
        if replaced:
            self._banners.show_banner(
                "replaced",
                f"Files that now show a different picture: {len(replaced):,}. "
                "Their labels were set aside.",
                ("Show them", lambda: self._review_rows(index.get_rows(replaced))),
                ("Keep the labels", on_keep_clicked),
            )

    def _review_rows(self, rows: Ints) -> None:
        self._session.open_review(Query("selected", rows.tolist()))

    def _show_file_list(self, title: str, text: str, details_by_path: dict[str, str]) -> None:
        entries = islice(details_by_path.items(), _MAX_LISTED_FILES)
        details = "\n".join(f"{path}: {detail}" for path, detail in entries)
        if len(details_by_path) > _MAX_LISTED_FILES:
            text += f" The first {_MAX_LISTED_FILES:,} are listed."
        show_dialog(self._banners, f"{title}: {len(details_by_path):,}", text, details=details)
