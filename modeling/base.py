from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import PreTrainedModel
from transformers import initialization as init
from transformers.utils import ModelOutput, can_return_tuple, logging
from typing_extensions import Self

from ..configuration.base import VQAConfig
from ..configuration.errors import InputError
from ..configuration.hub import PrivateByDefault
from .backbones import fill_backbone, is_frozen, layers_of, load_backbone, readable_weights
from .batch import (
    Prediction,
    Questions,
    index_of_images,
    question_tokens,
    refuse_keywords,
    require_every_image,
    word_mask,
)
from .familiarity import Familiarity
from .image_encoder import ImageEncoder
from .layers import is_eager_on_cpu, is_traced
from .losses import answer_loss, as_targets
from .onednn import fast_inference

logger = logging.get_logger(__name__)


@dataclass
class VQAOutput(ModelOutput):
    """
    Args:
        loss: The mean loss, when `labels` are given.
        logits: [questions, answers].
        hidden_states: With `output_hidden_states`, the question encoder's output, and the last features in which image
            and question have met: each [questions, tokens, width].
        attentions: With `output_attentions`, where each layer's question looks: [questions, side, side] per layer.
        answer_attentions: With `output_attentions`, where the decoder's answers look: [questions, answers, side, side].
            Answers outside the shortlist have zeros.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None
    answer_attentions: Tensor | None = None


class VQAModel(PrivateByDefault, PreTrainedModel):
    """Owns image encoding, the answers and the output. An architecture adds `question_encoder` and `compute_logits`."""

    config: VQAConfig
    input_modalities = ("image", "text")
    _supports_sdpa = True
    accepts_loss_kwargs = False  # the loss is a batch's mean, which Trainer must divide when it accumulates
    supports_gradient_checkpointing = True
    question_sees_image = False  # whether `encode_questions` needs the image
    question_encoder: Any

    def __init__(self, config: VQAConfig, inner_layers: int = 0) -> None:
        super().__init__(config)
        self.image_encoder = ImageEncoder(config.vision_config, config.encoded_grid_size, inner_layers)
        if config.reference_depth:
            self.image_encoder.reference = self.image_encoder.new_reference(config.reference_depth)
        count = config.num_image_centres
        self.familiarity = Familiarity(count, self.image_encoder.width) if count else None

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        pixel_values: Tensor | None = None,
        image_features: Tensor | None = None,
        image_index: Tensor | None = None,
        question_features: Tensor | None = None,
        labels: Tensor | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        inputs_embeds: Tensor | None = None,
        **others: Any,
    ) -> VQAOutput:
        """
        Args:
            input_ids: [questions, words], padded on the right.
            attention_mask: [questions, words].
            pixel_values: [images, 3, size, size].
            image_features: What `encode_images` gave, in place of `pixel_values`.
            image_index: Each question's image. By default there is one image for all, or one for each.
            question_features: What `encode_questions` gave, to skip that step.
            labels: Each question's answer id, or its vector of a score from 0 to 1 for each answer. Negative ids and
                vectors of zeros are left out of the loss.
            output_attentions: Whether to return the attention maps.
            output_hidden_states: Whether to return the hidden states.
            inputs_embeds: What `get_input_embeddings()` gave, in place of `input_ids`.
            others: `return_dict`, and other models' keywords as long as they ask for nothing.
        """
        refuse_keywords(others)
        tokens = question_tokens(input_ids, inputs_embeds)
        if (pixel_values is None) == (image_features is None):
            raise InputError("Give either pixel_values or image_features.")
        if pixel_values is not None:
            if image_index is not None and not is_traced():
                require_every_image(pixel_values, image_index)
            image_features = self.encode_images(pixel_values)
        questions = self.pair_with_images(tokens, attention_mask, image_features, image_index)
        if self.config.output_attentions if output_attentions is None else output_attentions:
            questions.maps = []
        targets = None if labels is None else as_targets(labels, tokens.shape[0], self.config.num_labels)

        with fast_inference(tokens):
            words = self.question_states(questions) if question_features is None else question_features.to(self.dtype)
            logits, joint_states, training_logits, answer_attention = self.compute_logits(
                words, questions, None if targets is None else targets.argmax(1)
            )

        loss = None
        if targets is not None:
            loss = answer_loss(logits if training_logits is None else training_logits, targets, self.config)
        if output_hidden_states is None:
            output_hidden_states = self.config.output_hidden_states
        return VQAOutput(
            loss=loss,
            logits=logits,
            hidden_states=(words, joint_states) if output_hidden_states else None,
            attentions=tuple(map(as_grid, questions.maps)) if questions.maps else None,
            answer_attentions=None if answer_attention is None else as_grid(answer_attention),
        )

    def encode_images(self, pixel_values: Tensor) -> Tensor:
        """[images, tokens, width], the pooled vector first. `image_encoder.unpack` names the parts."""
        with fast_inference(pixel_values):
            if is_eager_on_cpu(pixel_values) and not (self.training or torch.is_grad_enabled()):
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
        """[questions, words, width]. The images are needed only where `question_sees_image`."""
        with fast_inference(input_ids):
            if not self.question_sees_image:
                return self.question_encoder(input_ids, word_mask(input_ids, attention_mask))
            if image_features is None:
                raise InputError("This model's question encoder looks at the image, so it needs image_features.")
            return self.question_states(self.pair_with_images(input_ids, attention_mask, image_features, image_index))

    def pair_with_images(
        self, tokens: Tensor, attention_mask: Tensor | None, image_features: Any, image_index: Tensor | None
    ) -> Questions:
        features = image_features.to(self.dtype)
        if not self.config.use_image:
            features = features.mul(0)  # not new zeros: DDP and Grad-CAM need the graph to reach the encoder
        index = index_of_images(features, tokens, image_index)
        return Questions(tokens, word_mask(tokens, attention_mask), self.image_encoder.unpack(features), index)

    def question_states(self, questions: Questions) -> Tensor:
        """The question encoder's output, [questions, words, width]."""
        return self.question_encoder(questions.tokens, questions.mask)

    def compute_logits(self, words: Tensor, questions: Questions, labels: Tensor | None) -> Prediction:
        """Everything above the encoders. `labels` are answer ids, which may shape the `training_logits` only."""
        raise NotImplementedError

    def scores(self, logits: Tensor) -> Tensor:
        """For each answer, the probability that it is right."""
        return self.config.score_ceiling * (logits.float() / self.config.temperature).softmax(-1)

    def is_familiar(self, image_features: Tensor) -> Tensor:
        """For each image, whether it is like the training images. A model that holds no note of those accepts all."""
        if self.familiarity is None:
            return torch.ones(len(image_features), dtype=torch.bool)
        return self.familiarity(self.image_encoder.unpack(image_features).untuned) <= self.config.image_distance_limit

    def set_familiar_images(self, centres: Tensor | None = None, limit: float | None = None) -> None:
        """Makes the model decline images that are further than `limit` from all `centres`, or else none."""
        self.familiarity, self.config.num_image_centres, self.config.image_distance_limit = None, None, limit
        if centres is not None:
            self.familiarity, self.config.num_image_centres = Familiarity(*centres.shape), len(centres)
            self.familiarity.to(self.device).centres.copy_(centres)

    def set_reference(self, reference: ImageEncoder | None) -> None:
        """Tuning makes an encoder take anything for one of its classes, so an untuned one tells the strange images."""
        self.image_encoder.reference, self.config.reference_depth = reference, 0
        if reference is not None:
            own, kept = (len(layers_of(encoder.backbone)) for encoder in (self.image_encoder, reference))
            self.config.reference_depth = kept if kept < own else -1

    def answer_scorer(self) -> nn.Linear | None:
        """The last linear layer, with a row for each answer, where those rows may start from the answers' text."""
        return None

    def backbones(self) -> dict[str, PreTrainedModel]:
        """The networks that come from a library, by the name of their sub-config."""
        encoders = {"vision_config": self.image_encoder, "text_config": self.question_encoder}
        return {name: encoder.backbone for name, encoder in encoders.items() if hasattr(encoder, "backbone")}

    def get_input_embeddings(self) -> nn.Module:
        return self.question_encoder.get_input_embeddings()

    def set_input_embeddings(self, value: nn.Module) -> None:
        self.question_encoder.set_input_embeddings(value)

    def enable_input_require_grads(self) -> None:
        """For the words only: transformers would hook each image backbone's patches too, and Swin's are a tuple."""
        self._require_grads_hooks = [self.get_input_embeddings().register_forward_hook(require_gradient)]

    def _set_gradient_checkpointing(
        self, enable: bool = True, gradient_checkpointing_func: Callable = checkpoint, **options: Any
    ) -> None:
        # Reentrant checkpoints give no gradient to the layers above a frozen one.
        function = partial(gradient_checkpointing_func, use_reentrant=False)
        for backbone in self.backbones().values():
            if backbone.supports_gradient_checkpointing:
                backbone._set_gradient_checkpointing(enable, function, **options)
            elif enable and not is_frozen(backbone):
                logger.warning("%s has no gradient checkpointing, and trains without it.", type(backbone).__name__)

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
        hub_options: Mapping[str, Any] | None = None,
        **fields: Any,
    ) -> Self:
        """A new model on backbones from the Hub or from folders. `fields` go to the config.

        `revisions` maps a backbone's name to its revision. `hub_options`, such as `token`, apply to all backbones.
        """
        if unknown := sorted(name for name in fields if not hasattr(cls.config_class, name)):
            raise InputError(f"{cls.config_class.__name__} has no field {unknown[0]}.")  # it would be saved, unread
        names = {"vision_config": image_backbone, "text_config": text_backbone, "language_config": language_backbone}
        if language_backbone and "language_config" not in cls.config_class.sub_configs:
            raise InputError(f"{cls.__name__} has no language backbone.")
        revisions, hub_options = revisions or {}, hub_options or {}
        loaded = {
            role: load_backbone(name, role, revision=revisions.get(name), **hub_options)
            for role, name in names.items()
            if name
        }
        configs = {role: config for role, (config, _) in loaded.items()}
        model = cls(cls.config_class(id2label=dict(enumerate(answers)), **configs, **fields))
        if not pretrained:
            return model
        for role, backbone in model.backbones().items():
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
        if report["mismatched_keys"]:  # a new head, from `ignore_mismatched_sizes`: these were fitted to the old one
            model.config.class_weights, model.config.temperature, model.config.score_ceiling = None, 1.0, 1.0
            model.config.facts = model.config.wordings = None
        return (model, report) if output_loading_info else model

    def save_pretrained(self, save_directory: str | PathLike, **kwargs: Any) -> None:
        # Trainer reloads its checkpoints by the modules' own key names, and only warns about any others.
        super().save_pretrained(save_directory, **{"save_original_format": False, **kwargs})

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, nn.Linear):  # transformers' fixed 0.02 suits deep, wide stacks; these are neither
            init.kaiming_uniform_(module.weight, a=5**0.5)


def require_gradient(module: nn.Module, inputs: Any, output: Tensor) -> Tensor:
    return output.requires_grad_().clone()  # BLIP adds to its embeddings in place, which a leaf forbids


def as_grid(weights: Tensor) -> Tensor:
    """[…, tokens] as […, side, side], without the pooled token that may come first."""
    side = int(weights.shape[-1] ** 0.5)
    return weights[..., -(side**2) :].unflatten(-1, (side, side))
