"""Verify that the tests detect faults in the statistics and in their wiring.

python -m benchmarks.mutations [NAME ...]

Each mutation is applied in turn to a temporary copy of the package. The exit status is 1 if a
mutation passes its tests.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

REPOSITORY_ROOT = Path(__file__).resolve().parents[1]


class Mutation(NamedTuple):
    name: str
    file: str  # relative to the package
    old_text: str
    new_text: str
    test_selection: str  # a pytest node id, relative to tests/statistics


MUTATIONS = (
    Mutation(
        "sample-most-confident",
        "services/audit.py",
        "rng.choice(len(rows), plan.check_count, replace=False)",
        "np.arange(plan.check_count)",
        "test_audit_sampling.py::test_audit_sample_is_uniform_by_confidence_rank_and_by_path",
    ),
    Mutation(
        "no-tie-shuffle",
        "services/audit.py",
        "rows = rng.permutation(rows)",
        "pass",
        "test_audit_sampling.py::test_confidence_ties_are_broken_independently_of_path",
    ),
    Mutation(
        "link-no-checks",
        "services/audit.py",
        "check_rows[is_drawn & is_in_cut]",
        "check_rows[:0]",
        "test_audit_sampling.py::test_audit_removes_checks_at_its_sampling_rate",
    ),
    Mutation(
        "test-lower-precision",
        "services/audit.py",
        "pending_mask, self.precision",
        "pending_mask, self.precision - 0.02",
        "test_audit_decision.py::test_accepted_set_is_significant_and_meets_precision",
    ),
    # `Audit` has no access to the model, so this mutation makes `class_ids` a property.
    Mutation(
        "score-current-predictions",
        "services/audit.py",
        "        return Audit(store, self._index, precision, frozen, ",
        """        class CurrentPredictions(FrozenPredictions):
            class_ids = property(
                lambda _: models.predict_rows(
                    models.fit_model(settings.classifier, store.snapshot), rows
                ).class_ids
            )

        object.__setattr__(frozen, "__class__", CurrentPredictions)
        return Audit(store, self._index, precision, frozen, """,
        "test_audit_decision.py::test_audit_scores_frozen_predictions_after_the_model_changes",
    ),
    Mutation(
        "continue-after-failed-cut",
        "learning/evaluation/acceptance.py",
        "            break\n",
        "            continue\n",
        "test_audit_decision.py::test_first_failing_cut_ends_the_testing",
    ),
    Mutation(
        "double-alpha",
        "learning/evaluation/acceptance.py",
        "ALPHA = 0.05",
        "ALPHA = 0.1",
        "test_audit_decision.py::test_accepted_set_is_significant_and_meets_precision",
    ),
    Mutation(
        "zero-drift",
        "services/evaluation.py",
        "drift=sample.drift + float(unsampled_count / population_size)",
        "drift=0.0",
        "test_accuracy_interval.py::test_small_population_change_widens_interval_by_its_share",
    ),
    Mutation(
        "omit-skipped-proposals",
        "services/evaluation.py",
        " + float(unsampled_count / population_size)",
        "",
        "test_accuracy_interval.py::test_skipped_proposals_widen_interval_by_their_share",
    ),
    Mutation(
        "strategy-sees-checks",
        "services/selection.py",
        "snapshot.get_labelled_rows_except(check_rows)",
        "snapshot.labelled_rows",
        "test_check_sampling.py::test_selection_is_independent_of_check_answers",
    ),
    Mutation(
        "pages-train-on-checks",
        "services/confirmation.py",
        "snapshot.get_labelled_rows_except(check_rows)",
        "snapshot.labelled_rows",
        "test_check_sampling.py::test_selection_is_independent_of_check_answers",
    ),
    Mutation(
        "pages-retire-no-checks",
        "services/confirmation.py",
        "changes.retired_checks += self._simulate_checks(",
        "self._simulate_checks(",
        "test_check_sampling.py::test_estimate_is_unbiased_after_selection[corrected_pages]",
    ),
    Mutation(
        "drop-corrected-checks",
        "domain/annotation_rules.py",
        "changes.answered_checks += ",
        "changes.retired_checks += ",
        "test_accuracy_interval.py::test_corrected_checks_still_count",
    ),
    Mutation(
        "count-audit-answers-as-checks",
        "domain/annotation_rules.py",
        " if kind == AssignmentKind.CHECK:",
        " if True:",
        "test_audit_sampling.py::test_audit_answers_do_not_enter_the_accuracy_estimate",
    ),
    Mutation(
        "no-population-change-on-unlabel",
        "domain/annotation_rules.py",
        "record_population_change(len(changes.unannotated_rows),",
        "record_population_change(0,",
        "test_accuracy_interval.py::test_small_population_change_widens_interval_by_its_share",
    ),
)


def apply_mutation(source: str, mutation: Mutation) -> str:
    if (match_count := source.count(mutation.old_text)) != 1:
        raise SystemExit(
            f"{mutation.name}: old_text {mutation.old_text!r} occurs {match_count} times "
            f"in {mutation.file}, expected 1."
        )
    return source.replace(mutation.old_text, mutation.new_text)


def find_failing_test(root: Path, test_selections: list[str]) -> str | None:
    """Run the tests in `root`, and return the first that fails an assertion, or None.

    Any other error is fatal: a mutation that only crashes shows nothing about the tests.
    """
    options = ["-x", "-q", "-rf", "--tb=line", "--color=no", "-p", "no:cacheprovider"]
    tests = [f"tests/statistics/{selection}" for selection in test_selections]
    # -B: bytecode is validated by size and mtime, which two versions of a file can share.
    process = subprocess.run(
        [sys.executable, "-B", "-m", "pytest", *options, *tests],
        cwd=root,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if process.returncode == pytest.ExitCode.OK:
        return None
    failure = re.search(r"^FAILED \S+::(\S+)", process.stdout, re.MULTILINE)
    if not failure or not re.search(r"\.py:\d+: (assert|AssertionError)", process.stdout):
        raise SystemExit(
            f"pytest failed, but not on an assertion:\n{process.stdout}{process.stderr}"
        )
    return failure[1]


def main(*names: str) -> int:
    if unknown_names := set(names) - {mutation.name for mutation in MUTATIONS}:
        raise SystemExit(f"Unknown mutations: {', '.join(sorted(unknown_names))}.")
    mutations = [mutation for mutation in MUTATIONS if not names or mutation.name in names]
    survivor_count = 0
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory)
        for name in ("llr_labeler", "tests"):
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(REPOSITORY_ROOT / name, root / name, ignore=ignore)
        shutil.copy(REPOSITORY_ROOT / "pyproject.toml", root)
        package = root / "llr_labeler"
        sources = {
            mutation.file: (package / mutation.file).read_text("utf-8") for mutation in mutations
        }
        mutated_sources = [
            apply_mutation(sources[mutation.file], mutation) for mutation in mutations
        ]

        if test_name := find_failing_test(
            root, sorted({mutation.test_selection for mutation in mutations})
        ):
            raise SystemExit(f"{test_name} fails without a mutation.")
        for mutation, mutated_source in zip(mutations, mutated_sources, strict=True):
            (package / mutation.file).write_text(mutated_source, "utf-8")
            test_name = find_failing_test(root, [mutation.test_selection])
            (package / mutation.file).write_text(sources[mutation.file], "utf-8")
            survivor_count += test_name is None
            print(f"{mutation.name:32} {test_name or 'SURVIVED'}", flush=True)
    return int(survivor_count > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
