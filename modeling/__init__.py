"""The three architectures and the layers that they share."""
