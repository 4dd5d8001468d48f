import json
import os
import subprocess
import sys

import huggingface_hub
import pytest
from click.testing import CliRunner

from llr_labeler import Project
from llr_labeler.cli import main
from llr_labeler.download_consent import PREFERENCES_FILE_NAME
from llr_labeler.features.extractors.dinov2 import weights
from llr_labeler.locations import get_data_directory
from tests.image_factory import write_dataset

ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.fixture
def reference_file(tmp_path):
    return tmp_path / "reference.csv"


@pytest.fixture
def image_directory(tmp_path, reference_file):
    ground_truth = write_dataset(tmp_path / "images")
    rows = "".join(f"{path},{label}\n" for path, label in ground_truth.items())
    reference_file.write_text(f"path,label\n{rows}")
    return tmp_path / "images"


@pytest.fixture
def simulate_arguments(image_directory, reference_file):
    options = ["--budget", 6, "--repeats", 1, "--strategy", "llr"]
    return ["simulate", image_directory, "--reference", reference_file, *options]


def invoke_cli(*arguments, exit_code=0, encoding="utf-8"):
    runner = CliRunner(charset=encoding)
    result = runner.invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def run_process(*arguments, environment=(), python_options=()):
    command = [sys.executable, *python_options, "-m", "llr_labeler", *arguments]
    process = subprocess.run(command, env=os.environ | dict(environment), capture_output=True)
    assert process.returncode == 0, process.stderr
    return process


def save_labels(image_directory, labels):
    with Project.open(image_directory, wait=False) as project:
        project.label(labels)


def test_propose_import_status_and_export_workflow(image_directory, reference_file, tmp_path):
    proposals = invoke_cli("propose", image_directory, "-k", 6).stdout.splitlines()
    reference_lines = reference_file.read_text().splitlines()
    input_file, output_file = tmp_path / "in.csv", tmp_path / "out.csv"
    input_file.write_text(
        "\n".join(line for line in reference_lines if line.split(",")[0] in proposals)
    )
    assert "added: 6" in invoke_cli("import", image_directory, input_file).stderr
    next_proposals = invoke_cli("propose", image_directory, "--strategy", "llr").stdout.split()
    assert next_proposals and not set(next_proposals) & set(proposals)
    invoke_cli("import", image_directory, reference_file, "--reference")
    status = json.loads(invoke_cli("status", image_directory, "--json").stdout)
    assert (status["images"], status["labelled"], status["accuracy"]["value"]) == (60, 6, 1)
    assert "100.0% (against 54 reference labels)" in invoke_cli("status", image_directory).stdout
    assert invoke_cli("export", image_directory, output_file, "--predictions").stdout == ""
    exported_lines = output_file.read_text().splitlines()
    assert [",".join(line.split(",")[:2]) for line in exported_lines] == reference_lines


def test_simulate_does_not_modify_project(image_directory, simulate_arguments):
    with Project.open(image_directory) as project:
        project.label({"img0.png": "cat"})
    expected = (image_directory / "labels.llr").read_bytes()
    arguments = [*simulate_arguments, "--features", "color", "--seed", 3]
    curves = json.loads(invoke_cli(*arguments, "--json").stdout)
    assert [curve["strategy"] for curve in curves] == ["llr", "random"]
    assert invoke_cli(*arguments).stdout.split()[:3] == ["labels", "llr", "random"]
    assert (image_directory / "labels.llr").read_bytes() == expected


def test_plot_preserves_foreign_file_but_not_previous_plot(simulate_arguments, tmp_path):
    (tmp_path / "plot.png").write_bytes(b"foreign")
    invoke_cli(*simulate_arguments, "--plot", tmp_path / "plot")
    invoke_cli(*simulate_arguments, "--plot", tmp_path / "plot.png", "--budget", 8)
    assert {file.name: file.read_bytes()[:4] for file in tmp_path.glob("plot*")} == {
        "plot.png": b"\x89PNG",
        "plot (before export).png": b"fore",
    }


def test_plot_over_dataset_image_is_rejected(simulate_arguments, image_directory):
    result = invoke_cli(*simulate_arguments, "--plot", image_directory / "img0.png", exit_code=1)
    assert "nothing is overwritten" in result.stderr


def test_export_names_preserved_copy_on_stderr(image_directory, reference_file):
    save_labels(image_directory, {"img0.png": "cat"})
    process = run_process("export", image_directory, reference_file)
    assert b"reference (before export).csv" in process.stderr


