"""One reader per source, and one table that all of them return."""
