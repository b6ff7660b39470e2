"""PitVQA-Net: an image-grounded text embedding, a language model and an excitation block."""

from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedModel

from ..configuration.pitvqa_net import PitVQANetConfig
from .backbones import build_backbone, set_mode
from .base import VQAModel
from .batch import Prediction, Questions
from .layers import masked_mean, projection
from .question_encoders import GroundedEncoder, TransformerEncoder


class ExcitationBlock(nn.Module):
    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.features, self.gate, self.norm = nn.Linear(width, size), nn.Linear(size, size), nn.BatchNorm1d(size)

    def forward(self, pooled: Tensor) -> Tensor:
        features = self.features(pooled)
        # One question has no statistics of its own.
        self.norm.train(self.training and len(pooled) > 1 and self.norm.weight.requires_grad)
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

    def backbones(self) -> dict[str, PreTrainedModel]:
        return {**super().backbones(), "language_config": self.language_model}

    def question_states(self, questions: Questions) -> Tensor:
        if not self.question_sees_image:
            return super().question_states(questions)
        maps: list[Tensor] | None = None if questions.maps is None else []
        words = self.question_encoder.ground(
            questions.tokens, questions.mask, questions.images.tokens, questions.image_index, maps
        )
        if questions.maps is not None and maps:
            questions.maps += [masked_mean(layer, questions.mask) for layer in maps]
        return words

    def compute_logits(self, words: Tensor, questions: Questions, labels: Tensor | None) -> Prediction:
        image = questions.for_each(questions.images.pooled)  # [questions, width]
        tokens = self.question_projection(words)
        if self.image_projection is not None:  # CLIP's halves never meet, so the image joins each word here
            tokens = tokens + self.image_projection(image)[:, None]
        set_mode(self.language_model, self.training)
        output = self.language_model(inputs_embeds=tokens, attention_mask=questions.mask.long(), use_cache=False)
        pooled = masked_mean(output.last_hidden_state, questions.mask)
        if self.shortcut is not None:
            pooled = pooled + F.layer_norm(self.shortcut(image), pooled.shape[1:])
        return Prediction(self.classifier(self.dropout(self.excitation(pooled))), output.last_hidden_state)
