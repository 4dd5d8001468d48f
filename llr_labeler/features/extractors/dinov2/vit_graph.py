"""DINOv2-small, a plain vision transformer, built as an ONNX graph from its weights.

The graph takes one image at a time, so its 8-bit activation scales depend on that image only.
"""

import math
from collections.abc import Callable

import numpy as np
from onnx import TensorProto

from llr_labeler.features.extractors.dinov2.onnx_graph import (
    CONTRIB_DOMAIN,
    INPUT_NAME,
    Array,
    GraphBuilder,
)

PATCH_SIDE = 14
HEAD_COUNT = 6
BLOCK_COUNT = 12
EPSILON = 1e-6
GELU_NEGATIVE_BOUND = 0.2  # GELU(x) >= -0.2 for every x.
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


class VisionTransformerBuilder:
    """`get_tensor` returns a weight array by name; `side` is the input side in pixels."""

    def __init__(self, get_tensor: Callable[[str], Array], side: int, is_signed: bool) -> None:
        self._get_tensor = get_tensor
        self._side = side
        self._is_signed = is_signed
        self._graph = GraphBuilder(np.uint8, (side, side, 3))

    def build_model(self) -> bytes:
        """Return a model from RGB bytes (side, side, 3) to tokens (1, n, 384), class first."""
        tokens = self._add_embedding(self._side // PATCH_SIDE)
        for block in range(BLOCK_COUNT):
            name = f"encoder.layer.{block}"
            # The first MLP is the only layer in which 8-bit quantisation loses accuracy.
            tokens = self._add_mlp(self._add_attention(tokens, name), name, use_float=block == 0)
        return self._graph.serialise_model(self._add_layer_norm(tokens, "layernorm"))

    def _add_embedding(self, grid_side: int) -> str:
        add_node = self._graph.add_node
        patches = add_node(
            "Reshape", INPUT_NAME, np.array([grid_side, PATCH_SIDE, grid_side, PATCH_SIDE * 3])
        )
        patches = add_node("Transpose", patches, perm=[0, 2, 1, 3])
        patches = add_node("Reshape", patches, np.array([1, grid_side**2, -1]))
        # The normalisation of the colours is folded into the projection.
        kernel, bias = self._get_parameters("embeddings.patch_embeddings.projection")
        kernel = kernel.transpose(0, 2, 3, 1) / IMAGENET_DEVIATION
        bias = bias - (kernel * IMAGENET_MEAN).sum(axis=(1, 2, 3))
        projection = kernel.reshape(len(bias), -1).T / 255
        tokens = add_node("MatMul", add_node("Cast", patches, to=TensorProto.FLOAT), projection)

        positions = self._get_tensor("embeddings.position_embeddings")
        trained_grid_side = math.isqrt(positions.shape[1])
        grid = (positions[0, 1:] + bias).T.reshape(1, -1, trained_grid_side, trained_grid_side)
        resized = add_node(
            "Resize", grid, "", "", np.array([1, len(bias), grid_side, grid_side]), mode="cubic"
        )
        resized = add_node(
            "Transpose", add_node("Reshape", resized, np.array([0, 0, -1])), perm=[0, 2, 1]
        )
        class_token = self._get_tensor("embeddings.cls_token") + positions[:, :1]
        return add_node("Concat", class_token, add_node("Add", tokens, resized), axis=1)

    def _add_attention(self, tokens: str, block: str) -> str:
        normalised = self._add_layer_norm(tokens, f"{block}.norm1")
        projections = [
            self._add_quantised_linear(
                normalised, *self._get_parameters(f"{block}.attention.attention.{part}")
            )
            for part in ("query", "key", "value")
        ]
        attended = self._graph.add_node(
            "MultiHeadAttention", *projections, num_heads=HEAD_COUNT, domain=CONTRIB_DOMAIN
        )
        output = self._get_scaled_parameters(
            f"{block}.attention.output.dense", f"{block}.layer_scale1"
        )
        return self._graph.add_node("Add", tokens, self._add_quantised_linear(attended, *output))

    def _add_mlp(self, tokens: str, block: str, use_float: bool) -> str:
        add_input_layer, add_output_layer = (
            (self._add_float_linear,) * 2
            if use_float
            else (self._add_quantised_linear, self._add_token_quantised_linear)
        )
        hidden = add_input_layer(
            self._add_layer_norm(tokens, f"{block}.norm2"),
            *self._get_parameters(f"{block}.mlp.fc1"),
        )
        hidden = self._graph.add_node("Gelu", hidden, domain=CONTRIB_DOMAIN)
        output = self._get_scaled_parameters(f"{block}.mlp.fc2", f"{block}.layer_scale2")
        return self._graph.add_node("Add", tokens, add_output_layer(hidden, *output))

    def _add_float_linear(self, inputs: str, matrix: Array, bias: Array) -> str:
        return self._graph.add_node("Add", self._graph.add_node("MatMul", inputs, matrix.T), bias)

    def _add_quantised_linear(self, inputs: str, matrix: Array, bias: Array) -> str:
        return self._graph.add_quantised_linear(inputs, matrix, bias, self._is_signed)

    def _add_token_quantised_linear(self, inputs: str, matrix: Array, bias: Array) -> str:
        """Scale tokens separately: after GELU, a few large ones would span all 256 levels."""
        add_node = self._graph.add_node
        token_maximum = add_node(
            "Max",
            add_node("ReduceMax", inputs, np.array([-1])),
            np.array(GELU_NEGATIVE_BOUND, np.float32),
        )
        scaled_inputs = add_node("Mul", inputs, add_node("Reciprocal", token_maximum))
        product = self._add_quantised_linear(scaled_inputs, matrix, np.zeros_like(bias))
        return add_node("Add", add_node("Mul", product, token_maximum), bias)

    def _get_scaled_parameters(self, name: str, layer_scale: str) -> tuple[Array, Array]:
        matrix, bias = self._get_parameters(name)
        scale = self._get_tensor(f"{layer_scale}.lambda1")
        return matrix * scale[:, None], bias * scale

    def _add_layer_norm(self, inputs: str, name: str) -> str:
        return self._graph.add_node(
            "LayerNormalization", inputs, *self._get_parameters(name), epsilon=EPSILON
        )

    def _get_parameters(self, name: str) -> tuple[Array, Array]:
        return self._get_tensor(f"{name}.weight"), self._get_tensor(f"{name}.bias")
