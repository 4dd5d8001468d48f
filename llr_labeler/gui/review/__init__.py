"""The Review page: browsing any subset in a grid, confirming by page, and the audit workflow."""

from llr_labeler.gui.review.audit_workflow import advance_audit
from llr_labeler.gui.review.page import ReviewPage

__all__ = ["ReviewPage", "advance_audit"]
