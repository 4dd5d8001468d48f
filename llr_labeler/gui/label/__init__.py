"""The Label page: one proposed image at a time."""

from llr_labeler.gui.label.page import LabelPage

__all__ = ["LabelPage"]
