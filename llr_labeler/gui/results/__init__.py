"""The Results page: accuracy, classes, confusion, and strategies compared."""

from llr_labeler.gui.results.page import ResultsPage

__all__ = ["ResultsPage"]
