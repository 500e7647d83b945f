"""How each frame looks to a timm network, or to several that are trained side by side."""

import copy
from typing import Any

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from incabin.activity.spec import Architecture
from incabin.io.errors import UserError
from incabin.runtime.weights import timm_options

_OUTLINE_STRIDE = 16
"""Later stages keep little but what tells the known classes apart."""


class FrameNetwork(nn.Module):
    """Gives a row for each frame: its cells, and then its outline.

    From a few drivers, each training run learns other cues, and which of them hold for a new driver is luck.
    So each member learns from its own share of the frames, and afterwards their rows are averaged.
    """

    def __init__(self, architecture: Architecture, channels: int, weights: str | None) -> None:
        super().__init__()
        first = Member(architecture, channels, weights)
        self.members = nn.ModuleList(copy.deepcopy(first) for _ in range(architecture.members))
        self.outline_width: int = first.stages.feature_info.channels()[0]

    def forward(self, frames: Tensor) -> Tensor:
        count = len(self.members)
        if self.training and len(frames) >= 2 * count:
            rows = torch.cat([member(frames[turn::count]) for turn, member in enumerate(self.members)])
            turns = torch.arange(len(frames), device=frames.device) % count
            return rows[turns.argsort(stable=True).argsort()]
        return torch.stack([member(frames) for member in self.members]).mean(dim=0)


class Member(nn.Module):
    def __init__(self, architecture: Architecture, channels: int, weights: str | None) -> None:
        super().__init__()
        self.stages, self.grid = _timm_network(architecture, channels, weights), architecture.grid
        self.appearance = nn.Linear(self.stages.feature_info.channels()[-1], architecture.width)
        self.norm = nn.BatchNorm1d(architecture.width)

    def forward(self, frames: Tensor) -> Tensor:
        maps = self.stages(frames.to(memory_format=torch.channels_last))
        pooled = F.adaptive_avg_pool2d(maps[-1], self.grid).flatten(2).transpose(1, 2)
        cells = self.norm(self.appearance(pooled).flatten(0, 1)).unflatten(0, (-1, self.grid**2))
        return torch.cat([cells.flatten(1), maps[0].detach().mean(dim=(2, 3))], dim=1)


def _timm_network(architecture: Architecture, channels: int, weights: str | None) -> Any:
    """Of the maps that it gives, the first are the outline's and the last are at `backbone_stride`."""
    name, last = architecture.backbone, architecture.backbone_stride
    options = timm_options(name, weights)
    with torch.device("meta"):
        stages: Any = timm.create_model(name, features_only=True).feature_info
        if hasattr(timm.create_model(name), "prune_intermediate_layers"):
            options["feature_cls"] = "getter"  # Otherwise some networks still run their later stages.
    if last not in (strides := stages.reduction()):
        raise UserError(f"{name} has features at strides {strides}. Set --model.backbone_stride to one.")
    network: Any = timm.create_model(
        name,
        pretrained=weights is not None,
        features_only=True,
        in_chans=channels,
        out_indices=sorted(
            {strides.index(each) for each in strides if min(_OUTLINE_STRIDE, last) <= each <= last}
        ),
        **options,
    )
    return network.to(memory_format=torch.channels_last)
