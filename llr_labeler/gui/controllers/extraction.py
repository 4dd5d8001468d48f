"""Feature extraction in the background, the consent to its download, and settings changes."""

from typing import Any

from PySide6.QtCore import QObject, Signal

from llr_labeler.download_consent import DOWNLOAD_KEY
from llr_labeler.gui.banners import BannerStack
from llr_labeler.gui.controllers.jobs import report_unexpected_error
from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.dialogs.basic import show_dialog
from llr_labeler.gui.preferences import get_preference, set_preference

EXTRACTION_JOB = "extraction"
LARGE_IMAGE_COUNT = 20_000  # from which the faster DINOv2 is suggested
_PAUSED_BANNER, _FASTER_BANNER = "extraction paused", "faster features"


class ExtractionController(QObject):
    changed = Signal()  # `is_paused` changed, or extraction restarted

    def __init__(self, session: ProjectSession, banners: BannerStack) -> None:
        super().__init__(banners)
        self.session = session
        self.is_paused = False
        self._banners = banners
        self._is_extracting = False
        self._includes_download = False  # of the latest extraction job
        session.jobs.changed.connect(self._detect_cancellation)

    def start_extraction(self) -> None:
        """Start or resume. If that needs a download, ask for consent unless it is stored."""
        extraction = self.session.services.extraction
        self._is_extracting = self.is_paused = False
        self._banners.remove_banner(_PAUSED_BANNER)
        self._banners.remove_banner(_FASTER_BANNER)
        self.session.jobs.submit(
            EXTRACTION_JOB, lambda _: extraction.get_download_size(), self._request_consent
        )
        self.changed.emit()

    def cancel_download(self) -> None:
        """Call this after consent is withdrawn: it restarts the extraction without its download."""
        if self._is_extracting and self._includes_download:
            self.start_extraction()

    def apply_settings(self, **changes: Any) -> None:
        """Store `changes` to the project's settings, and drop the queue entries they invalidate."""
        session = self.session

        def on_saved(_: None) -> None:
            if changes.keys() - {"checks", "classifier"}:
                session.queue.drop_upcoming("proposal")
            if not session.services.settings.current.checks:
                session.queue.drop_upcoming("check")
            if "features" in changes:
                self.start_extraction()
            session.model_changed.emit()

        extraction = session.services.extraction
        session.submit_edit(lambda: extraction.apply_options(changes, persist=True), on_saved)

    def _request_consent(self, download_bytes: int) -> None:
        def on_answer(may_download: bool) -> None:
            set_preference(DOWNLOAD_KEY, may_download)
            self._submit_extraction(download_bytes)

        if not download_bytes or get_preference(DOWNLOAD_KEY) is not None:
            self._submit_extraction(download_bytes)
            return
        show_dialog(
            self._banners,
            "Download the image model?",
            "Photographs need far fewer labels with DINOv2, a model of "
            f"{download_bytes / 1e6:.0f} MB that is fetched once from Hugging Face. Your images "
            "never leave this computer.\n\n"
            "Your answer is remembered, also for the command line, and can be changed in Settings.",
            ("Download", lambda: on_answer(True)),
            reject_text="Do without",
        ).rejected.connect(lambda: on_answer(False))

    def _submit_extraction(self, download_bytes: int) -> None:
        extraction = self.session.services.extraction
        may_download = bool(get_preference(DOWNLOAD_KEY))
        self.session.jobs.submit(
            EXTRACTION_JOB,
            lambda progress: extraction.extract_features(progress, may_download),
            self._on_finished,
            on_error=self._on_error,
            priority="long",
            title="Reading images",
        )
        self._is_extracting = True
        self._includes_download = may_download and download_bytes > 0
        if may_download or not download_bytes:
            self._suggest_faster_features()

    def _suggest_faster_features(self) -> None:
        session = self.session
        extraction = session.services.extraction
        if (
            extraction.feature_name == "dinov2"
            and not extraction.is_complete
            and session.services.settings.current.features == "auto"
            and len(session.snapshot) >= LARGE_IMAGE_COUNT
        ):
            self._banners.show_banner(
                _FASTER_BANNER,
                "This folder is very large. You can label while it is read, or have it read "
                "faster at a small cost in accuracy.",
                ("Read it faster", lambda: self.apply_settings(features="dinov2-fast")),
            )

    def _on_finished(self, _: None) -> None:
        self._is_extracting = False
        self._banners.remove_banner(_FASTER_BANNER)
        self.session.model_changed.emit()

    def _on_error(self, error: Exception) -> None:
        self._on_stopped(f"Reading the images stopped. {error}")
        report_unexpected_error(error)

    def _detect_cancellation(self) -> None:
        if self._is_extracting and not self.session.jobs.get_job(EXTRACTION_JOB):
            self._on_stopped(
                "Reading is paused. Images not yet read are neither proposed nor predicted."
            )

    def _on_stopped(self, message: str) -> None:
        self._is_extracting = False
        self.is_paused = not self.session.services.extraction.is_complete
        if self.is_paused:
            self._banners.show_banner(_PAUSED_BANNER, message, ("Resume", self.start_extraction))
        self.changed.emit()
        self.session.model_changed.emit()
