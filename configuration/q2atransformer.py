from typing import Any, Literal

from .base import VQAConfig
from .errors import InputError


class Q2ATransformerConfig(VQAConfig):
    """Q2ATransformer. The defaults are the paper's; `VQAConfig` describes the shared fields.

    Args:
        hidden_size: The width of the fusion network.
        fusion: `"cman"` (self-attention over both inputs), `"san"` (stacked attention) or `"ban"` (bilinear attention).
        num_fusion_layers: CMAN's encoder layers, SAN's attention layers or BAN's glimpses.
        num_fusion_heads: CMAN's attention heads.
        fusion_intermediate_size: The width of CMAN's feed-forward layers.
        head: `"decoder"` for the answer-querying decoder, `"linear"` for a linear classifier alone.
        answer_size: The size of an answer embedding, and so the decoder's width.
        num_decoder_layers: The decoder's layers.
        num_decoder_heads: Its attention heads.
        decoder_intermediate_size: The width of its feed-forward layers.
        image_shortcut: Whether the linear scorer also reads the image's pooled features, past the fusion.
        num_inner_layers: How many evenly spaced layers of the image backbone add their mean to those pooled features.
        product_size: The width of a bilinear product of the pooled image and question, for the linear scorer.
        product_dropout: Dropout on that product.
        product_shortcut: Whether the linear scorer also reads the product itself.
        shortlist_size: The decoder corrects a linear scorer on this many answers. `None` queries all, as published.
    """

    model_type = "q2atransformer"
    model_class = "Q2ATransformerForVQA"
    default_backbones = {"vision_config": "swin", "text_config": "bert"}

    hidden_size: int = 768
    fusion: Literal["cman", "san", "ban"] = "cman"
    num_fusion_layers: int = 2
    num_fusion_heads: int = 12
    fusion_intermediate_size: int = 3072
    head: Literal["decoder", "linear"] = "decoder"
    answer_size: int = 1024
    num_decoder_layers: int = 2
    num_decoder_heads: int = 4
    decoder_intermediate_size: int = 8192
    image_shortcut: bool = False
    num_inner_layers: int | None = None
    product_size: int | None = None
    product_dropout: float = 0.3
    product_shortcut: bool = False
    shortlist_size: int | None = None
    dropout: float = 0.3
    loss: Literal["cross_entropy", "asymmetric"] = "asymmetric"

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        for width, heads in (("hidden_size", "num_fusion_heads"), ("answer_size", "num_decoder_heads")):
            if getattr(self, width) % getattr(self, heads):
                raise InputError(f"{width} must be a multiple of {heads}, which is {getattr(self, heads)}.")
