"""Measuring a directory's brightness scale once, on demand, in the parent process."""

from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from llr_labeler.dataset import Brightness, ImageReader, UnreadableImageError
from llr_labeler.features.daemon_thread import Result
from llr_labeler.features.timeouts import SampleTimer


class BrightnessRequiredError(UnreadableImageError):
    """A deep image was decoded with `DeferredBrightness`. The decoder passes this type through."""


class DeferredBrightness(Brightness):
    """A placeholder for jobs, which must not measure: one blocked file would fail every deep image.

    Most directories have no deep image, and are never measured.
    """

    def __init__(self) -> None:
        super().__init__([])

    def measure(self, call: object = None) -> NoReturn:
        raise BrightnessRequiredError("The brightness scale has not been measured.")


def measure_brightness(
    reader: ImageReader, on_poll: Callable[[], None] = lambda: None
) -> Brightness:
    """Return `reader.brightness`, measured without the files that time out."""
    timer = SampleTimer(on_poll)

    def call_with_timeout(function: Callable[[], Result], file: Path) -> Result:
        on_poll()
        try:
            file_size = timer.call_with_timeout(file.stat, 0).st_size
        except OSError:
            file_size = 0  # `function` reports the error.
        return timer.call_with_timeout(function, file_size)

    reader.brightness.measure(call_with_timeout)
    return reader.brightness
