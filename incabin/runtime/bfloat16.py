"""Keeps in float32 the convolutions that a CPU's library, oneDNN, trains badly in bfloat16."""

from functools import partial

import torch
from torch import Tensor, nn

Convolution = nn.Conv2d | nn.Conv3d


def guard_convolutions(model: nn.Module) -> None:
    for layer in model.modules():
        if isinstance(layer, Convolution):
            layer.forward = partial(_guarded, layer)  # type: ignore[method-assign]


def _guarded(layer: Convolution, maps: Tensor) -> Tensor:
    convolve = partial(type(layer).forward, layer)  # type: ignore[arg-type]
    if not (_is_wrong(layer, maps) or (maps.requires_grad and _is_slow(layer))):
        return convolve(maps)
    with torch.autocast("cpu", enabled=False):
        return convolve(maps.float()).to(maps.dtype)


def _is_wrong(layer: Convolution, maps: Tensor) -> bool:
    """A kernel that is longer than its input gets garbage as its gradient: R3D-18's do, over two frames."""
    return any(side < kernel for side, kernel in zip(maps.shape[2:], layer.kernel_size, strict=True))


def _is_slow(layer: Convolution) -> bool:
    """Of depthwise convolutions, only those of 3x3 without a stride have quick gradients."""
    return 1 < layer.groups == layer.in_channels and (layer.kernel_size, layer.stride) != ((3, 3), (1, 1))
