"""The entry point of the GUI. It imports no NumPy, and reports a Qt that cannot be loaded."""

import ctypes
import os
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from PySide6.QtWidgets import QApplication

_XCB_PACKAGES = "xcb-util-cursor xcb-util-wm xcb-util-image xcb-util-keysyms xcb-util-renderutil"
_INSTALL_COMMANDS = {
    "apt": "sudo apt install libegl1 libgl1 libglib2.0-0 libxkbcommon0 libfontconfig1 libdbus-1-3"
    " libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0"
    " libxcb-render-util0 libxcb-shape0 libxcb-xkb1 libxkbcommon-x11-0",
    "dnf": f"sudo dnf install {_XCB_PACKAGES} libxkbcommon-x11 libglvnd-egl libglvnd-glx glib2"
    " fontconfig dbus-libs",
    "pacman": f"sudo pacman -S {_XCB_PACKAGES} libxkbcommon-x11 libglvnd glib2 fontconfig dbus",
}
_NO_DISPLAY_MESSAGE = (
    "The window cannot open, because no display is available. Start it from a desktop, or use the "
    "commands that need none: llr-labeler --help lists them."
)


def run_application(
    image_directory: Path | None = None,
    *,
    demo: bool = False,
    toy: str | None = None,
    project_file: Path | None = None,
    settings: dict[str, Any] | None = None,
) -> int:
    """Run the event loop until the window is closed, and return the exit status.

    `toy` names a toy dataset to show instead of a project. `settings` overrides the project's.
    """
    try:
        app = create_application()
    except ImportError as error:
        if sys.platform != "linux" or ".so" not in str(error):
            raise
        print(_format_missing_library(error), file=sys.stderr)
        return 1
    from llr_labeler.gui import theme
    from llr_labeler.gui.error_handler import install_error_handler
    from llr_labeler.gui.interpreter import configure_interpreter
    from llr_labeler.gui.preferences import get_preference
    from llr_labeler.gui.window import MainWindow

    theme.apply_theme(get_preference("appearance"))
    app.styleHints().colorSchemeChanged.connect(
        lambda: theme.apply_theme(get_preference("appearance"))
    )
    app.setWindowIcon(theme.load_app_icon())
    with install_error_handler(), configure_interpreter():
        if toy:
            from llr_labeler.gui.map.toy_window import ToyWindow

            toy_window = ToyWindow(toy)
            toy_window.show()
            return app.exec()
        window = MainWindow()
        window.show()
        if demo or image_directory:
            window.open_project(None if demo else image_directory, project_file, settings)
        else:
            window.preload_modules()
        return app.exec()


def create_application() -> "QApplication":
    """Create the QApplication, or return the existing one."""
    from PySide6.QtCore import QtMsgType, qInstallMessageHandler
    from PySide6.QtWidgets import QApplication

    def exit_on_fatal_message(message_type: QtMsgType, _context: object, message: str) -> None:
        if message_type == QtMsgType.QtFatalMsg:
            print(_diagnose_platform_error(message), file=sys.stderr, flush=True)
            os._exit(1)  # Qt aborts as soon as this handler returns

    app = QApplication.instance()
    if not isinstance(app, QApplication):
        previous_handler = qInstallMessageHandler(exit_on_fatal_message)
        app = QApplication(["llr-labeler"])
        qInstallMessageHandler(previous_handler)
    app.setApplicationName("LLR Labeler")
    app.setDesktopFileName("llr-labeler")
    return app


def _diagnose_platform_error(message: str) -> str:
    from PySide6.QtCore import QLibraryInfo

    if sys.platform != "linux":
        return message
    if os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        plugin_directory = QLibraryInfo.path(QLibraryInfo.LibraryPath.PluginsPath)
        try:
            ctypes.CDLL(str(Path(plugin_directory, "platforms", "libqxcb.so")))
        except OSError as error:
            return _format_missing_library(error)
    return _NO_DISPLAY_MESSAGE


def _format_missing_library(error: Exception) -> str:
    command = _INSTALL_COMMANDS[next(filter(shutil.which, _INSTALL_COMMANDS), "apt")]
    return f"The window needs a system library ({error}). Install it with:\n\n    {command}\n"
