"""Backbones turn a source's clips into patch tokens: (clip, patch, channel)."""

import math
from typing import Any

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.models.video import r3d_18

from incabin.activity.spec import Architecture, ClipShape
from incabin.io.errors import UserError
from incabin.runtime.weights import read_weights, require_fit, timm_options

R3D_18 = "r3d_18"


def build_backbone(
    architecture: Architecture, clip: ClipShape, channels: int, weights: str | None
) -> "R3D18 | FrameBackbone":
    if architecture.backbone == R3D_18:
        return R3D18(clip, channels, weights)
    return FrameBackbone(architecture, clip, channels, weights)


def _stretched(clips: Tensor, frames: int) -> Tensor:
    """A training clip may hold only some of its frames; each then stands in for its neighbours."""
    return clips[:, torch.arange(frames, device=clips.device) * clips.shape[1] // frames]


class R3D18(nn.Module):
    """The paper's backbone. A clip of 8x112x112 gives 49 tokens of 512 channels."""

    width = 512

    def __init__(self, clip: ClipShape, channels: int, weights: str | None) -> None:
        super().__init__()
        network = r3d_18()
        del network.avgpool, network.fc
        if weights is not None:
            tensors = read_weights(weights, "resnet18")
            tensors = _inflated(tensors, network) if "conv1.weight" in tensors else tensors
            require_fit(network, tensors, f"The weights {weights} are neither R3D-18's nor ResNet-18's")
            network.load_state_dict(tensors, strict=False)
        if channels == 1:
            first = network.stem[0]
            first.weight, first.in_channels = nn.Parameter(first.weight.sum(dim=1, keepdim=True)), 1
        self.frames = clip.frames
        self.layers = nn.Sequential(*network.children())
        self.layers.to(memory_format=torch.channels_last_3d)
        self.patches = math.ceil(clip.frames / 8) * math.ceil(clip.height / 16) * math.ceil(clip.width / 16)

    def embed(self, frames: Tensor) -> Tensor:
        """A 3D network can do nothing with a frame on its own."""
        return frames

    def tokens(self, frames: Tensor, index: Tensor) -> Tensor:
        index = _stretched(index, self.frames)
        clips = frames[index].transpose(1, 2).contiguous(memory_format=torch.channels_last_3d)
        return self.layers(clips).flatten(2).transpose(1, 2)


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


class FrameBackbone(nn.Module):
    """A 2D timm network that embeds each frame on its own, once, however many clips hold it.

    A token is one cell of one frame, together with how far that cell is from its mean over the clip.
    """

    def __init__(
        self, architecture: Architecture, clip: ClipShape, channels: int, weights: str | None
    ) -> None:
        super().__init__()
        name = architecture.backbone
        options = timm_options(name, weights)
        with torch.device("meta"):
            outline: Any = timm.create_model(name, features_only=True)
        strides = outline.feature_info.reduction()
        if architecture.backbone_stride not in strides:
            raise UserError(f"{name} has features at strides {strides}. Set --model.backbone_stride to one.")
        self.network = timm.create_model(
            name,
            pretrained=weights is not None,
            features_only=True,
            in_chans=channels,
            out_indices=[strides.index(architecture.backbone_stride)],
            **options,
        ).to(memory_format=torch.channels_last)
        feature_channels = outline.feature_info.channels()[strides.index(architecture.backbone_stride)]
        self.frames, self.grid, self.width = clip.frames, architecture.grid, architecture.width
        self.patches = clip.frames * self.grid**2
        self.appearance = nn.Linear(feature_channels, self.width)
        self.motion = nn.Linear(feature_channels, self.width, bias=False)
        nn.init.zeros_(self.motion.weight)  # So that motion counts only as far as it proves useful.
        self.norm = nn.BatchNorm1d(self.width)

    def embed(self, frames: Tensor) -> Tensor:
        return self.network(frames.contiguous(memory_format=torch.channels_last))[0]

    def tokens(self, maps: Tensor, index: Tensor) -> Tensor:
        clips = maps[index]  # (clip, time, channel, height, width)
        change = (clips - clips.mean(dim=1, keepdim=True)).abs().flatten(0, 1)
        motion = self.motion(self._cells(change)).unflatten(0, index.shape)
        tokens = self.appearance(self._cells(maps))[index] + motion
        return _stretched(self.norm(tokens.flatten(0, 2)).view_as(tokens), self.frames).flatten(1, 2)

    def _cells(self, maps: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(maps, self.grid).flatten(2).transpose(1, 2)
