"""Kill a process at a random moment while it labels, imports, exports or migrates a project.

python -m benchmarks.kills [KILL_COUNT] [--operations NAME ...]

The project must then open with every acknowledged edit, and no output may be half written.
"""

import argparse
import csv
import itertools
import random
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.temporary_home import use_temporary_home
from benchmarks.timing import measure_seconds
from benchmarks.version1_project import verify_migrated_project, write_version1_project
from llr_labeler import Project

OPERATIONS = ("label", "import", "export", "migrate")
PATHS = [f"{index}.png" for index in range(200)]
MAX_DELAY_SECONDS = 0.25


def get_expected_labels(operation: str, step: int) -> dict[str, str]:
    """Return the labels once `step` is saved; step 0 is the initial state."""
    if operation == "label":
        edits = {PATHS[index % len(PATHS)]: str(index % 7) for index in range(1, step + 1)}
        return dict.fromkeys(PATHS, "0") | edits
    return dict.fromkeys(PATHS, str(step % 7))


def run_edit_loop(directory: Path, operation: str) -> None:
    """Edit until killed. Printing a step's number acknowledges that it is saved."""
    with Project.open(directory / "images", wait=False) as project:
        project.label(get_expected_labels(operation, 0))
        for step in itertools.count(1):
            print(step - 1, flush=True)
            if operation == "label":
                project.label({PATHS[step % len(PATHS)]: str(step % 7)})
            elif operation == "import":
                labels = get_expected_labels(operation, step)
                lines = "".join(f"{path},{label}\n" for path, label in labels.items())
                (directory / "in.csv").write_text(f"path,label\n{lines}")
                project.import_labels(directory / "in.csv", overwrite=True)
            else:
                project.label(get_expected_labels(operation, step))
                project.export(directory / "out.csv")
                if step % 3 == 0:
                    project.export(directory / f"export-{step}", format="folders")


def run_migration(directory: Path) -> None:
    """Open the version 1 project, then block until killed."""
    warm_up_imports(directory)
    print(0, flush=True)
    with Project.open(directory / "images", wait=False):
        sys.stdin.read()


def warm_up_imports(directory: Path) -> None:
    """Open another project, so that lazy imports do not use up the delay before the kill."""
    write_images(directory / "warm-up", PATHS[:1])
    Project.open(directory / "warm-up", wait=False).close()


def write_images(image_directory: Path, paths: list[str]) -> None:
    image_directory.mkdir()
    for index, path in enumerate(paths):
        Image.fromarray(np.full((8, 8), index, np.uint8)).save(image_directory / path)


def kill_child(directory: Path, operation: str, delay: float) -> int:
    """Kill a child `delay` seconds after it is ready; return its last acknowledged step."""
    command = [sys.executable, "-m", "benchmarks.kills", "--child", str(directory), operation]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=Path(__file__).parents[1]
    ) as child:
        assert child.stdout
        first_line = child.stdout.readline()
        time.sleep(delay)
        if not first_line or child.poll() is not None:
            raise RuntimeError(f"The {operation} process exited before it was killed.")
        child.kill()
        complete_lines = (first_line + child.stdout.read()).rpartition(b"\n")[0]
    return int(complete_lines.split()[-1])


def verify_edits(directory: Path, operation: str, last_step: int) -> list[str]:
    faults = []
    valid_states = [get_expected_labels(operation, step) for step in (last_step, last_step + 1)]
    with Project.open(directory / "images", wait=False) as project:
        if project.labels not in valid_states:
            faults.append(f"{operation}: step {last_step} is lost or the next is half applied")
    if (directory / "out.csv").exists():
        with (directory / "out.csv").open(newline="") as stream:
            labels = {record["path"]: record["label"] for record in csv.DictReader(stream)}
        if labels not in valid_states:
            faults.append(f"{operation}: out.csv is half written")
    for output_directory in directory.glob("export-*"):
        if len(list(output_directory.rglob("*.png"))) != len(PATHS):
            faults.append(f"{operation}: {output_directory.name} is half written")
    return faults


def run_kill_trial(directory: Path, operation: str, delay: float) -> list[str]:
    """Run `operation` in `directory`, kill it after `delay` seconds, and return the faults."""
    write_images(image_directory := directory / "images", PATHS)
    if operation != "migrate":
        return verify_edits(directory, operation, kill_child(directory, operation, delay))
    write_version1_project(image_directory, PATHS)
    kill_child(directory, operation, delay)
    with Project.open(image_directory, wait=False) as project:
        return [f"migrate: {fault}" for fault in verify_migrated_project(project, PATHS)]


def time_migration() -> float:
    """Return the seconds that an uninterrupted opening of the version 1 project takes."""
    with use_temporary_home() as home:
        warm_up_imports(home)
        write_images(image_directory := home / "images", PATHS)
        write_version1_project(image_directory, PATHS)
        return measure_seconds(lambda: Project.open(image_directory, wait=False).close())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kill_count", type=int, nargs="?", default=500)
    parser.add_argument("--operations", nargs="+", choices=OPERATIONS, default=OPERATIONS)
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        directory, operation = Path(options.child[0]), options.child[1]
        if operation == "migrate":
            run_migration(directory)
        else:
            run_edit_loop(directory, operation)
        return
    max_delays = dict.fromkeys(options.operations, MAX_DELAY_SECONDS)
    if "migrate" in max_delays:  # cover the commit and the file matching after it
        max_delays["migrate"] = 1.2 * time_migration()
    rng, faults = random.Random(0), []
    for operation in itertools.islice(itertools.cycle(options.operations), options.kill_count):
        with use_temporary_home() as home:
            (directory := home / "trial").mkdir()
            faults += run_kill_trial(directory, operation, rng.uniform(0, max_delays[operation]))
    print(f"{options.kill_count} kills, {len(faults)} faults", *faults, sep="\n")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
