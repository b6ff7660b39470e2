"""PitVQA-Net: an image-grounded text embedding, a language model and an excitation block."""

from torch import Tensor, nn
from torch.nn import functional as F

from ..configuration.pitvqa_net import PitVQANetConfig
from .backbones import build_backbone, set_mode
from .base import Questions, VQAModel, VQAOutput
from .layers import masked_mean, projection
from .question_encoders import GroundedEncoder, TransformerEncoder


class ExcitationBlock(nn.Module):
    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.features, self.gate, self.norm = nn.Linear(width, size), nn.Linear(size, size), nn.BatchNorm1d(size)

    def forward(self, pooled: Tensor) -> Tensor:
        features = self.features(pooled)
        self.norm.train(self.training and len(pooled) > 1)  # one question has no statistics of its own
        return self.norm(features * self.gate(features).sigmoid())


class PitVQANetForVQA(VQAModel):
    config: PitVQANetConfig

    def __init__(self, config: PitVQANetConfig) -> None:
        super().__init__(config)
        self.question_sees_image = config.grounded
        width = config.language_config.hidden_size
        self.question_encoder = (GroundedEncoder if self.question_sees_image else TransformerEncoder)(
            config.text_config
        )
        self.question_projection = projection(self.question_encoder.width, width)
        self.image_projection = None if config.grounded else nn.Linear(self.image_encoder.width, width)
        self.shortcut = projection(self.image_encoder.width, width) if config.image_shortcut else None
        self.language_model = build_backbone(config.language_config)
        self.language_model.set_input_embeddings(None)  # it reads embeddings, never tokens
        self.excitation = ExcitationBlock(width, config.excitation_size) if config.excitation else nn.Identity()
        self.dropout = nn.Dropout(config.dropout)
        self.classifier = nn.Linear(config.excitation_size if config.excitation else width, config.num_labels)
        self.post_init()

    def backbones(self) -> dict[str, nn.Module]:
        return {**super().backbones(), "language_config": self.language_model}

    def read(self, questions: Questions) -> Tensor:
        if not self.question_sees_image:
            return super().read(questions)
        maps: list[Tensor] | None = None if questions.maps is None else []
        words = self.question_encoder.ground(
            questions.input_ids, questions.mask, questions.images, questions.image_index, maps
        )
        if questions.maps is not None and maps:
            questions.maps += [masked_mean(layer, questions.mask) for layer in maps]
        return words

    def classify(self, words: Tensor, questions: Questions, labels: Tensor | None) -> VQAOutput:
        image = questions.images[:, 0].index_select(0, questions.image_index)  # [questions, width], pooled
        tokens = self.question_projection(words)
        if self.image_projection is not None:  # CLIP's halves never meet, so the image joins each word here
            tokens = tokens + self.image_projection(image)[:, None]
        set_mode(self.language_model, self.training)
        read = self.language_model(inputs_embeds=tokens, attention_mask=questions.mask.long(), use_cache=False)
        pooled = masked_mean(read.last_hidden_state, questions.mask)
        if self.shortcut is not None:
            pooled = pooled + F.layer_norm(self.shortcut(image), pooled.shape[1:])
        return self.output(self.classifier(self.dropout(self.excitation(pooled))), questions, labels)
