"""Copies what tuning will change of an image encoder, so that the model can still tell a strange image."""

from copy import deepcopy

from transformers import PreTrainedModel

from .backbones import is_frozen, layers_of
from .image_encoder import ImageEncoder

# Their pooled vector is the class token after a final `layernorm`, so their top layers can run on their own.
SEPARABLE = ("dinov2", "vit")


def untuned_copy(encoder: ImageEncoder) -> ImageEncoder | None:
    """Of the layers that train now or that trained before. None if there are none."""
    earlier, layers = encoder.reference, layers_of(encoder.backbone)
    if is_frozen(encoder.backbone):
        return earlier and earlier.requires_grad_(False)
    kept = layers_of(earlier.backbone) if earlier else []
    if earlier and len(kept) == len(layers):
        return earlier.requires_grad_(False)
    depth = max(len(kept), sum(not is_frozen(layer) for layer in layers))
    is_whole = depth == len(layers) or encoder.backbone.config.model_type not in SEPARABLE

    whole = deepcopy(encoder.backbone)
    if earlier:
        replace_top(whole, earlier.backbone)
    reference = encoder.new_reference(-1 if is_whole else depth).to(whole.device)
    own = reference.backbone.state_dict()
    reference.backbone.load_state_dict({name: weight for name, weight in whole.state_dict().items() if name in own})
    if not is_whole:
        replace_top(reference.backbone, whole)
    return reference.requires_grad_(False)


def replace_top(backbone: PreTrainedModel, source: PreTrainedModel) -> None:
    """As many of the last layers as both have, and the final norm."""
    for layer, other in zip(layers_of(backbone)[::-1], layers_of(source)[::-1], strict=False):
        layer.load_state_dict(other.state_dict())
    backbone.layernorm.load_state_dict(source.layernorm.state_dict())
