"""Flags and recipes: one typed object, the same from Python and from the command line."""
