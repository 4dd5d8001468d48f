"""Analyses of a feature space: 2-D layout, similarity search and label error detection."""
