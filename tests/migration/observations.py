"""What a project reports, as flat JSON objects that can be compared between releases."""

import csv
import tempfile
from dataclasses import asdict
from pathlib import Path

from tests.migration.version1_images import get_true_class


def observe_project(project, read_metadata):
    """Return {fact: value}. `read_metadata(project)` adds facts outside the documented API."""
    accuracy, audit = project.accuracy(), project.current_audit()
    facts = {
        "classes": project.classes,
        "label order": " ".join(project.labels),
        "skipped": project.skipped,
        "junked": project.junked,
        "missing": project.missing,
        "replaced": project.replaced,
        "settings": asdict(project.settings),
        "accuracy": accuracy
        and [accuracy.source, accuracy.n]
        + [round(value, 6) for value in (accuracy.value, accuracy.low, accuracy.high)],
        "audit": audit and [audit.precision, audit.most, " ".join(audit.paths)],
        "audit unanswered": audit and " ".join(audit.unanswered),
    }
    with tempfile.TemporaryDirectory() as output_directory:
        output_file = Path(output_directory, "labels.csv")
        project.export(output_file, accepted=True)
        with output_file.open(encoding="utf-8", newline="") as stream:
            for row in csv.DictReader(stream):
                path = row.pop("path")
                facts[f"export {path}"] = " ".join(filter(None, row.values()))
    return {key: value for key, value in (facts | read_metadata(project)).items() if value}


def compute_changes(before, after):
    """Return the facts that differ, with None for those that `after` lacks."""
    return {key: after.get(key) for key in before | after if before.get(key) != after.get(key)}


def observe_history(project, read_metadata):
    """Undo to the start and redo to the end, yielding each step and the facts that it changed."""
    facts = observe_project(project, read_metadata)
    for operation in (project.undo, project.redo):
        for step in iter(operation, None):
            previous_facts, facts = facts, observe_project(project, read_metadata)
            yield {
                "step": f"{operation.__name__} {step.title}",
                "paths": " ".join(step.paths),
                "changes": compute_changes(previous_facts, facts),
            }


def observe_pending_answers(project, pending_paths):
    """Answer each group of `pending_paths`, then the audit, yielding the facts that changed."""
    facts = observe_project(project, lambda _: {})
    audit = project.current_audit()
    for paths in [*pending_paths, *([audit.unanswered] if audit else [])]:
        project.label({path: get_true_class(path) for path in paths})
        previous_facts, facts = facts, observe_project(project, lambda _: {})
        yield compute_changes(previous_facts, facts)
    if audit:
        yield {"accepted": audit.accept(), "outcome": audit.outcome}
