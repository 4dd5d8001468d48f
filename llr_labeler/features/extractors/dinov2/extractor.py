"""Features from the DINOv2-small network, for photographs."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from PIL import Image

from llr_labeler.arrays import Floats
from llr_labeler.dataset import ImageReader
from llr_labeler.features.extractors.base import Extractor
from llr_labeler.features.extractors.dinov2 import weights
from llr_labeler.features.names import DINOV2_SIDES


class Dinov2Extractor(Extractor):
    dimension_count = 768
    requires_workers = True

    def __init__(self, side: int) -> None:
        self.image_size = (side, side)
        self.key = f"dinov2 1 {side} {weights.REVISION}"
        self._weights_file = weights.get_weights_file()

    @classmethod
    def create(cls, name: str, reader: ImageReader) -> Self:
        return cls(DINOV2_SIDES[name])

    def load_model(self) -> None:
        from llr_labeler.features.extractors.dinov2 import runtime

        is_signed = runtime.are_signed_weights_exact()
        self._session = runtime.ModelSession(
            runtime.load_or_build_model(
                f"{self.key} {is_signed}", lambda: self._build_model(is_signed)
            )
        )

    def extract_batch(self, images: Sequence[Image.Image]) -> Floats:
        """Return each image's class token, followed by the mean of its patch tokens."""
        vectors = []
        for image in images:
            tokens = self._session.run(np.asarray(image.convert("RGB")))[0]
            vectors.append(np.concatenate([tokens[0], tokens[1:].mean(axis=0)]))
        return np.stack(vectors)

    def _build_model(self, is_signed: bool) -> bytes:
        from safetensors import safe_open

        from llr_labeler.features.extractors.dinov2.vit_graph import VisionTransformerBuilder

        weights.verify_weights(self._weights_file)
        with safe_open(self._weights_file, "numpy") as tensors:
            builder = VisionTransformerBuilder(tensors.get_tensor, self.image_size[0], is_signed)
            return builder.build_model()
