"""Executing ONNX models. This is the only module that imports onnxruntime."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

# onnxruntime sends telemetry unless this is set before it is imported. Only worker processes
# import this module, so the environment of the host program does not change.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from xxhash import xxh3_64_digest, xxh3_64_hexdigest

from llr_labeler.features.cache import translate_cache_errors
from llr_labeler.locations import get_cache_directory

onnxruntime.disable_telemetry_events()

CHECKSUM_SIZE = 8
PROBE_SIZE = 64


class ModelSession:
    """An inference session for a serialised model with one input and one output."""

    def __init__(self, model: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # There is one worker process per core.
        self._session = onnxruntime.InferenceSession(
            model, options, providers=["CPUExecutionProvider"]
        )
        self._input_name = self._session.get_inputs()[0].name

    def run(self, values: NDArray[Any]) -> NDArray[Any]:
        return self._session.run(None, {self._input_name: values})[0]


def load_or_build_model(key: str, build_model: Callable[[], bytes]) -> bytes:
    """Return the model cached under `key`, calling `build_model` if it is missing or corrupt.

    Building takes a second and three times the memory of inference, so only one process builds.
    """
    with translate_cache_errors():
        file = get_cache_directory() / "models" / xxh3_64_hexdigest(key.encode())
        if model := _read_model(file):
            return model
        from filelock import FileLock

        file.parent.mkdir(exist_ok=True)
        with FileLock(file.with_suffix(".lock")):
            if not (model := _read_model(file)):
                model = build_model()
                file.write_bytes(xxh3_64_digest(model) + model)
    return model


def are_signed_weights_exact() -> bool:
    """Signed 8-bit weights are faster, but their sums saturate on x86 processors without VNNI."""
    ones = np.ones((PROBE_SIZE, PROBE_SIZE), np.float32)

    def build_probe_model() -> bytes:
        from llr_labeler.features.extractors.dinov2.onnx_graph import INPUT_NAME, GraphBuilder

        graph = GraphBuilder(np.float32, ones.shape)
        output = graph.add_quantised_linear(INPUT_NAME, ones, 0 * ones[0], is_signed=True)
        return graph.serialise_model(output)

    session = ModelSession(load_or_build_model("probe", build_probe_model))
    return np.allclose(session.run(ones), PROBE_SIZE, rtol=1e-3)


def _read_model(file: Path) -> bytes | None:
    with suppress(OSError), file.open("rb") as stream:
        checksum, model = stream.read(CHECKSUM_SIZE), stream.read()
        if checksum == xxh3_64_digest(model):
            file.touch()
            return model
    return None
