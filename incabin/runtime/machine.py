"""What this machine runs fastest."""

from typing import Literal

import torch

from incabin.io.parallel import usable_cores


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_fast_bfloat16(device: torch.device) -> bool:
    """Without hardware support, bfloat16 is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def training_precision(device: torch.device) -> Literal["bf16-mixed", "32-true"]:
    return "bf16-mixed" if has_fast_bfloat16(device) else "32-true"


def loader_workers(device: torch.device) -> int:
    """On a CPU, a worker would only take a core from the network."""
    return 0 if device.type == "cpu" else min(8, usable_cores() // max(1, torch.cuda.device_count()))
