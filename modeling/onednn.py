from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode


class OneDNNLinear(TorchFunctionMode):
    """Sends fp32 linear layers to oneDNN. PyTorch gives them to MKL, which runs at half the speed on AMD's CPUs."""

    def __torch_function__(self, func: Callable, types: Any, args: Sequence = (), kwargs: dict | None = None) -> Any:
        if func is F.linear and not kwargs and len(args) == 3 and args[0].dtype == args[1].dtype == torch.float32:
            return torch.ops.mkldnn._linear_pointwise(*args, "none", [], "")
        return func(*args, **(kwargs or {}))


def fast_inference(inputs: Tensor) -> AbstractContextManager:
    """`OneDNNLinear` wherever it applies: it has no backward pass, and autocast uses oneDNN by itself."""
    applies = (
        inputs.is_cpu
        and not torch.is_grad_enabled()
        and not torch.is_autocast_enabled("cpu")
        and not torch.compiler.is_compiling()
        and not torch.jit.is_tracing()
        and torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    )
    return OneDNNLinear() if applies else nullcontext()
