from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from os import PathLike
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers import initialization as init
from transformers.utils import ModelOutput
from typing_extensions import Self

from ..configuration.base import VQAConfig
from ..configuration.errors import InputError
from ..configuration.hub import PrivateByDefault
from .backbones import fill_backbone, load_backbone, readable_weights
from .image_encoder import ImageEncoder
from .losses import answer_loss
from .onednn import fast_inference


@dataclass
class VQAOutput(ModelOutput):
    """
    Args:
        loss: The mean loss, when `labels` are given.
        logits: [questions, answers].
        attentions: With `output_attentions`, where each layer's question looks: [questions, side, side] per layer.
        answer_attentions: With `output_attentions`, where the decoder's answers look: [questions, answers, side, side].
            Answers outside the shortlist have zeros.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    attentions: tuple[Tensor, ...] | None = None
    answer_attentions: Tensor | None = None


@dataclass
class Questions:
    """A batch of questions, with their images encoded."""

    input_ids: Tensor  # [questions, words]
    mask: Tensor  # [questions, words], false on padding
    images: Tensor  # [images, 1 + side², width]; none for a question encoder that does not look
    image_index: Tensor  # [questions]
    maps: list[Tensor] | None = None  # collects each layer's attention over the image's tokens, when asked for


class VQAModel(PrivateByDefault, PreTrainedModel):
    """Owns image encoding, the answers and the output. An architecture adds `question_encoder` and `classify`."""

    config: VQAConfig
    input_modalities = ("image", "text")
    _supports_sdpa = True
    supports_gradient_checkpointing = True
    question_sees_image = False  # whether `encode_questions` needs the image
    question_encoder: Any

    def __init__(self, config: VQAConfig, inner_layers: int = 0) -> None:
        super().__init__(config)
        self.image_encoder = ImageEncoder(config.vision_config, config.encoded_grid_size, inner_layers)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        pixel_values: Tensor | None = None,
        image_features: Tensor | None = None,
        image_index: Tensor | None = None,
        question_features: Tensor | None = None,
        labels: Tensor | None = None,
        output_attentions: bool = False,
    ) -> VQAOutput:
        """
        Args:
            input_ids: [questions, words], padded on the right.
            attention_mask: [questions, words].
            pixel_values: [images, 3, size, size].
            image_features: What `encode_images` gave, in place of `pixel_values`.
            image_index: Each question's image. By default there is one image for all, or one for each.
            question_features: What `encode_questions` gave, to skip that step.
            labels: Each question's answer id. Negative ones are left out of the loss.
            output_attentions: Whether to return the attention maps.
        """
        if pixel_values is not None:
            if image_features is not None:
                raise InputError("Give pixel_values or image_features, not both.")
            image_features = self.encode_images(pixel_values)
        if image_features is None:
            raise InputError("Give pixel_values or image_features.")
        questions = self.questions(input_ids, attention_mask, image_features, image_index)
        questions.maps = [] if output_attentions else None
        with fast_inference(input_ids):
            words = self.read(questions) if question_features is None else question_features.to(self.dtype)
            return self.classify(words, questions, labels)

    def encode_images(self, pixel_values: Tensor) -> Tensor:
        with fast_inference(pixel_values):
            if pixel_values.is_cpu and not (self.training or torch.is_grad_enabled()):
                # One image keeps a CPU busy. Batches only add memory, and send SigLIP's pooling down a slow path.
                return torch.cat([self.image_encoder(image) for image in pixel_values.split(1)])
            return self.image_encoder(pixel_values)

    def encode_questions(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        image_features: Tensor | None = None,
        image_index: Tensor | None = None,
    ) -> Tensor:
        with fast_inference(input_ids):
            return self.read(self.questions(input_ids, attention_mask, image_features, image_index))

    def questions(
        self, input_ids: Tensor, mask: Tensor | None, images: Tensor | None, index: Tensor | None
    ) -> Questions:
        mask = torch.ones_like(input_ids) if mask is None else mask
        if images is None:
            return Questions(input_ids, mask.bool(), torch.empty(0), torch.empty(0))
        if index is None:
            if len(images) not in (1, len(input_ids)):
                raise InputError(f"{len(images)} images and {len(input_ids)} questions need an image_index.")
            index = torch.arange(len(images), device=images.device).expand(len(input_ids))
        return Questions(
            input_ids, mask.bool(), images.to(self.dtype) if self.config.use_image else images.to(self.dtype) * 0, index
        )

    def read(self, questions: Questions) -> Tensor:
        """The questions' features, [questions, words, width]."""
        return self.question_encoder(questions.input_ids, questions.mask)

    def classify(self, words: Tensor, questions: Questions, labels: Tensor | None) -> VQAOutput:
        raise NotImplementedError

    def output(
        self,
        logits: Tensor,
        questions: Questions,
        labels: Tensor | None,
        training_logits: Tensor | None = None,
        answer_attentions: Tensor | None = None,
    ) -> VQAOutput:
        return VQAOutput(
            loss=None
            if labels is None
            else answer_loss(logits if training_logits is None else training_logits, labels, self.config),
            logits=logits,
            attentions=tuple(map(as_grid, questions.maps)) if questions.maps else None,
            answer_attentions=None if answer_attentions is None else as_grid(answer_attentions),
        )

    def scores(self, logits: Tensor) -> Tensor:
        """For each answer, the probability that it is right."""
        return self.config.score_ceiling * (logits.float() / self.config.temperature).softmax(-1)

    def answer_scorer(self) -> nn.Linear | None:
        """The last linear layer, with a row for each answer, where those rows may start from the answers' text."""
        return None

    def backbones(self) -> dict[str, nn.Module]:
        """The networks that come from a library, by the name of their sub-config."""
        encoders = {"vision_config": self.image_encoder, "text_config": self.question_encoder}
        return {name: encoder.backbone for name, encoder in encoders.items() if hasattr(encoder, "backbone")}

    @classmethod
    def from_backbones(
        cls,
        image_backbone: str,
        text_backbone: str | None = None,
        language_backbone: str | None = None,
        *,
        answers: Sequence[str],
        pretrained: bool = True,
        revisions: Mapping[str, str] | None = None,
        **fields: Any,
    ) -> Self:
        """A new model on backbones from the Hub or from folders. `fields` go to the config."""
        names = {"vision_config": image_backbone, "text_config": text_backbone, "language_config": language_backbone}
        if language_backbone and "language_config" not in cls.config_class.sub_configs:
            raise InputError(f"{cls.__name__} has no language backbone.")
        loaded = {role: load_backbone(name, role, (revisions or {}).get(name)) for role, name in names.items() if name}
        configs = {role: config for role, (config, _) in loaded.items()}
        model = cls(cls.config_class(id2label=dict(enumerate(answers)), **configs, **fields))
        for role, backbone in model.backbones().items() if pretrained else ():
            if role not in loaded:
                raise InputError(f"{cls.__name__} needs a backbone for its {role}.")
            fill_backbone(backbone, loaded[role][1], str(names[role]))
        return model

    @torch.no_grad()
    def with_answers(self, new_answers: Sequence[str]) -> Self:
        """A copy that knows further answers. Those that it knew keep their ids and weights."""
        config = deepcopy(self.config)
        config.id2label = dict(enumerate(dict.fromkeys([*config.id2label.values(), *new_answers])))
        config.label2id = {answer: index for index, answer in config.id2label.items()}
        config.class_weights = None
        model, known = type(self)(config), self.state_dict()
        for name, weight in model.state_dict().items():
            weight[tuple(map(slice, known[name].shape))] = known[name]
        return model.train(self.training)

    @classmethod
    def from_pretrained(cls, *args: Any, output_loading_info: bool = False, **kwargs: Any) -> Any:
        with readable_weights("The checkpoint"):
            model, report = super().from_pretrained(*args, output_loading_info=True, **kwargs)
        if missing := sorted(report["missing_keys"]):
            raise InputError(f"The checkpoint lacks {len(missing)} weights, such as {missing[0]}.")
        if unused := sorted(report["unexpected_keys"]):
            raise InputError(f"The config has no place for {len(unused)} of the weights, such as {unused[0]}.")
        return (model, report) if output_loading_info else model

    def save_pretrained(self, save_directory: str | PathLike, **kwargs: Any) -> None:
        # Trainer reloads its checkpoints by the modules' own key names, and only warns about any others.
        super().save_pretrained(save_directory, **{"save_original_format": False, **kwargs})

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, nn.Linear):  # transformers' fixed 0.02 suits deep, wide stacks; these are neither
            init.kaiming_uniform_(module.weight, a=5**0.5)


def as_grid(weights: Tensor) -> Tensor:
    """[…, tokens] as […, side, side], without the pooled token that may come first."""
    side = int(weights.shape[-1] ** 0.5)
    return weights[..., -(side**2) :].unflatten(-1, (side, side))
