"""Builds, loads and freezes the networks that come from transformers and timm."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import transformers
from safetensors import SafetensorError
from torch import Tensor, nn
from transformers import AutoModel, GradientCheckpointingLayer, PreTrainedConfig, PreTrainedModel

from ..configuration.downloads import download_options
from ..configuration.errors import InputError

TOWER_CLASSES = {
    "blip_vision_model": "BlipVisionModel",
    "blip_text_model": "BlipTextModel",
    "clip_text_model": "CLIPTextModel",
}
# Checkpoints that hold both encoders: the class that loads them whole, and the attribute of each half.
PAIRED_MODELS = {
    "blip": ("BlipForQuestionAnswering", {"vision_config": "vision_model", "text_config": "text_encoder"}),
    "clip": ("CLIPModel", {"vision_config": "vision_model", "text_config": "text_model"}),
    "siglip": ("SiglipModel", {"vision_config": "vision_model"}),
}


def build_backbone(config: PreTrainedConfig) -> PreTrainedModel:
    """A backbone with random weights, without the parts that only its pretraining used."""
    if config.model_type in TOWER_CLASSES:
        backbone = getattr(transformers, TOWER_CLASSES[config.model_type])._from_config(config)
    else:
        backbone = AutoModel.from_config(config)
    if hasattr(getattr(backbone, "pooler", None), "dense"):
        backbone.pooler = None
    if hasattr(getattr(backbone, "embeddings", None), "mask_token"):
        backbone.embeddings.mask_token = None
    return backbone


def load_backbone(name: str, role: str, **hub_options: Any) -> tuple[PreTrainedConfig, dict[str, Tensor]]:
    """The config of a pretrained backbone, and the weights that its checkpoint really holds."""
    options = download_options(name, **hub_options)
    config = PreTrainedConfig.get_config_dict(name, **options)[0]
    if not config and Path(name).is_dir():
        raise InputError(f"{name} holds no model: it has no config.json.")
    paired = PAIRED_MODELS.get(config.get("model_type", ""))
    if paired and role not in paired[1]:
        raise InputError(f"{name} can serve as the image backbone only.")
    loader = getattr(transformers, paired[0]) if paired else AutoModel
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # it would list unused heads; `fill_backbone` checks what matters
    try:
        with readable_weights(name):
            # With PEFT installed, AutoModel looks for an adapter, and obeys only `adapter_kwargs` there.
            model, report = loader.from_pretrained(
                name, dtype="float32", output_loading_info=True, adapter_kwargs=dict(options), **options
            )
    finally:
        transformers.logging.set_verbosity(verbosity)
    tower, prefix = (getattr(model, paired[1][role]), f"{paired[1][role]}.") if paired else (model, "")
    if (tower.main_input_name == "pixel_values") != (role == "vision_config"):
        raise InputError(f"{name} cannot serve as the {role.removesuffix('_config')} backbone.")
    weights = {key: value for key, value in tower.state_dict().items() if prefix + key not in report["missing_keys"]}
    return tower.config, weights


@contextmanager
def readable_weights(name: str) -> Iterator[None]:
    try:
        yield
    except SafetensorError as error:
        raise InputError(f"{name} has a weights file that is damaged or cut short: {error}") from error


def fill_backbone(backbone: nn.Module, weights: dict[str, Tensor], name: str) -> None:
    if missing := backbone.load_state_dict(weights, strict=False).missing_keys:
        raise InputError(f"{name} lacks {len(missing)} weights, such as {missing[0]}: they would stay random.")


def is_plain_vit(backbone: Any) -> bool:
    """Whether one grid of patches runs through all layers. CNNs and Swin declare stages, which shrink their map."""
    if hasattr(backbone, "timm_model"):
        return len({entry["reduction"] for entry in backbone.timm_model.feature_info}) == 1
    has_stages = hasattr(backbone.config, "depths") or hasattr(backbone.config, "hidden_sizes")
    return hasattr(backbone.config, "patch_size") and not has_stages


def layers_of(backbone: Any) -> list[nn.Module]:
    """The backbone's main stack, as its library declares it: its layers, or the stages of Swin and ResNet."""
    if hasattr(backbone, "timm_model"):
        return timm_layers(backbone.timm_model)
    stacks = [module for module in backbone.modules() if isinstance(module, nn.ModuleList) and len(module)]
    declared = [stack for stack in stacks if isinstance(stack[0], GradientCheckpointingLayer)]
    return list((declared or stacks)[0])  # ResNet marks no layers, and its outermost list holds its stages


def timm_layers(network: Any) -> list[nn.Module]:
    """The stack that gives the last map of the network's `feature_info`, or else the modules that this lists."""
    names = [entry["module"] for entry in network.feature_info]
    outermost = network.get_submodule(names[-1].split(".")[0])
    if isinstance(outermost, nn.ModuleList | nn.Sequential):
        return list(outermost)
    return [network.get_submodule(name) for name in names]


def train_top_layers(backbone: nn.Module, count: int) -> None:
    """Freezes all but the last `count` layers (stages, for Swin and ResNet) and what follows them. -1 trains all."""
    backbone.requires_grad_(count < 0)
    if count <= 0:
        return
    layers = [layer for layer in layers_of(backbone) if list(layer.parameters())]
    first, reached = next(layers[-count:][0].parameters()), False
    for weight in backbone.parameters():
        reached = reached or weight is first
        weight.requires_grad_(reached)


def is_frozen(module: nn.Module) -> bool:
    return not any(weight.requires_grad for weight in module.parameters())


def learns_statistics(module: nn.Module) -> bool:
    """Running statistics move only with all the weights that they serve: an adapter's file would not hold them."""
    return all(weight.requires_grad for weight in module.parameters())


def set_mode(backbone: nn.Module, training: bool) -> None:
    """A frozen backbone runs without dropout, so that its output is the one in the feature cache."""
    if training and not is_frozen(backbone):
        backbone.train()
        for norm in backbone.modules():
            if getattr(norm, "track_running_stats", False):
                norm.train(learns_statistics(norm if norm.affine else backbone))
    elif backbone.training:
        backbone.eval()
