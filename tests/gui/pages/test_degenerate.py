import shutil

import pytest
from PySide6.QtWidgets import QApplication

from llr_labeler.gui.controllers.session import ProjectSession
from llr_labeler.gui.empty_state import EmptyState
from llr_labeler.gui.map import MapPage
from llr_labeler.gui.results import ResultsPage
from llr_labeler.gui.review import ReviewPage
from llr_labeler.project import Project

CASES = {  # (image count, labelled count)
    "none": (0, 0),
    "one": (1, 0),
    "one labelled": (1, 1),
    "five": (5, 2),
    "identical": (8, 2),
    "one class": (9, 3),
    "all labelled": (6, 6),
    "extracting": (9, 2),
}


@pytest.fixture(params=CASES)
def session(request, create_image_directory, jobs):
    image_count, labelled_count = CASES[request.param]
    directory = create_image_directory(image_count)
    if request.param == "identical":
        first_file, *other_files = directory.glob("*/*.png")
        for file in other_files:
            shutil.copy(first_file, file)
    project = Project.open(directory, features="pixels", wait=request.param != "extracting")
    names = "a" if request.param == "one class" else "ab"
    paths = project.paths[:labelled_count]
    project.label({path: names[index % len(names)] for index, path in enumerate(paths)})
    if image_count:
        project.set_reference(dict.fromkeys(project.paths, "a"))
    session = ProjectSession(project, jobs)
    yield session
    session.close()


@pytest.mark.parametrize("page_class", [ReviewPage, MapPage, ResultsPage])
def test_actions_succeed_and_empty_states_have_titles(
    session, page_class, show_page, wait_until_idle
):
    page = show_page(page_class(session))
    for action in page.create_actions():
        if not action.title.startswith("Save"):
            action.trigger()
        wait_until_idle(session)
        QApplication.processEvents()
        page.grab()
        for empty_state in page.findChildren(EmptyState):
            if empty_state.isVisible() and action.title != "Run the comparison":
                title = empty_state.title_label.text()
                assert title, action.title
                assert "could not" not in title, (action.title, empty_state.text_label.text())
