"""The classifier registry."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from llr_labeler.learning.classifiers.base import Classifier

# Import strings, so that listing the names imports no classifier and no NumPy.
CLASSIFIERS = {"laprls": "laprls:LapRLS", "svm": "svm:SVM"}
DEFAULT_CLASSIFIER = "laprls"


def create_classifier(name: str) -> Classifier:
    """Return an unfitted instance of the classifier `name`."""
    return resolve_name(f"{__name__}.{CLASSIFIERS[name]}")()
