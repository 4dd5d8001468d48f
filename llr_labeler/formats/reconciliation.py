"""Detection of imported class names that are probably altered spellings of other classes."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from decimal import Decimal

from llr_labeler.formats.names import fold_name
from llr_labeler.formats.records import ImportContext

_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|\.[0-9]+)(e[+-]?[0-9]{1,3})?", re.IGNORECASE)
# Values as spreadsheets and pandas write them: without leading zeros or a plus sign.
_SPREADSHEET_VALUE = re.compile(
    r"-?(0|[1-9]\d*)([.,](\d*[1-9]|0))?|-?\d([.,]\d+)?E[+-]\d+|TRUE|FALSE"
)
_DATE_INPUT = re.compile(r"\d{1,2}[-/.]\d{1,4}|[^\W\d]{3,9}[- ]?\d{1,2}")
_DATE_OUTPUT = re.compile(
    r"\d{1,2}[-. ]+[^\W\d]{3}|[^\W\d]{3}[- ]\d\d|\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}"
)
_ERROR_VALUE = re.compile(r"#[A-Z/0]+[!?]|#N/A|Err:\d{3}")
_MAX_LISTED_NAMES = 5


def reconcile_class_names(context: ImportContext, class_names: Collection[str]) -> None:
    """Restore labels that a spreadsheet reformatted to `class_names`; note other likely errors."""
    result = context.result
    imported_names, existing_names = set(result.labels.values()), set(class_names)
    groups = defaultdict(list)
    for name in sorted(existing_names | imported_names):
        groups[_compute_comparison_key(name)].append(name)
    original_names: dict[str, list[str]] = {}
    for names in groups.values():
        if len(names) > 1 and (imported_members := imported_names.intersection(names)):
            original_names |= _reconcile_group(names, imported_members, existing_names, context)
    if original_names:
        for path, label in list(result.labels.items()):
            candidates = original_names.get(label, [label])
            if len(candidates) == 1:
                result.labels[path] = candidates[0]
            else:
                del result.labels[path]
                result.ambiguous.append(path)
    new_names = sorted(imported_names - existing_names)
    if context.is_table:
        _report_spreadsheet_values(new_names, existing_names - imported_names, context)
    if context.code_page:
        non_ascii_names = [name for name in new_names if not name.isascii()]
        advice = f"Check the class names {_format_names(non_ascii_names)}; if"
        context.add_note(
            f"The file is not in Unicode, and was read as {context.code_page}, which is a guess. "
            f"{advice if non_ascii_names else 'If'} names look wrong, undo and save it as UTF-8."
        )


def _reconcile_group(
    names: list[str], imported_names: set[str], existing_names: set[str], context: ImportContext
) -> dict[str, list[str]]:
    """Map the member of `names` that a spreadsheet produced, if any, to its possible originals."""
    label = min(imported_names)
    candidates = [name for name in names if name != label]
    candidate_text = " or ".join(map(repr, candidates))
    # A spreadsheet reformats all rows identically, so it cannot produce two spellings.
    if context.is_table and len(imported_names) == 1 and _SPREADSHEET_VALUE.fullmatch(label):
        if label not in existing_names:
            is_unique = len(candidates) == 1
            outcome = (
                f"it was read as {candidate_text}" if is_unique else "those rows were left out"
            )
            context.add_note(
                f"A spreadsheet seems to have turned the class {candidate_text} into {label!r}; "
                f"{outcome}."
            )
            return {label: candidates}
        context.add_note(
            f"A spreadsheet may have turned the class {candidate_text} into {label!r}, "
            "which is a class too. The labels were read as written."
        )
    elif imported_names - existing_names:
        context.add_note(f"The classes {_format_names(names)} look alike, and were kept apart.")
    return {}


def _report_spreadsheet_values(
    new_names: list[str], unused_names: set[str], context: ImportContext
) -> None:
    dates = [name for name in new_names if _DATE_OUTPUT.fullmatch(name)]
    date_inputs = sorted(name for name in unused_names if _DATE_INPUT.fullmatch(name))
    if dates and date_inputs:
        context.add_note(
            f"A spreadsheet may have turned {_format_names(date_inputs)} into the dates "
            f"{_format_names(dates)}, which are now new classes."
        )
    if error_values := [name for name in new_names if _ERROR_VALUE.fullmatch(name)]:
        context.add_note(
            f"Some new classes look like spreadsheet errors: {_format_names(error_values)}."
        )


def _compute_comparison_key(name: str) -> Decimal | str:
    """Return a key that is equal for two spellings of one number, or of one word."""
    if _NUMBER.fullmatch(name):
        return Decimal(name.replace(",", "."))
    folded_name = fold_name(unicodedata.normalize("NFKC", name)).rstrip(".")
    return "".join(filter(str.isprintable, folded_name))


def _format_names(names: list[str]) -> str:
    suffix = " and more" if len(names) > _MAX_LISTED_NAMES else ""
    return ", ".join(map(repr, names[:_MAX_LISTED_NAMES])) + suffix
