from collections.abc import Iterable
from copy import deepcopy
from dataclasses import fields
from os import PathLike
from typing import Any, ClassVar, Literal, get_args, get_origin

from transformers import CONFIG_MAPPING, AutoConfig, BlipTextConfig, BlipVisionConfig, CLIPTextConfig, PreTrainedConfig

from .errors import InputError
from .export import ENTRY, export_code
from .hub import PrivateByDefault

FORMAT_VERSION = 2
# Halves of larger models, for which AutoConfig has no entry.
TOWER_CONFIGS = {config.model_type: config for config in (BlipVisionConfig, BlipTextConfig, CLIPTextConfig)}


class VQAConfig(PrivateByDefault, PreTrainedConfig):
    """What the configs of all architectures share. The answers are `id2label`.

    Args:
        vision_config: The image backbone's config, from transformers or a `TimmWrapperConfig`.
        text_config: The question encoder's config.
        grid_size: The backbone's map is averaged down to this many tokens per side. `None` keeps it whole.
        use_image: Without it the image's features are zero, which makes the model its own blind baseline.
        dropout: Dropout in the layers above the backbones.
        loss: `"cross_entropy"`, or Q2ATransformer's `"asymmetric"` loss.
        gamma_positive: The asymmetric loss's focusing exponent for the right answer.
        gamma_negative: Its exponent for the wrong answers.
        label_smoothing: The share of each question's target that is spread evenly over all answers, in either loss.
        class_weights: For each answer, the weight of its questions in the loss.
        temperature: Scores are `score_ceiling * softmax(logits / temperature)`. Training fits both on validation data.
        score_ceiling: See `temperature`. It leaves room for answers that the model does not know.
        facts: The fields of each `Fact` that the model can be asked about, in any wording.
        wordings: The fields of `Wordings`, for a model that was trained on free-form questions.
        num_image_centres: How many mean features of training images the model holds, to tell an image unlike them.
        image_distance_limit: An image that is further than this from each of those is declined.
        reference_depth: How many top layers of the image backbone are also kept untuned, to measure that distance.
            -1 keeps all.
        trained_on: Hashes of the whole dataset and its training split, and the flags that cut it.
        format_version: The version of the checkpoint format. A config of an earlier one is upgraded as it is read.
    """

    sub_configs = {"vision_config": AutoConfig, "text_config": AutoConfig}
    model_class: ClassVar[str]
    default_backbones: ClassVar[dict[str, str]]  # the model type of each sub-config that is left out
    switches: ClassVar[tuple[str, ...]] = ("grid_size",)  # fields that are off by default, and ask for a part

    vision_config: Any = None
    text_config: Any = None
    grid_size: int | None = None
    use_image: bool = True
    dropout: float = 0.1
    loss: Literal["cross_entropy", "asymmetric"] = "cross_entropy"
    gamma_positive: float = 1.0
    gamma_negative: float = 4.0
    label_smoothing: float = 0.0
    class_weights: list[float] | None = None
    temperature: float = 1.0
    score_ceiling: float = 1.0
    facts: list[dict[str, Any]] | None = None
    wordings: dict[str, Any] | None = None
    num_image_centres: int | None = None
    image_distance_limit: float | None = None
    reference_depth: int = 0
    trained_on: dict[str, Any] | None = None
    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise InputError(f"This checkpoint has format {self.format_version}, which needs a newer clinvqa.")
        for name, model_type in self.default_backbones.items():
            setattr(self, name, backbone_config(getattr(self, name) or {"model_type": model_type}))
        for field in fields(self):
            value, choices = getattr(self, field.name), get_args(field.type)
            if get_origin(field.type) is Literal and value not in choices:
                raise InputError(f"{field.name} is {value!r}, but must be one of {', '.join(choices)}.")
            if field.name.endswith(("_size", "_layers", "_heads")) and value is not None and value < 1:
                raise InputError(f"{field.name} must be at least 1, not {value}.")
            if field.name.endswith(("dropout", "smoothing")) and not 0 <= value < 1:
                raise InputError(f"{field.name} must be at least 0 and less than 1, not {value}.")
        if self.format_version == 1:
            self.upgrade_format_1()
        self.refuse_unused([name for name in self.switches if getattr(self, name)])
        super().__post_init__(**kwargs)
        self.label2id = {answer: index for index, answer in self.id2label.items()}

    def unused_fields(self) -> dict[str, str]:
        """The fields that would have no effect on this model, each with the setting that it needs."""
        if self.loss == "asymmetric":
            return {}
        return dict.fromkeys(("gamma_positive", "gamma_negative"), "loss asymmetric")

    def refuse_unused(self, names: Iterable[str]) -> None:
        unused = self.unused_fields()
        for name in names:
            if name in unused:
                raise InputError(f"{name} would have no effect without {unused[name]}. Set that too, or unset {name}.")

    def upgrade_format_1(self) -> None:
        """Format 1 ignored the switches that could have no effect."""
        defaults = {field.name: field.default for field in fields(self)}
        for name in self.unused_fields().keys() & set(self.switches):
            setattr(self, name, defaults[name])
        self.format_version = FORMAT_VERSION

    @property
    def encoded_grid_size(self) -> int | None:
        """`grid_size`, or 0 where the architecture reads only the pooled vector."""
        return self.grid_size

    def save_pretrained(self, save_directory: str | PathLike, **kwargs: Any) -> None:
        model = f"{ENTRY}.{self.model_class}"
        self.auto_map = {
            "AutoConfig": f"{ENTRY}.{type(self).__name__}",
            "AutoModel": model,
            "AutoModelForVisualQuestionAnswering": model,
            "AutoProcessor": f"{ENTRY}.VQAProcessor",
        }
        self.custom_pipelines = {"visual-question-answering": {"impl": f"{ENTRY}.VQAPipeline", "pt": ["AutoModel"]}}
        super().save_pretrained(save_directory, **kwargs)
        export_code(save_directory)


def backbone_config(config: PreTrainedConfig | dict[str, Any]) -> PreTrainedConfig:
    """A private copy of a backbone's config, without the folder it came from: that would travel to the Hub."""
    if isinstance(config, dict):
        kind = config["model_type"]
        config = (TOWER_CONFIGS.get(kind) or CONFIG_MAPPING[kind]).from_dict(deepcopy(config))
    config = deepcopy(config)
    config.name_or_path = ""
    config.num_labels = 2  # ImageNet's thousand names would fill config.json
    return config
