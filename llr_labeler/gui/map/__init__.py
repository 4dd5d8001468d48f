"""The Map page, and the paper's toy figures."""

from llr_labeler.gui.map.page import MapPage

__all__ = ["MapPage"]
