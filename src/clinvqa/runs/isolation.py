"""Lets a run share its process with the caller's own work."""

import os
import random
from collections.abc import Iterator, MutableMapping
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
import transformers
from accelerate.state import AcceleratorState, GradientState, PartialState
from huggingface_hub import utils as hub
from torch.backends import cudnn

from clinvqa.progress import bars_wanted


@contextmanager
def isolated(hub_token: str | None = None) -> Iterator[None]:
    """Puts back all that seeding, `TrainingArguments` and `Trainer` set for the whole process."""
    with ExitStack() as undo:
        accelerator = torch.accelerator.current_accelerator(check_available=True)
        devices = range(torch.accelerator.device_count() if accelerator else 0)
        undo.enter_context(torch.random.fork_rng(devices, device_type=accelerator.type if accelerator else "cuda"))
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        undo.callback(
            torch.use_deterministic_algorithms,
            torch.are_deterministic_algorithms_enabled(),
            warn_only=torch.is_deterministic_algorithms_warn_only_enabled(),
        )
        for owner, name in [(cudnn, "deterministic"), (cudnn, "benchmark"), (torch.backends, "fp32_precision")]:
            undo.callback(setattr, owner, name, getattr(owner, name))
        undo.callback(transformers.logging.set_verbosity, transformers.logging.get_verbosity())
        undo.callback(bars_wanted.set, bars_wanted.get())
        undo.callback(restore, os.environ, dict(os.environ))
        if hub_token:  # for every download, by whichever library
            os.environ["HF_TOKEN"] = str(hub_token)
        for state in (PartialState, AcceleratorState, GradientState):
            undo.callback(restore, state._shared_state, dict(state._shared_state))
            state._reset_state()
        if transformers.logging.is_progress_bar_enabled():
            undo.enter_context(without_checkpoint_bars())
        undo.enter_context(torch.enable_grad())
        yield


@contextmanager
def without_checkpoint_bars() -> Iterator[None]:
    """transformers would draw a bar for every checkpoint that is read or written. Those of downloads stay."""
    downloads = hub.disable_progress_bars if hub.are_progress_bars_disabled() else hub.enable_progress_bars
    transformers.logging.disable_progress_bar()
    downloads()
    try:
        yield
    finally:
        transformers.logging.enable_progress_bar()
        downloads()


def restore(mapping: MutableMapping, earlier: dict) -> None:
    for key in mapping.keys() - earlier.keys():
        del mapping[key]
    mapping.update(earlier)
