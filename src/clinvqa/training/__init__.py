"""Building a model and fitting it."""
