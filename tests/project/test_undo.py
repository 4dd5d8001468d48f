import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from llr_labeler import Project
from tests.image_factory import write_dataset

PATHS = st.sampled_from([f"img{index}.png" for index in range(6)])
NAMES = st.sampled_from(["a", "b", "NA", "01", "größe, klein", "=1+1"])


class ProjectAgainstDictionary(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.temporary = tempfile.TemporaryDirectory()
        self.image_directory = Path(self.temporary.name)
        write_dataset(self.image_directory, 6)
        self.project = Project.open(self.image_directory, wait=False)
        self.labels, self.classes = {}, set()
        self.undo_states, self.redo_states = [], []

    def teardown(self):
        self.project.close()
        self.temporary.cleanup()

    def record_state(self, labels, classes):
        if (labels, classes) != (self.labels, self.classes):
            self.undo_states.append((self.labels, self.classes))
            self.labels, self.classes, self.redo_states = labels, classes, []

    def replace_class(self, old, new):
        labels = {path: new if name == old else name for path, name in self.labels.items()}
        remaining = {path: name for path, name in labels.items() if name}
        self.record_state(remaining, (self.classes - {old} | {new}) - {None})

    @rule(labels=st.dictionaries(PATHS, NAMES, max_size=3))
    def label_images(self, labels):
        self.project.label(labels)
        self.record_state(self.labels | labels, self.classes | set(labels.values()))

    @rule(path=PATHS)
    def unlabel_image(self, path):
        self.project.unlabel([path])
        self.record_state({p: name for p, name in self.labels.items() if p != path}, self.classes)

    @precondition(lambda self: self.classes)
    @rule(data=st.data(), new=NAMES | st.none())
    def rename_merge_or_delete(self, data, new):
        old = data.draw(st.sampled_from(sorted(self.classes)))
        if new is None:
            self.project.delete_class(old)
        elif new in self.classes - {old}:
            self.project.merge_classes(old, new)
        else:
            self.project.rename_class(old, new)
        self.replace_class(old, new)

    @rule(undo=st.booleans())
    def undo_or_redo(self, undo):
        source, target = (
            (self.undo_states, self.redo_states) if undo else (self.redo_states, self.undo_states)
        )
        assert bool(self.project.undo() if undo else self.project.redo()) == bool(source)
        if source:
            target.append((self.labels, self.classes))
            self.labels, self.classes = source.pop()

    @rule()
    def reopen_project(self):
        self.project.close()
        self.project = Project.open(self.image_directory, wait=False)

    @invariant()
    def assert_matches_dictionary(self):
        assert self.project.labels == self.labels
        assert sorted(self.project.classes) == sorted(self.classes)


TestHistory = ProjectAgainstDictionary.TestCase
TestHistory.settings = settings(stateful_step_count=40, max_examples=20)


def test_undo_leaves_edits_of_other_process(project, image_directory):
    project.label({"img0.png": "cat", "img1.png": "cat"})
    with Project.open(image_directory, wait=False) as other:
        other.label({"img1.png": "dog", "img2.png": "cat"})
        project.label({"img3.png": "bird"})
        assert other.labels == project.labels
    assert project.undo().paths == ["img3.png"]
    project.undo()
    assert project.undo() is None
    assert project.labels == {"img1.png": "dog", "img2.png": "cat"}
    assert project.classes == ["cat", "dog"]


def test_class_keys_are_unique_and_swap(project):
    project.add_classes(["cat", "7", "dog"])
    project.set_class_key("dog", "1")
    project.set_class_key("7", "S")
    keys = {record.name: record.key for record in project.services.snapshot.classes.values()}
    assert keys == {"cat": "2", "7": "s", "dog": "1"}
