"""Convolutions in 8 bits. PyTorch only imitates the rounding, on any device; OpenVINO computes with it."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Convolution = nn.Conv2d | nn.Conv3d

_LEAST_CHANNELS = 24
"""Stems and heads have fewer. They cost little, and their errors count most."""
_LARGEST_WEIGHT = 63
"""Seven bits: CPUs without VNNI add two products in 16 bits, which eight would overflow."""


@contextmanager
def recorded_ranges(model: nn.Module, pattern: str = "*") -> Iterator[dict[str, float]]:
    """Fills with the largest input of each convolution that has run, and never seen a negative one."""
    ranges: dict[str, float] = {}
    signed: set[str] = set()

    def record(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        lowest, highest = map(float, inputs[0].aminmax())
        ranges[name] = max(highest, ranges.get(name, 1e-6))
        if not lowest >= 0:
            signed.add(name)

    with ExitStack() as hooks:
        for name, layer in model.named_modules():
            if _gains(layer) and fnmatchcase(name, pattern):
                hooks.enter_context(layer.register_forward_pre_hook(partial(record, name)))
        yield ranges
    for name in signed:
        del ranges[name]


def _gains(layer: nn.Module) -> bool:
    """A subclass with a `forward` of its own may pad in its own way."""
    plain = isinstance(layer, Convolution) and type(layer).forward in (nn.Conv2d.forward, nn.Conv3d.forward)
    return plain and min(layer.get_parameter("weight").shape[:2]) >= _LEAST_CHANNELS


def quantise(model: nn.Module, ranges: Mapping[str, float]) -> None:
    """After this the model only predicts: it can be neither trained nor saved."""
    for name, layer in list(model.named_modules()):
        if name in ranges and isinstance(layer, Convolution):
            model.set_submodule(name, _Int8Convolution(layer, ranges[name]))


class _Int8Convolution(nn.Module):
    weight_steps: Tensor
    zeros: Tensor

    def __init__(self, layer: Convolution, largest_input: float) -> None:
        super().__init__()
        self.layer, self.input_step = layer, largest_input / 255
        steps = layer.weight.detach().flatten(1).abs().amax(dim=1).clamp(min=1e-12) / _LARGEST_WEIGHT
        self.register_buffer("weight_steps", steps)
        self.register_buffer("zeros", torch.zeros_like(steps, dtype=torch.int32))

    def extra_repr(self) -> str:
        return f"input_step={self.input_step}"

    def forward(self, maps: Tensor) -> Tensor:
        layer = self.layer
        convolve = F.conv2d if isinstance(layer, nn.Conv2d) else F.conv3d
        return convolve(
            torch.fake_quantize_per_tensor_affine(maps.float(), self.input_step, 0, 0, 255),
            torch.fake_quantize_per_channel_affine(layer.weight, self.weight_steps, self.zeros, 0, -128, 127),
            layer.bias,
            layer.stride,
            layer.padding,
            layer.dilation,
            layer.groups,
        )
