from typing import Literal

from .base import VQAConfig


class JointEmbeddingConfig(VQAConfig):
    """The joint-embedding framework. `VQAConfig` describes the shared fields.

    Args:
        question_encoder: `"transformer"` for the model of `text_config`, or `"lstm"` over word vectors.
        vocab_size: The LSTM's number of words.
        word_vector_size: The size of its word vectors.
        fusion: `"concat"` joins the two pooled vectors; `"san"` attends to the image's map.
        num_fusion_layers: SAN's attention layers.
        hidden_size: The width of the LSTM, the fusion and the dense layer before the classifier.
    """

    model_type = "joint-embedding"
    model_class = "JointEmbeddingForVQA"
    default_backbones = {"vision_config": "resnet", "text_config": "bert"}

    question_encoder: Literal["transformer", "lstm"] = "transformer"
    vocab_size: int = 1000
    word_vector_size: int = 200
    fusion: Literal["concat", "san"] = "concat"
    num_fusion_layers: int = 3
    hidden_size: int = 1024
    dropout: float = 0.5

    def unused_fields(self) -> dict[str, str]:
        unused = super().unused_fields()
        if self.fusion == "concat":
            unused |= dict.fromkeys(("grid_size", "num_fusion_layers"), "fusion san")
        if self.question_encoder != "lstm":
            unused |= dict.fromkeys(("vocab_size", "word_vector_size"), "question_encoder lstm")
        return unused

    @property
    def encoded_grid_size(self) -> int | None:
        return 0 if self.fusion == "concat" else self.grid_size
