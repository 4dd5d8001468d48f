"""The interface between the workspace and a page."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QTimer
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from llr_labeler.gui.actions import Action

if TYPE_CHECKING:
    from llr_labeler.gui.controllers.session import ProjectSession


class Page(QWidget):
    """A page is constructed when it is first shown, and runs jobs only while it is visible.

    The workspace calls `setFocus` on it; use `setFocusProxy` to delegate the focus.

    No attribute of a page or of its children may refer back to the page, for example through a
    stored `Action` or bound method: that cycle would keep a closed project in memory. Callbacks
    in Qt connections are safe, because Qt releases them when it destroys the widget.
    """

    accepts_annotations = False  # whether it receives class keys and clicks, Skip and Junk
    refresh_delay_ms = 300  # changes within this interval are coalesced into one `refresh`

    def __init__(self, session: ProjectSession) -> None:
        super().__init__()
        self.session = session
        self._is_stale = True
        self._refresh_timer = QTimer(self, singleShot=True, interval=self.refresh_delay_ms)
        self._refresh_timer.timeout.connect(self._refresh_if_stale)
        session.snapshot_changed.connect(self.invalidate)
        session.model_changed.connect(self.invalidate)

    def refresh(self) -> None:
        """Called while the page is visible, after the labels, the model or the theme changed."""

    def on_hidden(self) -> None:
        """Cancel the page's jobs, and call `invalidate` if one was unfinished."""

    def create_actions(self) -> list[Action]:
        """Registered while this is the current page. Their keys override those of the window."""
        return []

    def assign_class(self, class_name: str) -> None:
        """Handle a class key, a click in the class panel, or a typed name, which may be new."""

    def skip_images(self) -> None:
        """Handle the Skip action: Space, unless the page overrides that key, and Ctrl+K."""

    def junk_images(self) -> None:
        """Handle the Junk action: Delete."""

    def unlabel_images(self) -> None:
        """Handle the Remove label action: Ctrl+Backspace."""

    def invalidate(self) -> None:
        """Schedule `refresh`, after `refresh_delay_ms` or when the page is next shown."""
        self._is_stale = True
        if self.isVisible() and not self._refresh_timer.isActive():
            self._refresh_timer.start()

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh_if_stale()

    def hideEvent(self, event: QHideEvent) -> None:
        self._refresh_timer.stop()
        self.on_hidden()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            self.invalidate()

    def _refresh_if_stale(self) -> None:
        if self._is_stale:
            self._is_stale = False
            self.refresh()
