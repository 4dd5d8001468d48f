"""Accuracy intervals, audit statistics and learning curves."""
