"""The use cases, a class each. `Project` builds them, and views reach the model through them."""
