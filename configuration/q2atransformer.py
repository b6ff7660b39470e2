from typing import Any, Literal

from .base import VQAConfig
from .errors import InputError

DECODER_FIELDS = (
    "answer_size",
    "num_decoder_layers",
    "num_decoder_heads",
    "decoder_intermediate_size",
    "shortlist_size",
)
PRODUCT_FIELDS = ("product_dropout", "product_shortcut", "product_image_norm", "product_image_offset")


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
        product_image_norm: The length of the standardised image vector. A longer one is memorised before the questions
            are understood.
        product_image_offset: What an average image multiplies the question by.
        shortlist_size: The decoder corrects a linear scorer on this many answers. With `None` it queries all: alone, as
            published, or on top of the linear scorer that `image_shortcut` or `product_size` asks for.
    """

    model_type = "q2atransformer"
    model_class = "Q2ATransformerForVQA"
    default_backbones = {"vision_config": "swin", "text_config": "bert"}
    switches = ("num_inner_layers", "product_shortcut")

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
    product_image_norm: float = 16.0  # both were chosen on the validation splits of VQA-RAD and VQA-Med 2019
    product_image_offset: float = 0.5
    shortlist_size: int | None = None
    dropout: float = 0.3
    loss: Literal["cross_entropy", "asymmetric"] = "asymmetric"

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        for width, heads in (("hidden_size", "num_fusion_heads"), ("answer_size", "num_decoder_heads")):
            if getattr(self, width) % getattr(self, heads):
                raise InputError(f"{width} must be a multiple of {heads}, which is {getattr(self, heads)}.")

    @property
    def reads_pooled_image(self) -> bool:
        """Whether the image's pooled features reach the linear scorer, past the fusion."""
        return self.image_shortcut or self.product_size is not None

    def unused_fields(self) -> dict[str, str]:
        unused = super().unused_fields()
        if self.fusion != "cman":
            unused |= dict.fromkeys(("num_fusion_heads", "fusion_intermediate_size"), "fusion cman")
        if self.head == "linear":
            unused |= dict.fromkeys(DECODER_FIELDS, "head decoder")
        if self.product_size is None:
            unused |= dict.fromkeys(PRODUCT_FIELDS, "a product_size")
        if not self.reads_pooled_image:
            unused["num_inner_layers"] = "image_shortcut or a product_size"
        return unused

    def upgrade_format_1(self) -> None:
        self.product_image_norm, self.product_image_offset = 16.0, 0.5  # constants of format 1
        if self.head == "decoder" and self.shortlist_size is None:  # it had no linear scorer to read these
            self.image_shortcut, self.product_size = False, None
        super().upgrade_format_1()
