"""The fast model's backbone: the looks of each frame, and the motion between frames."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import Conv2dNormActivation

from incabin.activity.batches import Described
from incabin.activity.frame_network import FrameNetwork
from incabin.activity.spec import Architecture, ClipShape, Source
from incabin.runtime.fast_path import heavy

_CHANGE_GAIN = 4
"""Brings the changes to about the size of the pixels."""
_LEAST_MEAN = 0.25
_THUMBNAIL_PX = 48
"""Large frames are shrunk to about this height, since every frame of a clip has a thumbnail."""


class FrameBackbone(nn.Module):
    """A 2D timm network that embeds each frame on its own, once, however many clips hold it.

    A token is how one cell of the picture looks, with recent frames counting most, plus the source's motion.
    The outline is the mean of an earlier stage's maps.
    """

    def __init__(
        self, architecture: Architecture, clip: ClipShape, sources: Sequence[Source], weights: str | None
    ) -> None:
        super().__init__()
        channels = max(source.channels for source in sources)
        self.brightening = Brightening(sources)
        self.network = FrameNetwork(architecture, channels, weights)
        self.outline_width = self.network.outline_width
        self.grid, self.width, self.patches = architecture.grid, architecture.width, architecture.grid**2
        restrained = architecture.members > 1
        self.motions: Any = nn.ModuleList(Motion(self.grid, self.width, restrained) for _ in sources)
        self.thumbnail_size = [math.ceil(side / _shrink(clip.height)) for side in (clip.height, clip.width)]
        self.looks_width = self.patches * self.width + self.outline_width

    def forward(self, frames: Tensor, index: Tensor, thumbnails: Tensor | None = None) -> Described:
        if thumbnails is None:
            return self.describe(self.embed(frames), index)
        return self._joined(
            self._looks(self.brightening(frames))[index].mean(dim=1), self._steps_in(thumbnails)
        )

    def embed(self, frames: Tensor) -> Tensor:
        """A row for each frame: its looks, and then its thumbnail."""
        return torch.cat([self._looks(self.brightening(frames)), thumbnails_of(frames).flatten(1)], dim=1)

    def steps(self, embedded: Tensor, index: Tensor) -> list[Tensor]:
        """For each source, the maps of the change from each frame of a clip to the next."""
        return self._steps_in(embedded[:, self.looks_width :].unflatten(1, self.thumbnail_size)[index])

    def describe(self, embedded: Tensor, index: Tensor, steps: Sequence[Tensor] = ()) -> Described:
        recency = torch.arange(1.0, index.shape[1] + 1, device=index.device)[:, None] ** 2
        looks = (embedded[:, : self.looks_width][index] * recency / recency.sum()).sum(dim=1)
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
        return self.network(frames)

    def _joined(self, looks: Tensor, steps: Sequence[Tensor]) -> Described:
        cells, outlines = looks.split([self.patches * self.width, self.outline_width], dim=1)
        motion = torch.cat([network(maps) for network, maps in zip(self.motions, steps, strict=True)])
        return Described(cells.unflatten(1, (self.patches, -1)) + motion[:, None], outlines)


class Brightening(nn.Module):
    """The square root of normalised frames' raw values, with a slope of 1 at their mean.

    A cabin is dark beside its windows, which would otherwise take most of the range.
    """

    means: Tensor  # (source, 1, 1, 1, 1), in standard deviations above black

    def __init__(self, sources: Sequence[Source]) -> None:
        super().__init__()
        means = torch.tensor([source.mean / source.std for source in sources])
        self.register_buffer("means", means.clamp(min=_LEAST_MEAN).view(-1, 1, 1, 1, 1))

    def forward(self, frames: Tensor) -> Tensor:
        above_black = (frames.unflatten(0, (len(self.means), -1)) + self.means).clamp_(min=0)
        return above_black.sqrt_().mul_(2 * self.means.sqrt()).sub_(2 * self.means).flatten(0, 1)


class Motion(nn.Module):
    """A small network on the changes between thumbnails. It tells lasting movement from a jolt.

    It starts from random weights, and would learn a few drivers by heart. A `restrained` one sees only the
    changes and not the pictures, and half of the training clips must do without it.
    """

    def __init__(self, grid: int, width: int, restrained: bool) -> None:
        super().__init__()
        self.restrained = restrained
        self.of_step = nn.Sequential(
            Conv2dNormActivation(1 if restrained else 2, 16, 5, stride=2),
            Conv2dNormActivation(16, 16, stride=2),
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
        changes = _CHANGE_GAIN * (later - earlier).abs()
        steps = torch.stack([changes] if self.restrained else [later, changes], dim=-1).flatten(0, 1)
        # Channels stay last throughout: a gradient in another layout takes several times as long.
        return self.of_step(steps.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).unflatten(0, later.shape[:2])

    def forward(self, maps: Tensor) -> Tensor:
        """From those of its steps, a vector for each clip."""
        vectors = self.of_clip(torch.cat([maps.mean(dim=1), maps.amin(dim=1)], dim=-1).permute(0, 3, 1, 2))
        if self.training and self.restrained:
            return vectors * (torch.rand(len(vectors), 1, device=vectors.device) < 0.5)
        return vectors


def thumbnails_of(frames: Tensor) -> Tensor:
    """Grey and at most half the size: (frame, channel, height, width) → (frame, height, width)"""
    summed = reduce(torch.add, map(Tensor.float, frames.unbind(1)))  # Twice as fast as a mean over channels.
    return F.avg_pool2d(summed, _shrink(frames.shape[2]), ceil_mode=True) / frames.shape[1]


def _shrink(height: int) -> int:
    return max(2, height // _THUMBNAIL_PX)
