"""Config classes, and the exporter that copies the model's code into a checkpoint."""
