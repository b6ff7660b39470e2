from typing import Any

from transformers import AutoConfig

from .base import VQAConfig


class PitVQANetConfig(VQAConfig):
    """PitVQA-Net. `vision_config` and `text_config` are the two halves of BLIP or of CLIP; see `VQAConfig`.

    Args:
        language_config: The language model that reads the grounded embedding: GPT-2, BioGPT or BERT.
        num_language_layers: Only this many of its first layers are kept. `None` keeps all.
        image_shortcut: Whether the head also gets the image's pooled vector, past the language model.
        excitation: Whether the head has its excitation block.
        excitation_size: The width of that block.
    """

    model_type = "pitvqa-net"
    model_class = "PitVQANetForVQA"
    sub_configs = {**VQAConfig.sub_configs, "language_config": AutoConfig}
    default_backbones = {
        "vision_config": "blip_vision_model",
        "text_config": "blip_text_model",
        "language_config": "gpt2",
    }

    language_config: Any = None
    num_language_layers: int | None = None
    image_shortcut: bool = False
    excitation: bool = True
    excitation_size: int = 512
    dropout: float = 0.2

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        if self.num_language_layers is not None:
            self.language_config.num_hidden_layers = self.num_language_layers

    def unused_fields(self) -> dict[str, str]:
        unused = super().unused_fields()
        if not self.grounded:
            unused["grid_size"] = "BLIP's text encoder, which reads the image's map"
        if not self.excitation:
            unused["excitation_size"] = "excitation"
        return unused

    @property
    def grounded(self) -> bool:
        """BLIP's text encoder attends to the image. CLIP's does not."""
        return self.text_config.model_type == "blip_text_model"

    @property
    def encoded_grid_size(self) -> int | None:
        return self.grid_size if self.grounded else 0
