"""Backbones turn a source's clips into patch tokens: (clip, patch, channel)."""

import math
from collections.abc import Sequence
from typing import Any

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.models.video.resnet import BasicBlock, Conv3DSimple
from torchvision.ops import Conv2dNormActivation, Conv3dNormActivation

from incabin.activity.spec import Architecture, ClipShape
from incabin.io.errors import UserError
from incabin.runtime.fast_path import heavy
from incabin.runtime.weights import read_weights, require_fit, timm_options

R3D_WIDTH = 512
_CHANGE_GAIN = 4
"""Brings the changes to about the size of the pixels."""


def build_backbone(
    architecture: Architecture, clip: ClipShape, channels: list[int], weights: str | None
) -> "R3D18 | FrameBackbone":
    """For sources with these numbers of channels. It takes their clips one source after the other."""
    if architecture.is_3d:
        return R3D18(clip, max(channels), weights, architecture.width)
    return FrameBackbone(architecture, clip, channels, weights)


class R3D18(nn.Module):
    """The paper's backbone. A clip of 8x112x112 gives 49 tokens, at full width of 512 channels."""

    def __init__(self, clip: ClipShape, channels: int, weights: str | None, width: int = R3D_WIDTH) -> None:
        super().__init__()
        self.width, network = width, _r3d_18(width)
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

    def forward(self, frames: Tensor, index: Tensor, thumbnails: Tensor | None = None) -> Tensor:
        return self.tokens(frames, index)

    def embed(self, frames: Tensor) -> Tensor:
        """A 3D network can do nothing with a frame on its own."""
        return frames

    def steps(self, frames: Tensor, index: Tensor) -> list[Tensor]:
        return []

    def tokens(self, frames: Tensor, index: Tensor, steps: Sequence[Tensor] = ()) -> Tensor:
        return self._patches(frames[index])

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


