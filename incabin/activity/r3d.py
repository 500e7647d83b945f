"""The paper's backbone, which takes whole clips."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models.video.resnet import BasicBlock, Conv3DSimple
from torchvision.ops import Conv3dNormActivation

from incabin.activity.batches import Described
from incabin.activity.spec import ClipShape
from incabin.io.errors import UserError
from incabin.runtime.fast_path import heavy
from incabin.runtime.weights import read_weights, require_fit

R3D_WIDTH = 512


class R3D18(nn.Module):
    """A clip of 8x112x112 gives 49 tokens, at full width of 512 channels."""

    def __init__(self, clip: ClipShape, channels: int, weights: str | None, width: int = R3D_WIDTH) -> None:
        super().__init__()
        self.width, self.outline_width, network = width, width, _r3d_18(width)
        if weights is not None:
            if width != R3D_WIDTH:
                raise UserError(
                    f"R3D-18's weights need --model.width {R3D_WIDTH}. Or set --model.weights null."
                )
            tensors = read_weights(weights, "resnet18")
            tensors = _inflated(tensors, network) if "conv1.weight" in tensors else tensors
            require_fit(network, tensors, f"The weights {weights} are neither R3D-18's nor ResNet-18's")
            network.load_state_dict(tensors, strict=False)
        if channels == 1:
            first: Any = network.get_submodule("stem.0")
            first.weight, first.in_channels = nn.Parameter(first.weight.sum(dim=1, keepdim=True)), 1
        self.layers = nn.Sequential(*network.children())
        self.layers.to(memory_format=torch.channels_last_3d)
        self.patches = math.ceil(clip.frames / 8) * math.ceil(clip.height / 16) * math.ceil(clip.width / 16)

    def forward(self, frames: Tensor, index: Tensor, thumbnails: Tensor | None = None) -> Described:
        return self.describe(frames, index)

    def embed(self, frames: Tensor) -> Tensor:
        """A 3D network can do nothing with a frame on its own."""
        return frames

    def steps(self, frames: Tensor, index: Tensor) -> list[Tensor]:
        return []

    def describe(self, frames: Tensor, index: Tensor, steps: Sequence[Tensor] = ()) -> Described:
        """The outline is how the patches differ from one another."""
        tokens = self._patches(frames[index])
        return Described(tokens, tokens.float().std(dim=1) if self.patches > 1 else tokens[:, 0])

    @heavy
    def _patches(self, clips: Tensor) -> Tensor:
        volumes = clips.transpose(1, 2).contiguous(memory_format=torch.channels_last_3d)
        return self.layers(volumes).flatten(2).transpose(1, 2)


def _r3d_18(width: int) -> nn.Module:
    """Named as torchvision's is, so that its weights fit."""
    channels = width // 8
    parts: dict[str, nn.Module] = {"stem": Conv3dNormActivation(3, channels, (3, 7, 7), (1, 2, 2))}
    for stage in range(4):
        before, channels, stride = channels, width // 8 << stage, 2 if stage else 1
        shortcut = Conv3dNormActivation(before, channels, 1, 2, activation_layer=None) if stage else None
        parts[f"layer{stage + 1}"] = nn.Sequential(
            BasicBlock(before, channels, Conv3DSimple, stride, shortcut),
            BasicBlock(channels, channels, Conv3DSimple),
        )
    return nn.ModuleDict(parts)


def _inflated(resnet: dict[str, Tensor], network: nn.Module) -> dict[str, Tensor]:
    """R3D-18 has ResNet-18's layout, so each 2D kernel can be spread evenly over time."""
    renames = {
        "conv1.0": "conv1", "conv1.1": "bn1", "conv2.0": "conv2", "conv2.1": "bn2",
        "stem.0": "conv1", "stem.1": "bn1",
    }  # fmt: skip
    inflated = {}
    for name, target in network.state_dict().items():
        flat_name = name
        for ours, theirs in renames.items():
            flat_name = flat_name.replace(ours, theirs)
        if (tensor := resnet.get(flat_name)) is not None:
            depth = target.shape[2] if target.ndim == 5 else 0
            inflated[name] = torch.stack([tensor / depth] * depth, dim=2) if depth else tensor
    return inflated
