"""One reader for each layout that a dataset comes in."""
