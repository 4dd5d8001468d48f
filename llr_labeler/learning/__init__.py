"""Array-only algorithms: selection strategies, classifiers, evaluation and analysis."""
