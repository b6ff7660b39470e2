"""The HTML report, the model card and the predictions file."""
