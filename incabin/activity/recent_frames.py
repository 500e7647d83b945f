"""The last clip's worth of frames. Each frame, and each step between two, is embedded when first needed."""

from collections import deque
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from incabin.activity.batches import Features
from incabin.activity.clips import causal_rows, has_enough_frames
from incabin.activity.network import ActivityModel


@dataclass
class _Row:
    frames: list[np.ndarray]  # one a source; where it had none, its frame before
    present: list[bool]
    maps: list[Tensor] = field(default_factory=list)
    steps: dict[int, list[Tensor]] = field(default_factory=dict)  # by the number of the row they come from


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
        numbers = causal_rows(np.array([self.count - 1]), self.clip)[0].tolist()
        clip = [self._row(number) for number in numbers]
        self._embed([self._row(number) for number in dict.fromkeys(numbers) if not self._row(number).maps])
        pools = [torch.stack(maps) for maps in zip(*(row.maps for row in clip), strict=True)]
        positions = torch.arange(len(clip), device=self.device)[None]
        present = torch.from_numpy(has_enough_frames(np.array([row.present for row in clip])))
        return self.backbones.describe(
            pools, positions, self._steps(numbers, pools), present[None].to(self.device)
        )

    def _row(self, number: int) -> _Row:
        return self.rows[number - self.count]

    def _embed(self, rows: list[_Row]) -> None:
        if not rows:
            return
        frames = {
            source.name: torch.from_numpy(np.stack([row.frames[i] for row in rows])).to(self.device)
            for i, source in enumerate(self.sources)
        }
        for row, *maps in zip(rows, *self.backbones.embed(frames), strict=True):
            row.maps = maps

    def _steps(self, numbers: list[int], pools: list[Tensor]) -> list[Tensor]:
        steps = [(earlier, self._row(later).steps) for earlier, later in pairwise(numbers)]
        if new := [position for position, (earlier, known) in enumerate(steps) if earlier not in known]:
            pairs = torch.tensor([(position, position + 1) for position in new], device=self.device)
            for position, *maps in zip(new, *self.backbones.steps(pools, pairs), strict=True):
                earlier, known = steps[position]
                known[earlier] = maps
        by_source = zip(*(known[earlier] for earlier, known in steps), strict=True)
        return [torch.cat(maps)[None] for maps in by_source]
