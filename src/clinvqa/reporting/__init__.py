"""The HTML report, the model card, the printed summary and the demo."""
