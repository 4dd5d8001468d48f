import shutil

import numpy as np

from llr_labeler import Project
from llr_labeler.domain.annotations import Origin
from llr_labeler.services.review import VIEWS, Query
from tests.image_factory import create_noise, label_with_truth, write_image


def test_confirmation_labels_only_visible_rows(project, ground_truth):
    label_with_truth(project, ground_truth, project.propose(6))
    confirmation = project.services.create_confirmation()
    page = confirmation.get_next_page(10)
    assert (np.diff(page.confidence) <= 0).all()
    corrected_row, rejected_row, *confirmed_rows = page.rows[:6].tolist()
    project.label(dict.fromkeys(project.services.images.index.get_paths([corrected_row]), "other"))
    assert confirmation.confirm_page(page, page.rows[:6], rejected_rows=[rejected_row]) == 4
    origins = project.services.snapshot.columns.origins[page.rows].tolist()
    assert origins == [Origin.MANUAL, -1, *[Origin.CONFIRMED] * 4, *[-1] * 4]
    assert rejected_row not in confirmation.get_next_page(60, page.class_id).rows
    assert project.undo().paths == project.services.images.index.get_paths(confirmed_rows)


def test_confirmation_pages_cover_all_images(project, ground_truth):
    label_with_truth(project, ground_truth, project.propose(6))
    label_with_truth(project, ground_truth, project.draw_checks(9))
    confirmation = project.services.create_confirmation()
    while page := confirmation.get_next_page(8):
        confirmation.confirm_page(page, page.rows)
    assert project.labels == ground_truth
    assert not len(project.services.snapshot.check_rows)


def test_every_view_works_with_and_without_labels(project, ground_truth):
    for _ in range(2):
        sizes = {
            view: len(project.services.review.run_query(Query(view, rows=[3])).rows)
            for view in VIEWS
        }
        assert sizes["all"] == sizes["labelled"] + sizes["unlabelled"] == 60
        label_with_truth(project, ground_truth, project.propose(6))
    assert (sizes["proposed"], sizes["least-sure"], sizes["selected"]) == (6, 54, 1)


def test_filters(image_directory):
    for seed, path in enumerate(["a/Cat.png", "a/dog.png", "ab/cat%.png", "cat/x.png"]):
        write_image(image_directory, path, create_noise(seed))
    with Project.open(image_directory) as project:
        project.label({"a/Cat.png": "one", "a/dog.png": "two"})

        def query_rows(**filters):
            return project.services.review.run_query(Query(**filters)).rows.tolist()

        assert query_rows(subdirectory="a") == query_rows(source="human") == [0, 1]
        assert query_rows(file_name="CAT") == [0, 2]
        assert query_rows(file_name="%") == [2]
        assert query_rows(class_id=2, source="human") == [1]
        assert query_rows(confidence_range=(0.01, 1)) == query_rows(source="predicted") == [2, 3]


def test_similar_duplicates_and_suspects(image_directory, ground_truth):
    shutil.copy(image_directory / "img7.png", image_directory / "z.png")
    with Project.open(image_directory) as project:
        assert project.similar("img7.png", 1) == ["z.png"]
        assert [sorted(group) for group in project.duplicates()] == [["img7.png", "z.png"]]
        project.label(ground_truth | {"img0.png": "class 1"})
        assert next(iter(project.suspects().items())) == ("img0.png", "class 0")


def test_trend_excludes_confirmed_labels(project, ground_truth):
    label_with_truth(project, ground_truth, project.propose(20))
    confirmation = project.services.create_confirmation()
    page = confirmation.get_next_page(10)
    assert confirmation.confirm_page(page, page.rows) >= 4
    assert project.services.evaluation.compute_trend().label_count == 5


def test_services_hide_predictions_of_pending_and_skipped_checks(project, ground_truth):
    services = project.services
    label_with_truth(project, ground_truth, project.propose(6))
    check_paths = project.draw_checks(4)
    project.skip(check_paths[:1])
    check_rows = set(services.images.index.get_rows(check_paths).tolist())
    expected = set(np.flatnonzero(services.snapshot.unlabelled_mask).tolist()) - check_rows

    assert set(np.flatnonzero(services.predictions.predict_visible().class_ids >= 0)) == expected
    assert (services.predictions.predict_visible_rows(list(check_rows)).class_ids < 0).all()
    assert set(services.review.run_query(Query("predicted")).rows) == expected
    confirmation = services.create_confirmation()
    pages = [confirmation.get_next_page(60, class_id) for class_id in services.snapshot.classes]
    assert {row for page in pages for row in page.rows} == expected
    assert set(project.predict()) >= set(check_paths)