class FrameBackbone(nn.Module):
    """A 2D timm network that embeds each frame on its own, once, however many clips hold it.

    A token is how one cell of the picture looks, with recent frames counting most, plus the source's motion.
    """

    def __init__(
        self, architecture: Architecture, clip: ClipShape, channels: list[int], weights: str | None
    ) -> None:
        super().__init__()
        name = architecture.backbone
        options = timm_options(name, weights)
        with torch.device("meta"):
            outline: Any = timm.create_model(name, features_only=True)
            if hasattr(timm.create_model(name), "prune_intermediate_layers"):
                options["feature_cls"] = "getter"  # Otherwise some networks still run their later stages.
        strides = outline.feature_info.reduction()
        if architecture.backbone_stride not in strides:
            raise UserError(f"{name} has features at strides {strides}. Set --model.backbone_stride to one.")
        self.network = timm.create_model(
            name,
            pretrained=weights is not None,
            features_only=True,
            in_chans=max(channels),
            out_indices=[strides.index(architecture.backbone_stride)],
            **options,
        ).to(memory_format=torch.channels_last)
        feature_channels = outline.feature_info.channels()[strides.index(architecture.backbone_stride)]
        self.grid, self.width, self.patches = architecture.grid, architecture.width, architecture.grid**2
        self.appearance = nn.Linear(feature_channels, self.width)
        self.motions: Any = nn.ModuleList(Motion(self.grid, self.width) for _ in channels)
        self.thumbnail_size = math.ceil(clip.height / 2), math.ceil(clip.width / 2)
        self.norm = nn.BatchNorm1d(self.width)

    def forward(self, frames: Tensor, index: Tensor, thumbnails: Tensor | None = None) -> Tensor:
        if thumbnails is None:
            return self.tokens(self.embed(frames), index)
        return self._joined(self._looks(frames)[index].mean(dim=1), self._steps_in(thumbnails))

    def embed(self, frames: Tensor) -> Tensor:
        """A row for each frame: the looks of its cells, and then its thumbnail."""
        return torch.cat([self._looks(frames).flatten(1), thumbnails_of(frames).flatten(1)], dim=1)

    def steps(self, embedded: Tensor, index: Tensor) -> list[Tensor]:
        """For each source, the maps of the change from each frame of a clip to the next."""
        thumbnails = embedded[:, self.patches * self.width :].unflatten(1, self.thumbnail_size)
        return self._steps_in(thumbnails[index])

    def tokens(self, embedded: Tensor, index: Tensor, steps: Sequence[Tensor] = ()) -> Tensor:
        looks = embedded[:, : self.patches * self.width][index]
        recency = torch.arange(1.0, index.shape[1] + 1, device=index.device)[:, None] ** 2
        looks = (looks * recency / recency.sum()).sum(dim=1).unflatten(1, (self.patches, self.width))
        return self._joined(looks, steps or self._shared_steps(embedded, index))

    def _shared_steps(self, embedded: Tensor, index: Tensor) -> list[Tensor]:
        """Clips that overlap have most of their steps in common."""
        clips = len(index) // len(self.motions)
        if self.training or 1 in (clips, index.shape[1]):
            return self.steps(embedded, index)
        pairs, which = index.unfold(1, 2, 1).flatten(0, 1).unique(dim=0, return_inverse=True)
        return [maps[which.view(len(index), -1)[:clips], 0] for maps in self.steps(embedded, pairs)]

    def _steps_in(self, thumbnails: Tensor) -> list[Tensor]:
        by_source = zip(self.motions, thumbnails.chunk(len(self.motions)), strict=True)
        return [motion.steps(clips) for motion, clips in by_source]

    @heavy
    def _looks(self, frames: Tensor) -> Tensor:
        (maps,) = self.network(frames.to(memory_format=torch.channels_last))
        return self.appearance(F.adaptive_avg_pool2d(maps, self.grid).flatten(2).transpose(1, 2))

    def _joined(self, looks: Tensor, steps: Sequence[Tensor]) -> Tensor:
        motion = torch.cat([network(maps) for network, maps in zip(self.motions, steps, strict=True)])
        return self.norm(looks.flatten(0, 1)).view_as(looks) + motion[:, None]


class Motion(nn.Module):
    """A small network on the changes between thumbnails. It tells lasting movement from a jolt."""

    def __init__(self, grid: int, width: int) -> None:
        super().__init__()
        self.of_step = nn.Sequential(
            Conv2dNormActivation(2, 16, 5, stride=2), Conv2dNormActivation(16, 16, stride=2)
        )
        self.of_clip = nn.Sequential(
            Conv2dNormActivation(32, 32, stride=2),
            Conv2dNormActivation(32, 32),
            nn.AdaptiveAvgPool2d(grid),
            nn.Flatten(),
            nn.Linear(32 * grid**2, width),
        )

    def steps(self, thumbnails: Tensor) -> Tensor:
        """(clip, time, height, width) → (clip, step, height, width, channel)"""
        if thumbnails.shape[1] == 1:
            thumbnails = thumbnails.repeat(1, 2, 1, 1)
        later, earlier = thumbnails[:, 1:], thumbnails[:, :-1]
        steps = torch.stack([later, _CHANGE_GAIN * (later - earlier).abs()], dim=-1).flatten(0, 1)
        # Channels stay last throughout: a gradient in another layout takes several times as long.
        return self.of_step(steps.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).unflatten(0, later.shape[:2])

    def forward(self, maps: Tensor) -> Tensor:
        """From those of its steps, a vector for each clip."""
        return self.of_clip(torch.cat([maps.mean(dim=1), maps.amin(dim=1)], dim=-1).permute(0, 3, 1, 2))


def thumbnails_of(frames: Tensor) -> Tensor:
    """Grey and of half the size: (frame, channel, height, width) → (frame, height, width)"""
    return F.avg_pool2d(frames.float().mean(dim=1), 2, ceil_mode=True)
