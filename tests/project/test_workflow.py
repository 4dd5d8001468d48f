import csv

import numpy as np
import pytest

from llr_labeler import LabelerError, Project
from llr_labeler.learning.strategies import STRATEGIES
from tests.image_factory import (
    compute_true_accuracy,
    create_noise,
    label_with_truth,
    write_dataset,
    write_image,
)


def read_csv(file):
    with file.open(encoding="utf-8", newline="") as stream:
        return {row["path"]: row for row in csv.DictReader(stream)}


def test_propose_label_predict_export_reopen(image_directory, ground_truth, tmp_path):
    with Project.open(image_directory) as project:
        assert project.paths == list(ground_truth)
        assert project.features.shape == (60, 144)
        proposals = project.propose(6)
        assert project.propose(6) == proposals
        label_with_truth(project, ground_truth, proposals)
        checks = project.draw_checks(4)
        label_with_truth(project, ground_truth, checks)
        manual = next(path for path in ground_truth if path not in project.labels)
        label_with_truth(project, ground_truth, [manual])
        assert compute_true_accuracy(project, ground_truth) == 1
    with Project.open(image_directory) as project:
        assert project.labels == {
            path: ground_truth[path] for path in [*proposals, *checks, manual]
        }
        assert set(project.predict()) == set(ground_truth) - set(project.labels)
        assert project.export(tmp_path / "all.csv", predictions=True) == 60
    rows = read_csv(tmp_path / "all.csv")
    assert {path: row["label"] for path, row in rows.items()} == ground_truth
    origins = [rows[path]["origin"] for path in (proposals[0], checks[0], manual)]
    assert origins == ["proposal", "check", "manual"]
    assert sum(row["source"] == "predicted" for row in rows.values()) == 49


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_excludes_annotated_images(project, ground_truth, strategy):
    label_with_truth(project, ground_truth, list(ground_truth)[:4])
    project.skip(["img4.png"])
    project.junk(["img5.png"])
    assert sorted(project.propose(100, strategy)) == sorted(list(ground_truth)[6:])


def test_remapped_matrix_gives_same_collect_results(project, ground_truth, monkeypatch):
    def collect_results(project):
        proposals = [project.propose(5, strategy) for strategy in STRATEGIES]
        arrays = (
            project.services.map.compute_layout().tolist(),
            project.services.map.compute_reconstruction_errors().tolist(),
        )
        return proposals, dict(project.predict()), project.similar("img0.png"), arrays

    label_with_truth(project, ground_truth, list(ground_truth)[:6])
    monkeypatch.setattr("llr_labeler.features.cache.remapped.MIN_REMAPPED_BYTES", 0)
    with Project.open(project.folder) as large:
        assert collect_results(large) == collect_results(project)


def test_junk_is_never_predicted_and_skipped_images_are(project, ground_truth):
    label_with_truth(project, ground_truth, list(ground_truth)[:3])
    project.skip(["img4.png", "img0.png"])
    project.junk(["img5.png"])
    assert (project.skipped, project.junked) == (["img4.png"], ["img5.png"])
    assert "img4.png" in project.predict()
    assert "img5.png" not in project.predict()


def test_images_similar_to_junk_are_rarely_proposed(image_directory):
    ground_truth = write_dataset(image_directory, 200, class_count=4)
    with Project.open(image_directory) as project:
        junked = 0
        for _ in range(4):
            proposals = project.propose(5)
            junk = [path for path in proposals if ground_truth[path] == "class 0"]
            project.junk(junk)
            label_with_truth(project, ground_truth, set(proposals) - set(junk))
            junked += len(junk)
    assert 1 <= junked <= 10


@pytest.mark.parametrize("count", [0, 1, 5])
@pytest.mark.parametrize("identical", [False, True])
def test_tiny_directories(image_directory, tmp_path, count, identical):
    ground_truth = write_dataset(
        image_directory, count, class_count=1, noise_level=0 if identical else 40
    )
    with Project.open(image_directory) as project:
        assert len(project.predict()) == 0
        assert sorted(project.propose(10)) == sorted(ground_truth)
        label_with_truth(project, ground_truth, project.propose(1))
        assert {prediction.label for prediction in project.predict().values()} <= {"class 0"}
        assert len(project.predict("svm")) == max(count - 1, 0)
        label_with_truth(project, ground_truth, project.draw_checks(10))
        assert project.labels == ground_truth
        assert (project.propose(3), project.draw_checks(3), project.accuracy()) == ([], [], None)
        assert project.export(tmp_path / "out.csv", predictions=True) == count
        with pytest.raises(LabelerError, match="no predictions"):
            project.start_audit()


def test_unreadable_file_is_listed_and_excluded(image_directory, ground_truth):
    (image_directory / "img10b.png").write_bytes(b"")
    with Project.open(image_directory) as project:
        assert list(project.unreadable) == ["img10b.png"]
        assert project.paths == list(ground_truth)
        assert (
            len(project.features) == len(project.propose(99)) == len(project.draw_checks(99)) == 60
        )


