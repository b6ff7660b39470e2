"""Grad-CAM in two halves: the image is encoded once, and each question then costs one short backward pass."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch
from captum.attr import LayerGradientXActivation
from torch import Tensor, nn

from clinvqa.modeling.backbones import count_weights, layers_of
from clinvqa.modeling.image_encoder import ImageEncoder
from clinvqa.modeling.onednn import fast_inference

VIT_DEPTH = 2


def target_layer(backbone: nn.Module) -> nn.Module:
    """The last map of a CNN or Swin. In a ViT an earlier one, since its last patches never reach the class token."""
    layers = [layer for layer in layers_of(backbone) if not isinstance(layer, nn.MaxPool2d)]
    is_vit = len(set(map(count_weights, layers))) == 1
    return layers[max(len(layers) - 1 - VIT_DEPTH, 0)] if is_vit else layers[-1]


class GradCAM:
    """One image's `features`, with the graph that leads to them from the target layer's `activations`."""

    @torch.inference_mode(False)
    @torch.enable_grad()
    def __init__(self, encoder: ImageEncoder, pixel_values: Tensor) -> None:
        self.split = encoder.split

        def start_graph(layer: nn.Module, inputs: Any, output: Any) -> Any:
            below_target.close()
            self.activations = (output[0] if isinstance(output, tuple) else output).detach().requires_grad_()
            hidden = self.activations.clone()  # the next layer may work in place
            return (hidden, *output[1:]) if isinstance(output, tuple) else hidden

        with target_layer(encoder.backbone).register_forward_hook(start_graph), ExitStack() as below_target:
            below_target.enter_context(torch.no_grad())
            below_target.enter_context(fast_inference(pixel_values))
            self.features = encoder(pixel_values)

    @torch.inference_mode(False)
    def gradients(self, evidence: Callable[[Tensor], Tensor]) -> Tensor:
        tap = nn.Identity()  # shows captum the activations, without running the backbone again

        def forward(activations: Tensor) -> Tensor:
            tap(activations)
            return evidence(self.features)

        method = LayerGradientXActivation(forward, tap, multiply_by_inputs=False)
        return method.attribute(self.activations, grad_kwargs={"retain_graph": True})

    def heat(self, evidence: Callable[[Tensor], Tensor]) -> Tensor:
        """How much each cell of the map, [side, side], adds to `evidence(features)`."""
        gradients, activations = (
            self.split(hidden.detach().float())[1][0] for hidden in (self.gradients(evidence), self.activations)
        )
        return (gradients * (activations - activations.mean((1, 2), keepdim=True))).sum(0).relu()
