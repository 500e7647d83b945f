"""The fast path. A network marks the methods that do its heavy work, and each device speeds those up."""

from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import nn

from incabin.runtime.bfloat16 import guard_convolutions
from incabin.runtime.compiled import CompiledMethod
from incabin.runtime.int8 import quantise
from incabin.runtime.machine import plain
from incabin.runtime.saved_model import SavedModel

CACHE = ".compiled"
"""In the run folder. It only saves time, and can be deleted."""


def heavy[Method: Callable[..., Any]](method: Method) -> Method:
    """It takes one batch and returns a tensor or a tuple of them, in which no sample depends on another."""
    method.is_heavy = True  # type: ignore[attr-defined]
    return method


def _heavy_methods(model: nn.Module) -> Iterator[tuple[nn.Module, str]]:
    for module in model.modules():
        yield from (
            (module, name) for name, member in vars(type(module)).items() if hasattr(member, "is_heavy")
        )


def accelerated[Model: nn.Module](model: Model, device: torch.device, run: Path | None = None) -> Model:
    """The model on `device`, only to predict. A CPU runs it in OpenVINO, in int8 if `fit` found that safe."""
    if device.type == "cpu" and not plain():
        quantise(model, model.int8_ranges if isinstance(model, SavedModel) else {})
        for module, name in _heavy_methods(model):
            setattr(module, name, CompiledMethod(module, name, run and run / CACHE))
    return model.to(device).eval()


def speed_up_training(model: nn.Module, device: torch.device) -> None:
    """Only a GPU wins back the time that compiling takes. If it fails, PyTorch warns and goes on."""
    if device.type == "cuda" and find_spec("triton") and not plain():
        torch._dynamo.config.suppress_errors = True
        for module, name in _heavy_methods(model):
            setattr(module, name, torch.compile(getattr(module, name)))
    if device.type == "cpu":
        guard_convolutions(model)