@pytest.mark.parametrize(
    "invalid_labels",
    [{"nowhere.png": "a"}, {"img1.png": " "}, {"img1.png": None}, {"img1.png": "x" * 501}],
)
def test_invalid_label_changes_nothing(project, invalid_labels):
    with pytest.raises(LabelerError):
        project.label({"img0.png": "good"} | invalid_labels)
    assert (project.labels, project.classes, project.undo()) == ({}, [], None)


def test_invalid_arguments_are_named(project, image_directory):
    with pytest.raises(LabelerError, match="Unknown strategy"):
        project.propose(1, "best")
    with pytest.raises(LabelerError, match="whole number"):
        project.propose(-1)
    with pytest.raises(LabelerError, match="Unknown features"):
        Project.open(image_directory, features="sift")
    with pytest.raises(LabelerError, match="does not exist"):
        Project.open(image_directory / "nowhere")


def test_settings_persist_and_features_do_not_affect_labels(
    image_directory, ground_truth, tmp_path
):
    np.savez(tmp_path / "own.npz", paths=list(ground_truth), features=np.eye(60)[:, :7])
    with Project.open(image_directory, features="color", seed=5) as project:
        project.label({"img0.png": "a"})
        project.configure(strategy="llr", batch_size=7)
    with Project.open(image_directory) as project:
        assert (project.services.extraction.feature_name, project.settings.seed) == ("color", 5)
        assert (project.settings.strategy, project.settings.batch_size) == ("llr", 7)
        project.configure(features=tmp_path / "own.npz")
        assert project.features.shape == (60, 7)
    (tmp_path / "own.npz").unlink()
    with Project.open(image_directory) as project:
        assert "is gone" in project.services.extraction.notice
        assert project.labels == {"img0.png": "a"}


def test_unavailable_model_falls_back_to_color(image_directory, ground_truth, monkeypatch, caplog):
    from llr_labeler import features

    def fail_download(name, progress):
        raise features.ModelUnavailableError("There is no network.")

    monkeypatch.setattr(features, "get_download_size", lambda name: 88 * (name == "dinov2"))
    monkeypatch.setattr(features, "download_model", fail_download)
    with Project.open(image_directory, features="dinov2") as project:
        assert (project.services.extraction.feature_name, project.settings.features) == (
            "color",
            "dinov2",
        )
        assert len(project.propose(3)) == 3
    assert "Using color features" in caplog.text


def test_reference_labels_give_exact_accuracy_without_affecting_selection(image_directory):
    ground_truth = write_dataset(image_directory, 90, noise_level=260)
    with Project.open(image_directory) as project:
        label_with_truth(project, ground_truth, project.propose(9))
        before = project.propose(10), dict(project.predict())
        project.set_reference(ground_truth)
        assert (project.propose(10), dict(project.predict())) == before
    with Project.open(image_directory) as project:
        accuracy = project.accuracy()
        assert (accuracy.source, accuracy.n) == ("reference", 81)
        assert accuracy.low == accuracy.value == compute_true_accuracy(project, ground_truth) < 1
        project.rename_class("class 0", "renamed")
        assert project.accuracy() == accuracy
        assert (
            project.services.evaluation.evaluate_model().compute_confusion_matrix().trace()
            == round(accuracy.value * 81)
        )
        assert project.learning_curve()[-1] == (9, accuracy)
        assert sum(project.estimated_counts().values()) == pytest.approx(90, abs=2)
        project.merge_classes("class 1", "renamed")
        assert len(project.services.evaluation.evaluate_model().class_names) == 2
        project.set_reference(None)
        assert project.accuracy() is None


def test_subdirectories_are_reference_labels_only_on_request(image_directory):
    for index in range(12):
        write_image(
            image_directory, f"{'ab'[index % 2]}/{index}.png", create_noise(index % 2) + index
        )
    with Project.open(image_directory) as project:
        project.label({"a/0.png": "a", "b/1.png": "b"})
        assert project.accuracy() is None
        project.set_reference(image_directory)
        assert (project.accuracy().value, project.accuracy().n) == (1, 10)


def test_queue_interleaves_checks_and_resumes(image_directory, ground_truth):
    with Project.open(image_directory) as project:
        queue = project.services.create_queue()
        for _ in range(23):
            if queue.needs_batch:
                queue.append_entries(queue.fetch_batch())
            label_with_truth(
                project,
                ground_truth,
                project.services.images.index.get_paths([queue.current_entry.row]),
            )
            queue.move_forward()
        kinds = [entry.kind for entry in queue.entries[:23]]
        pending = [entry[:2] for entry in queue.upcoming_entries]
    assert [index for index, kind in enumerate(kinds) if kind == "check"] == [4, 9, 14, 19]
    with Project.open(image_directory) as project:
        assert len(project.labels) == 23
        assert [entry[:2] for entry in project.services.create_queue().upcoming_entries] == pending


def test_unknown_setting_and_workbook_export_are_rejected(project, tmp_path):
    with pytest.raises(LabelerError, match="batch_size"):
        project.configure(batchsize=3)
    with pytest.raises(LabelerError, match=r"\.csv"):
        project.export(tmp_path / "labels.XLSX", format="excel")
    assert not (tmp_path / "labels.XLSX").exists()
