"""The light and dark color schemes, class colors and icons.

style.qss selects on these values of a widget's `role` property (see `widgets`): "title",
"heading", "muted" and "warning" for labels; "primary", "flat" and "tab" for buttons; "card",
"toolbar", "sidebar", "statusbar", "dropzone", "notice" and "alert" for frames; "plain" for item
views.
"""

from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from string import Template
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QGuiApplication, QIcon, QPalette
from PySide6.QtWidgets import QAbstractButton, QApplication


@dataclass(frozen=True)
class ColorScheme:
    window: str  # toolbars and sidebars
    surface: str  # cards, fields and plots
    canvas: str  # the background of images
    border: str
    hover: str
    text: str
    muted: str
    accent: str
    on_accent: str
    accent_soft: str
    warning: str
    warning_soft: str


LIGHT = ColorScheme(
    *("#f6f7f9", "#ffffff", "#e9ebef", "#d8dce3", "#e6e9ee", "#1c2128", "#5d6673"),
    *("#1f66d1", "#ffffff", "#dfeafb", "#a3330f", "#fde7dc"),
)
DARK = ColorScheme(
    *("#1e2126", "#272b31", "#141619", "#3a3f48", "#32373f", "#e7e9ec", "#9aa3af"),
    *("#6aa7ff", "#0d1726", "#24364f", "#ffb199", "#4a271c"),
)
# The Okabe-Ito palette, then Paul Tol's muted palette: both are colorblind-safe.
_CLASS_COLORS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"),
    *("#882255", "#999933", "#6f5bc4", "#44aa99", "#ddcc77", "#117733", "#aa4499"),
)
_LIGHTNESS_PERCENTAGES = (100, 135, 72, 118, 85)
_Role = QPalette.ColorRole
_PALETTE_ROLES = {
    "window": (_Role.Window,),
    "surface": (_Role.Base, _Role.Button, _Role.ToolTipBase, _Role.Light),
    "hover": (_Role.AlternateBase, _Role.Midlight),
    "border": (_Role.Mid, _Role.Dark),
    "text": (_Role.WindowText, _Role.Text, _Role.ButtonText, _Role.ToolTipText),
    "muted": (_Role.PlaceholderText,),
    "accent": (_Role.Highlight, _Role.Link, _Role.Accent),
    "on_accent": (_Role.HighlightedText,),
}
_RESOURCE_DIRECTORY = Path(__file__).parent
_active_scheme = LIGHT


def get_colors() -> ColorScheme:
    """The active scheme. Read it while painting; a `Page` is refreshed when it changes."""
    return _active_scheme


def apply_theme(appearance: str = "system") -> None:
    """Set the palette and the style sheet. `appearance` is "light", "dark" or "system"."""
    global _active_scheme
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    is_system_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    scheme = {"light": LIGHT, "dark": DARK}.get(appearance, DARK if is_system_dark else LIGHT)
    if scheme is _active_scheme and app.styleSheet():
        return
    _active_scheme = scheme
    palette = QPalette(QColor(scheme.surface), QColor(scheme.window))
    for name, roles in _PALETTE_ROLES.items():
        for role in roles:
            palette.setColor(role, QColor(getattr(scheme, name)))
    for role in _PALETTE_ROLES["text"]:
        palette.setColor(QPalette.ColorGroup.Disabled, role, QColor(scheme.muted))
    if not app.styleSheet():
        app.setStyle("Fusion")
    app.setPalette(palette)
    template = Template((_RESOURCE_DIRECTORY / "style.qss").read_text("utf-8"))
    app.setStyleSheet(template.substitute(asdict(scheme), resources=_RESOURCE_DIRECTORY.as_posix()))
    for widget in app.allWidgets():
        if isinstance(widget, QAbstractButton) and (name := widget.property("icon_name")):
            widget.setIcon(create_icon(name))


def get_class_color(color_index: int) -> QColor:
    """Defined for any `color_index`: later cycles through the palette are lighter or darker."""
    cycle, index = divmod(color_index, len(_CLASS_COLORS))
    lightness = _LIGHTNESS_PERCENTAGES[cycle % len(_LIGHTNESS_PERCENTAGES)]
    return QColor(_CLASS_COLORS[index]).lighter(lightness)


def get_contrasting_color(background: QColor) -> QColor:
    """Near-black or white, whichever is more legible on `background`."""
    luma = 0.299 * background.redF() + 0.587 * background.greenF() + 0.114 * background.blueF()
    return QColor("#111418" if luma > 0.52 else "#ffffff")


def create_icon(name: str, color: str | None = None) -> QIcon:
    """The Phosphor icon `name`, such as "trash". `color` defaults to the current text color."""
    return _load_icon_font().icon(
        f"ph.{name}",
        color=color or _active_scheme.text,
        color_disabled=color or _active_scheme.muted,
    )


def set_button_icon(button: QAbstractButton, name: str) -> None:
    """Set an icon that `apply_theme` recolors."""
    button.setProperty("icon_name", name)
    button.setIcon(create_icon(name))


def load_app_icon() -> QIcon:
    return QIcon(str(_RESOURCE_DIRECTORY / "icon.svg"))


@cache
def _load_icon_font() -> Any:
    """Load only Phosphor: loading all of qtawesome's fonts would stall the GUI thread."""
    import qtawesome

    font_directory = Path(qtawesome.get_fonts_info()[0])
    font_name, charmap_name = (
        next(font_directory.glob(f"phosphor*.{suffix}")).name for suffix in ("ttf", "json")
    )
    return qtawesome.IconicFont(("ph", font_name, charmap_name))
