"""The DINOv2-small extractor: its weights, its ONNX graph and the runtime that executes it."""
