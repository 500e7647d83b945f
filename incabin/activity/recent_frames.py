"""The last clip's worth of frames. Each is embedded once, when a clip first needs it."""

from collections import deque
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from incabin.activity.batches import Features
from incabin.activity.clips import causal_rows
from incabin.activity.network import ActivityModel


@dataclass
class _Row:
    frames: list[np.ndarray]  # one a source; where it had none, its frame before
    present: list[bool]
    maps: list[Tensor] | None = None


class RecentFrames:
    def __init__(self, model: ActivityModel, device: torch.device) -> None:
        self.backbones, self.device = model.encoder.backbones, device
        self.sources, self.clip = model.spec.inputs.sources, model.spec.inputs.clip
        self.rows: deque[_Row] = deque(maxlen=self.clip.window)
        self.count = 0
        size = self.clip.height, self.clip.width
        self.latest = [np.zeros((source.channels, *size), f"uint{source.bits}") for source in self.sources]

    def add(self, frames: list[np.ndarray | None]) -> None:
        self.latest = [old if new is None else new for old, new in zip(self.latest, frames, strict=True)]
        self.rows.append(_Row(self.latest, [frame is not None for frame in frames]))
        self.count += 1

    def features(self) -> Features:
        """Of the clip that ends with the newest row, as `predict` would cut it."""
        clip = [self.rows[row - self.count] for row in causal_rows(np.array([self.count - 1]), self.clip)[0]]
        if new := list({id(row): row for row in clip if row.maps is None}.values()):
            frames = {
                source.name: torch.from_numpy(np.stack([row.frames[i] for row in new])).to(self.device)
                for i, source in enumerate(self.sources)
            }
            for row, *maps in zip(new, *self.backbones.embed(frames), strict=True):
                row.maps = maps
        pools = [torch.stack(maps) for maps in zip(*(row.maps or () for row in clip), strict=True)]
        tokens = self.backbones.tokens(pools, torch.arange(len(clip), device=self.device)[None])
        present = 2 * np.sum([row.present for row in clip], axis=0) >= len(clip)
        return Features(tokens, torch.from_numpy(present)[None].to(self.device))
