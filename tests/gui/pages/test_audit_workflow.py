import pytest

from llr_labeler.domain.audits import AuditStatus
from llr_labeler.project import Project
from llr_labeler.services.review import Query


@pytest.fixture
def image_directory(create_image_directory, request):
    return create_image_directory(getattr(request, "param", 150))


@pytest.fixture
def session(window):
    return window.workspace.session


@pytest.fixture
def audit(session, label_examples, wait_for_dialog, press_keys, click_button, wait_until):
    """An active audit for 80% precision, started through the dialog."""
    label_examples(session)
    press_keys("Ctrl+Shift+A")
    dialog = wait_for_dialog("Accept the rest")
    dialog.precision_field.setValue(80)
    wait_until(dialog.start_button.isEnabled)
    cost_text = dialog.cost_label.text()
    assert session.project.current_audit() is None
    click_button(dialog, "Start the checks")
    wait_until(lambda: session.audit)
    assert f"takes {len(session.audit.paths)} checks" in cost_text
    assert f"at most {session.audit.most} predictions" in cost_text
    return session.audit


def test_correct_answers_accept_predictions(
    audit,
    window,
    session,
    label_with_truth,
    wait_for_dialog,
    click_button,
    trigger_menu_item,
    wait_until,
):
    assert list(label_with_truth(window, len(audit.paths))) == audit.paths
    dialog = wait_for_dialog("Predictions accepted")
    assert "at least 80%" in dialog.text_label.text()
    click_button(dialog, "Show them")
    wait_until(lambda: "Review" in window.workspace.pages)
    page = window.workspace.current_page
    grid = page.browse_mode.grid
    captions = grid.renderer.captions
    wait_until(lambda: len(grid.rows) and captions.predictions)
    row = grid.rows[0]
    assert session.audit is None
    assert (session.snapshot.accepted_class_ids[grid.rows] >= 0).all()
    assert captions.get_caption(row).source == "accepted"
    page.show_query(Query())
    trigger_menu_item(window, "Withdraw accepted predictions")
    wait_until(lambda: captions.get_caption(row).source == "predicted")


def test_failed_audit_cannot_be_accepted_after_relabelling(
    audit, session, get_true_class, wait_for_dialog, click_button, press_keys, wait_until_idle
):
    session.label_rows(audit.rows, "bars")
    dialog = wait_for_dialog("Nothing was accepted")
    assert dialog.text_label.text() == audit.outcome
    assert audit.status == AuditStatus.FAILED
    click_button(dialog, "Close")
    for row in audit.rows.tolist():
        session.label_rows([row], get_true_class(session, row))
    wait_until_idle(session)
    press_keys("Ctrl+Shift+A")
    wait_for_dialog("Accept the rest")
    assert not (session.snapshot.accepted_class_ids >= 0).any()


def test_outcome_reports_answers_that_were_not_blind(
    audit, session, get_true_class, wait_for_dialog, tmp_path
):
    lines = [
        f"{session.get_display_path(row)},{get_true_class(session, row)}" for row in audit.rows
    ]
    (tmp_path / "answers.csv").write_text("\n".join(["path,label", *lines]))
    session.submit_edit(lambda: session.project.import_labels(tmp_path / "answers.csv"))
    assert "imported" in wait_for_dialog("Nothing was accepted").text_label.text()
    assert not (session.snapshot.accepted_class_ids >= 0).any()


def test_audit_abandoned_by_another_process_accepts_nothing(
    audit, session, image_directory, get_true_class, wait_until
):
    with Project.open(image_directory) as other_project:
        other_project.current_audit().abandon()
    for row in audit.rows.tolist():
        session.label_rows([row], get_true_class(session, row))
    wait_until(lambda: session.audit is None)
    assert not (session.snapshot.accepted_class_ids >= 0).any()


def test_audit_resumes_after_reopening_and_can_be_abandoned(
    audit,
    window,
    label_with_truth,
    wait_for_image,
    wait_for_dialog,
    press_keys,
    click_button,
    wait_until,
):
    labels, old_workspace = label_with_truth(window, 1), window.workspace
    press_keys("F5")
    wait_until(lambda: window.workspace not in (None, old_workspace))
    session = window.workspace.session
    wait_until(lambda: session.audit)
    press_keys("Ctrl+Shift+A")
    dialog = wait_for_dialog("The checks are under way")
    assert "you have answered 1." in dialog.text_label.text()
    click_button(dialog, "Go on")
    assert wait_for_image(window) == audit.paths[1]
    press_keys("Ctrl+Shift+A")
    click_button(wait_for_dialog("The checks are under way"), "Abandon")
    wait_until(lambda: session.audit is None)
    assert session.project.current_audit() is None
    assert "audit" not in {entry.kind for entry in session.queue.upcoming_entries}
    assert labels.items() <= session.project.labels.items()


@pytest.mark.parametrize("image_directory", [24], indirect=True)
@pytest.mark.parametrize(
    ("has_labels", "expected_text"),
    [(False, "Label some images first"), (True, "nothing to accept")],
)
def test_start_is_disabled_if_nothing_can_be_accepted(
    session, label_examples, press_keys, wait_for_dialog, wait_until, has_labels, expected_text
):
    if has_labels:
        label_examples(session)
    press_keys("Ctrl+Shift+A")
    dialog = wait_for_dialog("Accept the rest")
    wait_until(lambda: not dialog.cost_label.text().startswith("Working"))
    assert expected_text in dialog.cost_label.text()
    assert not dialog.start_button.isEnabled()
