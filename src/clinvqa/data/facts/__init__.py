"""From labels to facts: label columns, class folders, and the file that names and groups their values."""
