from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from .layers import is_eager_on_cpu


class OneDNNLinear(TorchFunctionMode):
    """Sends fp32 linear layers to oneDNN. PyTorch gives them to MKL, which runs at half the speed on AMD's CPUs."""

    def __torch_function__(self, func: Callable, types: Any, args: Sequence = (), kwargs: dict | None = None) -> Any:
        if func is F.linear and not kwargs and len(args) == 3 and all(map(is_plain_fp32, args[:2])):
            return torch.ops.mkldnn._linear_pointwise(*args, "none", [], "")
        return func(*args, **(kwargs or {}))


def is_plain_fp32(tensor: Tensor) -> bool:
    """A quantised weight is a subclass that reports fp32, and has a linear function of its own."""
    return type(tensor) in (Tensor, nn.Parameter) and tensor.dtype == torch.float32


def fast_inference(inputs: Tensor) -> AbstractContextManager:
    """`OneDNNLinear` wherever it applies: it has no backward pass, and autocast uses oneDNN by itself."""
    applies = (
        is_eager_on_cpu(inputs)
        and not torch.is_grad_enabled()
        and not torch.is_autocast_enabled("cpu")
        and torch.backends.mkldnn.is_available()
        and torch.backends.mkldnn.enabled
        and hasattr(
            torch.ops.mkldnn, "_linear_pointwise"
        )  # private, and a checkpoint's code outlives versions of torch
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    )
    return OneDNNLinear() if applies else nullcontext()
