import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import pytest
from huggingface_hub import constants

from llr_labeler.download_consent import is_download_declined
from llr_labeler.errors import Cancelled
from llr_labeler.features import ModelUnavailableError, download_model, get_download_size
from llr_labeler.features.extractors.dinov2 import weights
from llr_labeler.locations import get_data_directory

DOWNLOAD_SCRIPT = """
from huggingface_hub import constants, hf_hub_download
from llr_labeler.features import download_model

download_model("dinov2")
assert not constants.HF_HUB_DISABLE_TELEMETRY and not constants.HF_HUB_DISABLE_XET
"""


@pytest.fixture(autouse=True)
def isolate_hub(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


@pytest.fixture
def hub_server():
    """A local server with a model file in Xet storage; `requests` logs (path, User-Agent)."""

    class RecordingHandler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.requests.append((self.path, self.headers["User-Agent"]))
            self.send_response(200)
            self.send_header("Content-Length", "7")
            self.send_header("ETag", '"abc"')
            self.send_header("X-Repo-Commit", weights.REVISION)
            self.send_header("X-Xet-Hash", "a" * 64)
            self.send_header("X-Xet-Refresh-Route", f"{server.url}/xet-token")
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"weights")

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), RecordingHandler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def test_download_sends_no_telemetry_and_restores_hub_settings(tmp_path, hub_server):
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("HF_") and name not in ("DISABLE_TELEMETRY", "DO_NOT_TRACK")
    }
    environment |= {
        "HF_ENDPOINT": hub_server.url,
        "HF_HOME": str(tmp_path / "hf_home"),
        "no_proxy": "127.0.0.1",
    }
    subprocess.run([sys.executable, "-c", DOWNLOAD_SCRIPT], env=environment, check=True)
    model_path = f"/{weights.REPOSITORY}/resolve/{weights.REVISION}/{weights.FILE_NAME}"
    assert set(hub_server.requests) == {(model_path, "llr-labeler")}


def test_model_is_unavailable_offline(write_images, open_table):
    assert (get_download_size("color"), get_download_size("dinov2-fast")) == (0, weights.FILE_SIZE)
    download_model("color")
    with pytest.raises(ModelUnavailableError, match="could not be downloaded"):
        download_model("dinov2")
    write_images(1)
    with pytest.raises(ModelUnavailableError, match="not been downloaded"):
        open_table("dinov2", extract=True)


def test_corrupt_weights_are_detected():
    file = weights.get_weights_file()
    file.parent.mkdir(parents=True)
    file.write_bytes(b"truncated")
    assert get_download_size("dinov2") == weights.FILE_SIZE
    with pytest.raises(ModelUnavailableError, match="damaged"):
        weights.verify_weights(file)


def test_download_reports_progress_and_is_cancellable(monkeypatch):
    resume_event, cancelled_event = threading.Event(), threading.Event()

    def download_file(*args, tqdm_class, revision, **options):
        assert revision == weights.REVISION
        with tqdm_class(total=weights.FILE_SIZE, initial=100) as progress_bar:
            progress_bar.update(23)
            resume_event.wait(30)
            try:
                progress_bar.update(1)
            except Cancelled:
                cancelled_event.set()

    def cancel_after_update(stage, received_bytes, total):
        if (received_bytes, total) == (123, weights.FILE_SIZE):
            raise Cancelled

    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", lambda *args, **options: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download_file)
    with pytest.raises(Cancelled):
        download_model("dinov2", cancel_after_update)
    resume_event.set()
    assert cancelled_event.wait(30)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b'[General]\r\ndownload=false\r\nrecent="[[\\"/100%/a\\"]]"\r\n', True),
        (b"[General]\ninvalid line \xff\ndownload=false\n", True),
        (b"[General]\ndownload=true\n", False),
        (b"[General]\ndownload=null\n", False),
        (b"[General]\nhints=false\n", False),
        (b"\0\0\0", False),
    ],
)
def test_consent_is_read_from_window_preferences(content, expected):
    assert not is_download_declined()
    (get_data_directory() / "window.ini").write_bytes(content)
    assert is_download_declined() == expected


def test_declined_download_raises_with_instructions():
    (get_data_directory() / "window.ini").write_text("[General]\ndownload=false\n")
    download_model("color")
    with pytest.raises(ModelUnavailableError, match=r"declined.*Settings"):
        download_model("dinov2")
