"""Medical visual question answering with Hugging Face Transformers."""