def test_errors_print_message_and_set_exit_code(image_directory, tmp_path):
    result = invoke_cli("propose", image_directory, "--features", "vgg", exit_code=1)
    assert "vgg" in result.stderr
    assert "does not exist" in invoke_cli("propse", exit_code=2).stderr
    input_file = tmp_path / "in.csv"
    input_file.write_text("path,label\nabsent.png,a\n")
    assert "absent.png" in invoke_cli("import", image_directory, input_file, exit_code=1).stderr
    assert invoke_cli("simulate", image_directory, exit_code=1).stderr.startswith("Error: ")


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_unencodable_characters_are_escaped(
    image_directory, simulate_arguments, tmp_path, encoding
):
    save_labels(image_directory, {"img0.png": "猫", "img1.png": "fox"})
    status_text = invoke_cli("status", image_directory, encoding=encoding).stdout
    assert "  \\u732b: 1\n  fox: 1\n" in status_text
    status = json.loads(invoke_cli("status", image_directory, "--json", encoding=encoding).stdout)
    assert status["classes"] == {"猫": 1, "fox": 1}
    input_file = tmp_path / "犬.csv"
    input_file.write_text("path,label\n猫.png,a\n", encoding="utf-8")
    result = invoke_cli("import", image_directory, input_file, exit_code=1, encoding=encoding)
    assert "\\u732b.png" in result.stderr and "\\u72ac.csv" in result.stderr
    table = invoke_cli(*simulate_arguments, encoding=encoding).stdout
    assert ("±" if encoding == "cp1252" else "+/-") in table
    assert len(set(map(len, table.splitlines()))) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="requires file names that are not UTF-8")
def test_commands_succeed_in_ascii_locale(image_directory, tmp_path):
    names = [b"caf\xe9.png", "犬.png".encode()]
    for index, name in enumerate(names, 1):
        (image_directory / f"img{index}.png").rename(image_directory / os.fsdecode(name))
    save_labels(image_directory, {"img0.png": "猫"})
    process = run_process("propose", image_directory, "-k", "59", environment=ASCII_LOCALE)
    assert set(names) <= set(process.stdout.splitlines())
    assert b"\\u732b: 1" in run_process("status", image_directory, environment=ASCII_LOCALE).stdout
    options = ["--format", "folders", "--predictions"]
    run_process("export", image_directory, tmp_path / "out", *options, environment=ASCII_LOCALE)
    assert len(list((tmp_path / "out").glob("*/*.png"))) == 60


@pytest.mark.parametrize("is_declined", [False, True])
def test_model_is_downloaded_unless_declined(
    image_directory, reference_file, simulate_arguments, tmp_path, monkeypatch, is_declined
):
    downloads = []

    def record_download(*arguments, **options):
        downloads.append(arguments)
        raise OSError("offline")

    for name in ("get_hf_file_metadata", "hf_hub_download"):
        monkeypatch.setattr(huggingface_hub, name, record_download)
    monkeypatch.setattr(weights, "get_weights_file", lambda: tmp_path / "absent.safetensors")
    preferences = f"[General]\ndownload={json.dumps(not is_declined)}\n"
    (get_data_directory() / PREFERENCES_FILE_NAME).write_text(preferences)
    save_labels(image_directory, {"img0.png": "cat", "img1.png": "dog"})
    invoke_cli("import", image_directory, reference_file, "--reference", "--features", "dinov2")
    for arguments in (
        ["propose", image_directory],
        ["status", image_directory],
        ["export", image_directory, tmp_path / "out.csv", "--predictions"],
        simulate_arguments,
    ):
        downloads.clear()
        assert ("Downloading" in invoke_cli(*arguments).stderr) is not is_declined
        assert bool(downloads) is not is_declined


@pytest.mark.parametrize("failure", ["truncated", "deleted", "moved", "lost save_as file"])
def test_restore_recovers_labels(image_directory, reference_file, tmp_path, failure):
    project_file = image_directory / "labels.llr"
    if failure == "lost save_as file":
        project_file = tmp_path / "saved.llr"
        with Project.open(image_directory, wait=False) as project:
            project.save_as(project_file)
    invoke_cli("import", image_directory, reference_file)
    invoke_cli("restore", image_directory, exit_code=1)
    if failure in ("truncated", "moved"):
        project_file.write_bytes(b"")
    else:
        project_file.unlink()
    if failure == "moved":
        image_directory = image_directory.rename(tmp_path / "moved")
    if failure != "deleted":
        assert "llr-labeler restore" in invoke_cli("status", image_directory, exit_code=1).stderr
    assert "Restored" in invoke_cli("restore", image_directory).stderr
    assert "60 of 60" in invoke_cli("status", image_directory).stdout


@pytest.mark.parametrize(("command", "module"), [("--help", b"numpy"), ("propose", b"PySide6")])
def test_command_does_not_import_unneeded_module(image_directory, command, module):
    import_log = run_process(command, image_directory, python_options=["-X", "importtime"]).stderr
    assert b"click" in import_log
    assert module not in import_log
