"""Downloading the DINOv2 weights into huggingface_hub's cache, without telemetry."""

import threading
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from llr_labeler.download_consent import is_download_declined
from llr_labeler.errors import Cancelled, LabelerError
from llr_labeler.features.daemon_thread import run_in_daemon_thread
from llr_labeler.features.names import DINOV2_SIDES
from llr_labeler.progress import ProgressCallback, ignore_progress

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
FILE_NAME = "model.safetensors"
FILE_SIZE = 88_249_960
CONTENT_HASH = "9cd59fdc76de6b014a6b7c7cdf7e45fa"
CONNECT_TIMEOUT_SECONDS = 5
MAX_ETAG_TIMEOUT_SECONDS = 600
STAGE = "Downloading the DINOv2 model"
# Replaces the default User-Agent, which has the versions of Python and of the client.
REQUEST_HEADERS = {"user-agent": "llr-labeler"}

_hub_settings_lock = threading.Lock()


class ModelUnavailableError(LabelerError):
    """The weights are not on this computer, and cannot or may not be downloaded."""


def get_weights_file() -> Path:
    """Return the path in the hub's documented cache layout. The hub's lookup is slow to import."""
    from huggingface_hub.constants import HF_HUB_CACHE

    repository_directory = "--".join(["models", *REPOSITORY.split("/")])
    return Path(HF_HUB_CACHE, repository_directory, "snapshots", REVISION, FILE_NAME)


def get_download_size(name: str) -> int:
    """Return the number of bytes to download before the extractor `name` can run."""
    if name not in DINOV2_SIDES:
        return 0
    file = get_weights_file()
    return 0 if file.is_file() and file.stat().st_size == FILE_SIZE else FILE_SIZE


def download_model(name: str, progress: ProgressCallback = ignore_progress) -> None:
    """Download the weights of the extractor `name`, if it has any and they are missing.

    Raises `ModelUnavailableError` if the download fails, or if the user has declined it.
    """
    if not get_download_size(name):
        return
    if is_download_declined():
        raise ModelUnavailableError(
            "The DINOv2 model was not downloaded, because the download was declined in the window. "
            'To allow it, tick "Download the DINOv2 model when a folder needs it" in Settings.'
        )
    progress(STAGE, 0, FILE_SIZE)
    download = _WeightsDownload()
    future = run_in_daemon_thread(download.run)
    try:
        while not wait([future], timeout=0.1).done:
            progress(STAGE, min(download.received_bytes, FILE_SIZE), FILE_SIZE)
    finally:
        download.is_cancelled = True
    # The exception types depend on the hub's HTTP library.
    if error := future.exception():
        reason = (str(error) or type(error).__name__).splitlines()[0].rstrip(".")
        raise ModelUnavailableError(
            f"The DINOv2 model could not be downloaded: {reason}."
        ) from error
    progress(STAGE, FILE_SIZE, FILE_SIZE)


def verify_weights(file: Path) -> None:
    """Raise `ModelUnavailableError` unless `file` exists and has the hash `CONTENT_HASH`."""
    from llr_labeler.dataset import hash_file

    if not file.is_file():
        raise ModelUnavailableError("The DINOv2 model has not been downloaded.")
    if hash_file(file).hex() != CONTENT_HASH:
        raise ModelUnavailableError(
            f"The DINOv2 model is damaged. Delete {file.resolve()} to have it downloaded again."
        )


@contextmanager
def _disable_hub_telemetry() -> Iterator[None]:
    """Override huggingface_hub's settings, and restore them on exit.

    The hub reads its environment variables once, at import, which the host program may already
    have done; it reads `constants` at every request.
    """
    from huggingface_hub import constants

    with _hub_settings_lock:
        overrides = {
            # Also disables the request for the hub's list of agents to detect.
            "HF_HUB_DISABLE_TELEMETRY": True,
            # hf_xet sends telemetry through a process-wide session that is configured only once.
            "HF_HUB_DISABLE_XET": True,
            # Version 2.10 raises OverflowError for a very large value.
            "HF_HUB_ETAG_TIMEOUT": min(constants.HF_HUB_ETAG_TIMEOUT, MAX_ETAG_TIMEOUT_SECONDS),
        }
        original_values = {name: getattr(constants, name) for name in overrides}
        vars(constants).update(overrides)
        try:
            yield
        finally:
            vars(constants).update(original_values)


class _WeightsDownload:
    """One download, whose attributes another thread reads and sets while `run` executes."""

    def __init__(self) -> None:
        self.received_bytes = 0
        self.is_cancelled = False

    def run(self) -> None:
        import huggingface_hub as hub
        from tqdm import tqdm

        download = self

        class ProgressAdapter(tqdm):
            def __init__(self, *args: Any, **options: Any) -> None:
                options["disable"] = True
                super().__init__(*args, **options)

            def update(self, n: float | None = 1) -> None:
                if download.is_cancelled:
                    raise Cancelled
                self.n += n or 0
                download.received_bytes = max(download.received_bytes, int(self.n))

        with _disable_hub_telemetry():
            if self.is_cancelled:
                return
            # Without a network this request fails at once, whereas the download would retry.
            hub.get_hf_file_metadata(
                hub.hf_hub_url(REPOSITORY, FILE_NAME, revision=REVISION),
                token=False,
                timeout=CONNECT_TIMEOUT_SECONDS,
                headers=REQUEST_HEADERS,
            )
            hub.hf_hub_download(
                REPOSITORY,
                FILE_NAME,
                revision=REVISION,
                token=False,
                headers=REQUEST_HEADERS,
                force_download=get_weights_file().exists(),
                tqdm_class=ProgressAdapter,
            )
