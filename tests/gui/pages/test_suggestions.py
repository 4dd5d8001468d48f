"""The views Suspected mistakes and Disagreements."""

import pytest

from llr_labeler.domain.annotations import Status
from llr_labeler.project import Project
from llr_labeler.services.review import Query


@pytest.fixture
def show_disagreements(session, show_review_page, wait_until_idle, tmp_path):
    """Annotates rows 0, 1, ... with `local_values`, and merges a project with `merged_values`."""

    def create_page(local_values, merged_values):
        other_file = tmp_path / "other.llr"
        with Project.open(session.project.folder, "pixels", other_file) as other_project:
            for project, values in (
                (session.project, local_values),
                (other_project, merged_values),
            ):
                for row, value in enumerate(values):
                    path = project.paths[row]
                    if value == Status.JUNK:
                        project.junk([path])
                    else:
                        project.label({path: value})
        session.submit_edit(lambda: session.project.merge(other_file))
        wait_until_idle(session)
        page = show_review_page(session, Query("disagreements"))
        assert page.browse_mode.grid.rows.tolist() == list(range(len(local_values)))
        return page

    return create_page


@pytest.fixture
def suspects_page(session, label_examples, show_review_page):
    label_examples(session, 10)
    session.project.label({session.get_display_path(15): "top"})
    return show_review_page(session, Query("suspects"))


@pytest.mark.parametrize(("key", "expected"), [("Return", "bars"), ("Backspace", "top")])
def test_one_key_resolves_suspect(
    suspects_page, session, press_keys, wait_until_idle, key, expected
):
    grid = suspects_page.browse_mode.grid
    assert grid.rows[0] == 15
    assert "→ bars?" in grid.renderer.describe_image(15)
    press_keys("Right", key)
    wait_until_idle(session)
    assert session.get_annotation(15) == expected
    assert "→" not in grid.renderer.describe_image(15)
    press_keys("Ctrl+Shift+R")
    wait_until_idle(session)
    assert 15 not in grid.rows


def test_suggestion_follows_class_rename(
    suspects_page, session, press_keys, wait_until_idle, read_prediction_shown
):
    session.submit_edit(lambda: session.project.rename_class("bars", "stripes"))
    wait_until_idle(session)
    press_keys("Right", "Return")
    assert read_prediction_shown(session)
    assert session.get_annotation(15) == "stripes"
    assert session.project.classes == ["stripes", "dots", "top"]


@pytest.mark.parametrize("key", ["Return", "Backspace"])
@pytest.mark.parametrize(
    ("local_value", "merged_value"),
    [
        ("bars", "top"),
        ("bars", Status.JUNK),
        ("bars", "junk"),
        (Status.JUNK, "junk"),
        ("junk", Status.JUNK),
    ],
)
def test_one_key_resolves_disagreement(
    session, show_disagreements, press_keys, read_prediction_shown, key, local_value, merged_value
):
    renderer = show_disagreements([local_value], [merged_value]).browse_mode.grid.renderer
    expected_text = "Mark as junk?" if merged_value == Status.JUNK else f"→ {merged_value}?"
    assert expected_text in renderer.describe_image(0)
    press_keys("Right", key)
    assert not read_prediction_shown(session)
    assert session.get_annotation(0) == (merged_value if key == "Return" else local_value)
    assert set(session.project.classes) <= {local_value, merged_value}
    assert not session.snapshot.conflict_mask.any()


def test_accepting_mixed_suggestions_is_one_undo_step(
    session, show_disagreements, press_keys, wait_until_idle
):
    merged_values = [Status.JUNK, "junk", "top"]
    show_disagreements(["bars"] * 3, merged_values)
    press_keys("Ctrl+A", "Return")
    wait_until_idle(session)
    assert list(map(session.get_annotation, range(3))) == merged_values
    session.undo_step()
    wait_until_idle(session)
    assert list(map(session.get_annotation, range(3))) == ["bars"] * 3
