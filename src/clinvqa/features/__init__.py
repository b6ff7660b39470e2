"""A model's inputs, and the cache of its frozen encoders' output."""
