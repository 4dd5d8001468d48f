"""The numerical methods behind the selection strategies."""
