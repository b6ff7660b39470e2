"""Table files of every format, and what their columns mean."""
