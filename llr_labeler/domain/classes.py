"""Classes, and the rules for creating and editing them."""

import unicodedata
from collections.abc import Mapping
from itertools import count
from typing import NamedTuple

from llr_labeler.errors import LabelerError

MAX_CLASSES = 5000
MAX_NAME_LENGTH = 500
_DIGIT_KEYS = "1234567890"


class LabelClass(NamedTuple):
    """A row of the `classes` table."""

    id: int
    name: str
    colour: int  # an index into the window's palette
    key: str = ""
    former_names: str = ""  # one per line, so that reference labels follow a rename or a merge
    removed: bool = False  # the row is kept, so that its id is never reused
    merged_into: int | None = None
    description: str = ""
    sequence_number: int = 0  # of the last annotation made before the class was created
    split_from: int | None = None


def normalize_class_name(name: str) -> str:
    """Return `name` stripped and in Unicode form NFC, or raise LabelerError if it is invalid."""
    if not isinstance(name, str) or not name.strip():
        raise LabelerError(f"A class name must be non-empty text, not {name!r}.")
    if len(name) > MAX_NAME_LENGTH:
        raise LabelerError(f"A class name has at most {MAX_NAME_LENGTH} characters.")
    if any(unicodedata.category(character) == "Cs" or character == "\0" for character in name):
        raise LabelerError(f"The class name {name!r} is not valid text.")
    return unicodedata.normalize("NFC", name).strip()


class ClassEditor:
    """Collects class edits in `changed_classes`, leaving `saved_classes` unmodified."""

    def __init__(self, saved_classes: Mapping[int, LabelClass], sequence_number: int) -> None:
        self.changed_classes: dict[int, LabelClass] = {}
        self._sequence_number = sequence_number
        self._by_name = {
            record.name: record for record in saved_classes.values() if not record.removed
        }
        self._unused_ids = count(max(saved_classes, default=0) + 1)
        self._used_keys = {record.key for record in self._by_name.values()}
        used_colours = {record.colour for record in self._by_name.values()}
        self._unused_colours = (colour for colour in count() if colour not in used_colours)

    def find_class(self, name: str) -> LabelClass | None:
        return self._by_name.get(normalize_class_name(name))

    def get_class(self, name: str) -> LabelClass:
        if record := self.find_class(name):
            return record
        raise LabelerError(f"There is no class named {name!r}.")

    def ensure_class(self, name: str) -> LabelClass:
        """Return the class `name`, creating it with a free colour and digit key if it is new."""
        if record := self.find_class(name):
            return record
        if len(self._by_name) >= MAX_CLASSES:
            raise LabelerError(f"A project has at most {MAX_CLASSES:,} classes.")
        name = normalize_class_name(name)
        free_keys = [key for key in _DIGIT_KEYS if key not in self._used_keys]
        record = LabelClass(
            next(self._unused_ids),
            name,
            next(self._unused_colours),
            key=name if name in free_keys else next(iter(free_keys), ""),
            sequence_number=self._sequence_number,
        )
        self._put_class(record)
        return record

    def rename_class(self, name: str, new_name: str) -> None:
        record, new_name = self.get_class(name), normalize_class_name(new_name)
        if new_name == record.name:
            return
        if new_name in self._by_name:
            raise LabelerError(f"There is already a class named {new_name!r}; merge them instead.")
        del self._by_name[record.name]
        self._put_class(record._replace(name=new_name, former_names=_join_names(record)))

    def apply_renames(self, records: list[LabelClass]) -> None:
        """Store the renamed `records` at once, so that names can swap. If one of the new names
        belongs to a class that is not among them, nothing is renamed."""
        renamed_ids = {record.id for record in records}
        others = {name: old for name, old in self._by_name.items() if old.id not in renamed_ids}
        if not any(record.name in others for record in records):
            self._by_name = others
            for record in records:
                self._put_class(record)

    def remove_class(self, record: LabelClass, target: LabelClass | None) -> None:
        """Remove `record`, merging it into `target` if there is one."""
        if record == target:
            raise LabelerError("A class cannot be merged into itself.")
        del self._by_name[record.name]
        self.changed_classes[record.id] = record._replace(
            removed=True, merged_into=target.id if target else None
        )
        if target:
            former_names = f"{target.former_names}\n{_join_names(record)}"
            self._put_class(target._replace(former_names=former_names))

    def set_key(self, name: str, key: str) -> None:
        """Give `key` to the class `name`. A class that had `key` gets the previous key."""
        record, key = self.get_class(name), key.lower()
        if key and not (len(key) == 1 and key.isalnum()):
            raise LabelerError(f"A class key must be one digit or letter, not {key!r}.")
        for other in list(self._by_name.values()):
            if key and other.key == key:
                self._put_class(other._replace(key=record.key))
        self._put_class(record._replace(key=key))

    def _put_class(self, record: LabelClass) -> None:
        self._by_name[record.name] = self.changed_classes[record.id] = record
        self._used_keys.add(record.key)


def _join_names(record: LabelClass) -> str:
    return f"{record.former_names}\n{record.name}"
