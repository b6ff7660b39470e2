"""From image files and questions to tensors, and from logits to answers."""
