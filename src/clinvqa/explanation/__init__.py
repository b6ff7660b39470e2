"""Image heat maps and question-word weights."""
