"""Fits the running process to its machine."""

import atexit
import ctypes
import gc
import logging
import os
import platform

import psutil
import torch
import transformers
from huggingface_hub.utils import enable_progress_bars
from torch import distributed

logger = logging.getLogger(__name__)
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def has_fast_bf16(use_cpu: bool = False) -> bool:
    """Without these instructions bf16 is emulated, and far slower than fp32."""
    if use_cpu or not torch.accelerator.is_available():
        return torch.cpu._is_avx512_bf16_supported()
    return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)


def warn_of_slow_bf16(use_cpu: bool = False) -> None:
    if (use_cpu or not torch.accelerator.is_available()) and not has_fast_bf16(use_cpu=True):
        logger.warning("This CPU lacks AVX-512's bf16 instructions, so bf16 may be many times slower than fp32.")


def tune_process() -> None:
    """What a command may change, and a library may not."""
    use_all_cores()
    atexit.register(leave_process_group)
    transformers.logging.disable_progress_bar()  # it would draw one for every checkpoint that is read or written
    enable_progress_bars()  # those of downloads
    if platform.libc_ver()[0] == "glibc":
        # glibc hands each step's activations back to the kernel, and faulting them in again takes a tenth of the time.
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 512 * 2**20)


def is_first_process() -> bool:
    """The one that speaks for all."""
    return not (distributed.is_available() and distributed.is_initialized()) or distributed.get_rank() == 0


def leave_process_group() -> None:
    """A Gloo thread that outlives Python aborts its process, and the launcher then kills the one that is saving."""
    if distributed.is_available() and distributed.is_initialized() and distributed.get_backend() == "gloo":
        gc.collect()  # a model's wrapper would keep the group and its threads alive
        distributed.destroy_process_group()


def use_all_cores() -> None:
    """Undoes the single thread that `accelerate launch` and `torchrun` give to each process."""
    launched = "ACCELERATE_MIXED_PRECISION" in os.environ or "LOCAL_RANK" in os.environ
    if launched and os.environ.get("OMP_NUM_THREADS") == "1":
        allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        cores = min(allowed, psutil.cpu_count(logical=False) or allowed)
        torch.set_num_threads(max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1))))
