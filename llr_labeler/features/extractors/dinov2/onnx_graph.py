"""Building ONNX graphs."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

INPUT_NAME = "input"
CONTRIB_DOMAIN = "com.microsoft"

Array = NDArray[Any]


class GraphBuilder:
    """A graph with one input. A value is the name of a node's output, or a constant array."""

    def __init__(self, input_type: type[np.generic], input_shape: tuple[int, ...]) -> None:
        element_type = helper.np_dtype_to_tensor_dtype(np.dtype(input_type))
        self._input = helper.make_tensor_value_info(INPUT_NAME, element_type, input_shape)
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def add_node(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        output = f"node{len(self._nodes)}"
        input_names = [
            value if isinstance(value, str) else self._add_constant(value) for value in inputs
        ]
        self._nodes.append(helper.make_node(operator, input_names, [output], **attributes))
        return output

    def add_quantised_linear(self, inputs: str, matrix: Array, bias: Array, is_signed: bool) -> str:
        """Add `inputs @ matrix.T + bias` in 8-bit arithmetic; `is_signed` affects only speed."""
        scale = np.maximum(np.abs(matrix).max(axis=1), 1e-20) / 127
        levels = np.rint(matrix.T / scale)
        zero_point = np.array(0, np.int8) if is_signed else np.array(128, np.uint8)
        weights = (levels + zero_point).astype(zero_point.dtype)
        return self.add_node(
            "DynamicQuantizeMatMul", inputs, weights, scale, zero_point, bias, domain=CONTRIB_DOMAIN
        )

    def serialise_model(self, output: str) -> bytes:
        output_info = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        graph = helper.make_graph(
            self._nodes, "graph", [self._input], [output_info], self._constants
        )
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid(CONTRIB_DOMAIN, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()

    def _add_constant(self, value: Array) -> str:
        self._constants.append(numpy_helper.from_array(value, f"constant{len(self._constants)}"))
        return self._constants[-1].name
