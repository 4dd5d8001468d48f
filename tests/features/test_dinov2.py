import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images
from sklearn.preprocessing import normalize

from llr_labeler.features import ModelUnavailableError, download_model
from llr_labeler.features.extractors.dinov2.onnx_graph import INPUT_NAME, GraphBuilder
from llr_labeler.features.extractors.dinov2.runtime import (
    ModelSession,
    are_signed_weights_exact,
    load_or_build_model,
)
from llr_labeler.locations import get_cache_directory

TELEMETRY_SCRIPT = """
import os, sys

def print_setting(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ["ORT_DISABLE_TELEMETRY"])

sys.addaudithook(print_setting)
import llr_labeler.features.table, llr_labeler.features.extractors.dinov2.extractor
assert "onnxruntime" not in sys.modules and os.environ["ORT_DISABLE_TELEMETRY"] == "0"
import llr_labeler.features.extractors.dinov2.runtime
"""


@pytest.fixture
def downloaded_model():
    try:
        download_model("dinov2")
    except ModelUnavailableError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("name", ["dinov2", "dinov2-fast"])
def test_features_match_transformers_reference(downloaded_model, image_directory, open_table, name):
    for index, pixels in enumerate(load_sample_images().images):
        Image.fromarray(pixels).save(image_directory / f"{index}.bmp")
    actual = np.asarray(open_table(name, extract=True).matrix, float)
    with np.load(Path(__file__).with_name("dinov2_reference.npz")) as reference:
        expected = reference[name]
    for columns in (slice(0, 384), slice(384, None)):
        cosines = (normalize(actual[:, columns]) * normalize(expected[:, columns])).sum(axis=1)
        assert cosines.min() > 0.99
    np.testing.assert_allclose(
        np.linalg.norm(actual, axis=1), np.linalg.norm(expected, axis=1), 0.02
    )


def test_features_are_independent_of_batch(downloaded_model, tmp_path, write_images, open_table):
    write_images(4, (40, 40, 3))
    batch_row = np.array(open_table("dinov2-fast", extract=True).matrix[0])
    single_directory = tmp_path / "single"
    # Another format has another content hash, so the cached row is not reused.
    write_images(1, (40, 40, 3), suffix="bmp", directory=single_directory)
    single_row = open_table("dinov2-fast", single_directory, extract=True).matrix[0]
    assert single_row.any() and (batch_row == single_row).all()


def test_selected_weight_type_does_not_saturate():
    inputs = np.random.default_rng(0).uniform(0.8, 1, (32, 384)).astype(np.float32)
    matrix, bias = np.repeat(inputs[:8] * np.float32([[1], [-1]] * 4), 8, axis=0), inputs[0, :64]
    for is_signed in {False, are_signed_weights_exact()}:
        graph = GraphBuilder(np.float32, inputs.shape)
        output = graph.add_quantised_linear(INPUT_NAME, matrix, bias, is_signed)
        session = ModelSession(graph.serialise_model(output))
        np.testing.assert_allclose(session.run(inputs), inputs @ matrix.T + bias, 1e-2)


def test_model_is_rebuilt_only_if_corrupt():
    assert load_or_build_model("key", lambda: b"first") == b"first"
    assert load_or_build_model("key", lambda: b"second") == b"first"
    (file,) = (file for file in get_cache_directory().glob("models/*") if not file.suffix)
    file.write_bytes(file.read_bytes()[:-1])
    assert load_or_build_model("key", lambda: b"third") == b"third"


def test_onnxruntime_telemetry_is_disabled_before_import():
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    command = [sys.executable, "-c", TELEMETRY_SCRIPT]
    assert subprocess.check_output(command, env=environment, text=True).split() == ["1"]
