"""The extractor registry. It imports nothing, so that `--help` does not load NumPy."""

# Name -> import string of an `Extractor` subclass, relative to `llr_labeler.features.extractors`.
EXTRACTORS = {
    "pixels": "pixels:PixelExtractor",
    "color": "color:ColorExtractor",
    "dinov2": "dinov2.extractor:Dinov2Extractor",
    "dinov2-fast": "dinov2.extractor:Dinov2Extractor",
}
FEATURES = ("auto", *EXTRACTORS)
# The side of the network's square input, in pixels. Below 140, accuracy falls steeply.
DINOV2_SIDES = {"dinov2": 224, "dinov2-fast": 140}
