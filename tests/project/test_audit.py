import pytest

from llr_labeler import LabelerError, Project
from tests.image_factory import label_with_truth, write_dataset


@pytest.fixture
def ground_truth(image_directory):
    return write_dataset(image_directory, 400)


@pytest.fixture
def audit(project, ground_truth):
    label_with_truth(project, ground_truth, project.propose(15))
    return project.start_audit(precision=0.9)


def test_accepted_labels_stay_predictions_and_can_be_withdrawn(
    project, ground_truth, audit, tmp_path
):
    label_with_truth(project, ground_truth, audit.paths)
    labels, before = project.labels, dict(project.predict())
    accepted = audit.accept()
    assert len(accepted) > 200
    assert accepted.items() <= ground_truth.items()
    assert project.labels == labels
    assert not set(project.propose(400)) & set(accepted)
    with Project.open(project.folder) as reopened:
        assert {
            path for path, prediction in reopened.predict().items() if prediction.accepted
        } == set(accepted)
        reopened.export(tmp_path / "out.csv", accepted=True)
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert sum(",predicted," in line and line.endswith(",accepted") for line in lines) == len(
        accepted
    )
    project.withdraw_accepted()
    assert not any(prediction.accepted for prediction in project.predict().values())
    assert dict(project.predict()) == before
    project.undo()
    assert (project.services.snapshot.accepted_class_ids >= 0).sum() == len(accepted)


def test_audit_resumes_and_follows_class_merge(project, ground_truth, audit):
    label_with_truth(project, ground_truth, audit.paths[:5])
    with pytest.raises(LabelerError, match="unanswered"):
        audit.accept()
    with Project.open(project.folder) as reopened:
        resumed = reopened.current_audit()
        assert resumed.unanswered == audit.paths[5:]
        label_with_truth(reopened, ground_truth, resumed.unanswered)
        reopened.merge_classes("class 0", "class 1")
        assert set(resumed.accept().values()) == {"class 1", "class 2"}
        assert reopened.current_audit() is None


def test_skipped_draws_fail_audit_with_advice(project, ground_truth, audit):
    project.skip(audit.paths[::2])
    label_with_truth(project, ground_truth, audit.paths[1::2])
    assert audit.accept() == {}
    assert "lower precision" in audit.outcome


def test_reopening_resumes_the_audit_before_any_proposal(project, ground_truth, image_directory):
    label_with_truth(project, ground_truth, project.propose(15))
    project.services.create_queue().fetch_batch()
    audit = project.start_audit(precision=0.9)
    label_with_truth(project, ground_truth, audit.paths[:1])
    with Project.open(image_directory) as reopened:
        assert (
            reopened.services.images.index.get_paths(
                [entry.row for entry in reopened.services.create_queue().current_batch]
            )
            == audit.paths[1:]
        )


def test_unanswered_reflects_answers_of_other_process(project, ground_truth, audit):
    with Project.open(project.folder) as other_project:
        label_with_truth(other_project, ground_truth, audit.paths[1:])
    assert audit.unanswered == audit.paths[:1]
