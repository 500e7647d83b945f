"""What this machine runs fastest."""

import ctypes
import os
import platform
from typing import Literal

import torch

from incabin.io.parallel import usable_cores

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def plain() -> bool:
    """With INCABIN_PLAIN=1 all runs in eager PyTorch and float32, to compare the fast path with."""
    return os.environ.get("INCABIN_PLAIN") == "1"


def best_device() -> torch.device:
    """Under torchrun or SLURM, a machine's processes take its GPUs in turn."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    rank = int(os.environ.get("LOCAL_RANK", os.environ.get("SLURM_LOCALID", 0)))
    return torch.device("cuda", rank % torch.cuda.device_count())


def has_fast_bfloat16(device: torch.device) -> bool:
    """Without hardware support, bfloat16 is many times slower than float32."""
    if plain():
        return False
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def fast_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device))


def training_precision(device: torch.device) -> Literal["bf16-mixed", "32-true"]:
    return "bf16-mixed" if has_fast_bfloat16(device) else "32-true"


def loader_workers(device: torch.device) -> int:
    """On a CPU, a worker would only take a core from the network."""
    return 0 if device.type == "cpu" else min(8, usable_cores() // max(1, torch.cuda.device_count()))


def keep_freed_memory() -> None:
    """glibc hands each large tensor back to the system, and a step on a CPU then pays for fresh pages."""
    if platform.libc_ver()[0] == "glibc":
        for setting, value in ((_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, 2**31 - 1)):
            ctypes.CDLL(None).mallopt(setting, value)
