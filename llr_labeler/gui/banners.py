"""Persistent messages above the page, with action buttons."""

from PySide6.QtWidgets import QFrame, QWidget

from llr_labeler.gui.widgets import (
    ButtonSpec,
    create_button,
    create_column,
    create_label,
    create_row,
)


class Banner(QFrame):
    def __init__(self, text: str, buttons: tuple[ButtonSpec, ...], is_alert: bool) -> None:
        super().__init__()
        self.is_alert = is_alert
        self.text_label = create_label(text, "warning" if is_alert else "", wrap=True)
        self.setProperty("role", "alert" if is_alert else "notice")
        self.row_layout = create_row(
            self.text_label, *(create_button(*spec) for spec in buttons), margins=(16, 7)
        )
        self.row_layout.setStretch(0, 1)
        self.setLayout(self.row_layout)


class BannerStack(QWidget):
    """Alerts are visible until removed. Without any, the newest dismissible notice is shown."""

    def __init__(self) -> None:
        super().__init__()
        self.banners_by_name: dict[str, Banner] = {}
        self._layout = create_column(spacing=0)
        self.setLayout(self._layout)

    def show_banner(
        self, name: str, text: str, *buttons: ButtonSpec, is_alert: bool = False
    ) -> None:
        """If a banner with this `name` exists, only its text is updated."""
        if name in self.banners_by_name:
            self.banners_by_name[name].text_label.setText(text)
            return
        banner = self.banners_by_name[name] = Banner(text, buttons, is_alert)
        if not is_alert:
            dismiss_button = create_button("", lambda: self.remove_banner(name), "flat", "x")
            dismiss_button.setAccessibleName("Dismiss")
            banner.row_layout.addWidget(dismiss_button)
        self._layout.insertWidget(0 if is_alert else -1, banner)
        self._update_visibility()

    def remove_banner(self, name: str) -> None:
        if banner := self.banners_by_name.pop(name, None):
            banner.hide()
            banner.deleteLater()
            self._update_visibility()

    def _update_visibility(self) -> None:
        banners = list(self.banners_by_name.values())
        visible_banners = [banner for banner in banners if banner.is_alert] or banners[-1:]
        for banner in banners:
            banner.setVisible(banner in visible_banners)
