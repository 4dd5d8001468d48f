import threading
import time

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from llr_labeler import features
from llr_labeler.download_consent import is_download_declined
from llr_labeler.features.backends.job import ExtractionJob
from llr_labeler.gui import theme
from llr_labeler.gui.controllers import extraction
from llr_labeler.gui.preferences import set_preference
from llr_labeler.project import Project


@pytest.fixture
def download_attempts(monkeypatch):
    """Mocks an absent model and an unavailable network; lists the names passed to the download."""
    attempts = []

    def fail_download(name, progress):
        attempts.append(name)
        raise features.ModelUnavailableError("There is no network.")

    monkeypatch.setattr(features, "choose_extractor", lambda reader: "dinov2")
    monkeypatch.setattr(features, "get_download_size", lambda name: 88_000_000 * ("dinov2" in name))
    monkeypatch.setattr(features, "download_model", fail_download)
    return attempts


@pytest.fixture
def stall_download(download_attempts, monkeypatch):
    """Stores consent, and makes the download report 25% until it is cancelled."""

    def download_until_cancelled(name, progress):
        download_attempts.append(name)
        while True:
            progress("Downloading", 1, 4)
            time.sleep(0.01)

    monkeypatch.setattr(features, "download_model", download_until_cancelled)
    set_preference("download", True)


@pytest.fixture
def wait_for_fallback(wait_until):
    return lambda window: wait_until(
        lambda: "Using color features" in window.workspace.status_bar.message_label.text()
    )


@pytest.mark.parametrize(("reply", "attempt_count"), [("Download", 2), ("Do without", 0)])
def test_download_consent_is_requested_once_and_stored(
    reply,
    attempt_count,
    download_attempts,
    create_image_directory,
    open_window,
    wait_for_dialog,
    click_button,
    wait_for_image,
    wait_for_fallback,
):
    window = open_window(create_image_directory(6))
    dialog = wait_for_dialog("Download the image model?")
    assert download_attempts == []
    click_button(dialog, reply)
    wait_for_image(window)
    wait_for_fallback(window)
    window.open_project(create_image_directory(6, "second"))
    wait_for_image(window)
    assert len(download_attempts) == attempt_count
    assert is_download_declined() == (reply == "Do without")


def test_declined_download_applies_to_settings_change_and_rescan(
    download_attempts,
    image_directory,
    open_window,
    press_keys,
    wait_for_dialog,
    click_button,
    wait_for_image,
    wait_for_fallback,
    wait_until_idle,
):
    window = open_window(image_directory)
    click_button(wait_for_dialog("Download the image model?"), "Do without")
    wait_for_fallback(window)
    press_keys("Ctrl+,")
    dialog = wait_for_dialog("Settings")
    dialog.features_box.setCurrentIndex(dialog.features_box.findData("dinov2-fast"))
    click_button(dialog, "Save")
    wait_until_idle(window.workspace.session)
    press_keys("F5")
    wait_for_image(window)
    wait_for_fallback(window)
    assert window.workspace.session.project.settings.features == "dinov2-fast"
    assert download_attempts == []


def test_withdrawing_consent_cancels_download(
    stall_download,
    download_attempts,
    image_directory,
    open_window,
    press_keys,
    wait_for_dialog,
    click_button,
    wait_for_fallback,
    wait_until,
):
    window = open_window(image_directory)
    wait_until(lambda: download_attempts)
    download_future = window.workspace.session.jobs.get_job(extraction.EXTRACTION_JOB).future
    press_keys("Ctrl+,")
    dialog = wait_for_dialog("Settings")
    dialog.download_checkbox.setChecked(False)
    click_button(dialog, "Save")
    wait_for_fallback(window)
    wait_until(download_future.done)
    assert download_attempts == ["dinov2"]


def test_large_directory_suggests_faster_features(
    stall_download,
    download_attempts,
    image_directory,
    open_window,
    click_button,
    monkeypatch,
    wait_until,
):
    monkeypatch.setattr(extraction, "LARGE_IMAGE_COUNT", 50)
    with Project.open(image_directory, wait=False) as project:
        project.add_classes(["any"])
    window = open_window(image_directory)
    wait_until(lambda: window.workspace.status_bar.stage_label.text() == "Downloading 25%")
    click_button(window, "Read it faster")
    wait_until(lambda: len(download_attempts) == 2)
    assert download_attempts == ["dinov2", "dinov2-fast"]


def test_labelling_works_during_extraction_which_pauses_and_resumes(
    create_image_directory,
    open_window,
    wait_for_image,
    press_keys,
    click_button,
    monkeypatch,
    wait_until,
):
    semaphore, run_job = threading.Semaphore(14), ExtractionJob.run

    def run_throttled(*arguments):
        semaphore.acquire(timeout=60)
        return run_job(*arguments)

    monkeypatch.setattr(ExtractionJob, "run", run_throttled)
    monkeypatch.setattr("llr_labeler.features.table.PROGRESS_INTERVAL_SECONDS", 0)
    window = open_window(create_image_directory(300))
    first_path, workspace = wait_for_image(window), window.workspace
    session, cancel_button = workspace.session, workspace.status_bar.cancel_button
    press_keys("a", "Return")
    wait_until(lambda: session.project.labels == {first_path: "a"})
    wait_until(cancel_button.isVisible)
    extraction_future = session.jobs.get_job(extraction.EXTRACTION_JOB).future
    QTest.mouseClick(cancel_button, Qt.LeftButton)
    semaphore.release(100)
    extraction_future.result()
    assert not session.services.extraction.is_complete
    click_button(workspace.banners, "Resume")
    wait_until(lambda: session.services.extraction.is_complete)


def test_settings_are_applied_and_labels_preserved(
    window,
    label_with_truth,
    press_keys,
    wait_for_dialog,
    click_button,
    choose_file,
    tmp_path,
    wait_until_idle,
    wait_for_image,
    wait_until,
):
    labels, session = label_with_truth(window, 3), window.workspace.session
    embedding_file, embeddings = tmp_path / "mine.npz", np.random.default_rng(0).random((60, 5))
    np.savez(embedding_file, paths=session.project.paths, features=embeddings)
    press_keys("Ctrl+,")
    dialog = wait_for_dialog("Settings")
    wait_until(lambda: "MB of at most" in dialog.cache_label.text())
    dialog.batch_size_box.setValue(7)
    dialog.checks_checkbox.setChecked(False)
    dialog.appearance_box.setCurrentText("Dark")
    dialog.features_box.setCurrentIndex(dialog.features_box.count() - 1)
    dialog.features_box.activated.emit(dialog.features_box.currentIndex())
    choose_file("Embeddings", embedding_file)
    click_button(dialog, "Save")
    wait_until_idle(session)
    wait_for_image(window)
    assert window.workspace.label_page.position_label.text() == "Proposed, 1 of 7"
    assert session.project.features.shape == (60, 5)
    assert session.project.labels == labels
    assert theme.get_colors() is theme.DARK


def test_closing_project_cancels_its_jobs(
    stall_download, image_directory, open_window, press_keys, wait_until
):
    window = open_window(image_directory)
    jobs = window.workspace.session.jobs
    wait_until(window.workspace.status_bar.cancel_button.isVisible)
    extraction_future = jobs.get_job(extraction.EXTRACTION_JOB).future
    press_keys("Ctrl+W")
    assert jobs.active_jobs == []
    wait_until(extraction_future.done)
