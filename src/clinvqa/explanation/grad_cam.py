"""Grad-CAM in two halves: the image is encoded once, and each question then costs one short backward pass."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch
from captum.attr import LayerGradientXActivation
from torch import Tensor, nn
from torch.nn import functional as F

from clinvqa.modeling.backbones import is_plain_vit, layers_of
from clinvqa.modeling.image_encoder import ImageEncoder
from clinvqa.modeling.onednn import fast_inference

# A ViT's last patches never reach its class token, so its map is taken after this share of its layers.
VIT_DEPTH = 5 / 6
# Past their fifth layer of twelve, SigLIP's patches describe the whole image and no longer their own place.
VIT_DEPTHS = {"siglip_vision_model": 5 / 12}


class GradCAM:
    """One image's `features`, with the graph that leads to them from the `activations` of one layer."""

    @torch.inference_mode(False)
    @torch.enable_grad()
    def __init__(self, encoder: ImageEncoder, pixel_values: Tensor) -> None:
        layers = [layer for layer in layers_of(encoder.backbone) if not isinstance(layer, nn.MaxPool2d)]
        self.is_vit = is_plain_vit(encoder.backbone)
        self.split = encoder.split
        depth = VIT_DEPTHS.get(encoder.backbone.config.model_type, VIT_DEPTH) if self.is_vit else 1
        target = layers[max(int(len(layers) * depth) - 1, 0)]

        def start_graph(layer: nn.Module, inputs: Any, output: Any) -> Any:
            below_target.close()
            self.activations = (output[0] if isinstance(output, tuple) else output).detach().requires_grad_()
            hidden = self.activations.clone()  # the next layer may work in place
            return (hidden, *output[1:]) if isinstance(output, tuple) else hidden

        with target.register_forward_hook(start_graph, prepend=True), ExitStack() as below_target:
            below_target.enter_context(torch.no_grad())
            below_target.enter_context(fast_inference(pixel_values))
            self.features = encoder(pixel_values)

    def heat(self, evidence: Callable[[Tensor], Tensor], net: bool) -> Tensor:
        """How much each cell, [side, side], adds to `evidence(features)`, compared with the image's average cell.

        Gradients meet activations cell by cell: averaged first, as in the original, they lose the place in a ViT.
        With `net`, channels that speak against the answer cancel those that speak for it, as in HiResCAM.
        """
        gradients, activations = (
            self.split(hidden.detach().float())[1][0] for hidden in (self.gradients(evidence), self.activations)
        )
        effects = gradients * (activations - activations.mean((1, 2), keepdim=True))
        heat = (effects if net else effects.relu()).sum(0)
        return (blur(heat) if self.is_vit else heat).relu()

    @torch.inference_mode(False)
    def gradients(self, evidence: Callable[[Tensor], Tensor]) -> Tensor:
        tap = nn.Identity()  # shows captum the activations, without running the backbone again

        def forward(activations: Tensor) -> Tensor:
            tap(activations)
            return evidence(self.features)

        method = LayerGradientXActivation(forward, tap, multiply_by_inputs=False)
        return method.attribute(self.activations, grad_kwargs={"retain_graph": True})


def blur(heat: Tensor) -> Tensor:
    """A ViT keeps notes in lone patches of the background, which would otherwise outshine a finding."""
    weights = heat.new_tensor([1, 2, 1]) / 4
    return F.conv2d(heat[None], weights.outer(weights)[None, None], padding=1)[0]
