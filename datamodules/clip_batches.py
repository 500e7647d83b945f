"""Batches of clips from the frame store."""

import re
from dataclasses import dataclass

import numpy as np
import torch
from torch.utils.data import Dataset

from datamodules.clip_augmentation import ClipAugmentation
from datamodules.samplers import Draw
from incabin.activity.batches import EvaluationBatch, TrainingBatch
from incabin.activity.clips import ClipReader, ClipTable, Windows, cut_windows
from incabin.activity.spec import Inputs, is_binary
from incabin.activity.splits import Split
from incabin.io.errors import UserError

_STILL_SHARE = 0.3
"""Of the squeezed clips, so many repeat one frame, as a recording's first clip does."""


@dataclass(frozen=True)
class TrainingClips(Dataset[TrainingBatch]):
    reader: ClipReader
    augmentation: ClipAugmentation
    windows: Windows
    mirrored: np.ndarray  # (window,)
    labels: np.ndarray  # (window,)
    with_keys: bool = True

    @classmethod
    def of(cls, split: Split, inputs: Inputs, augmentation: ClipAugmentation) -> TrainingClips:
        """Windows that overlap by half, as the paper's do; with `flip`, each one's mirror image too."""
        activities, length = list(inputs.activities), inputs.clip.window
        windows = cut_windows(split.row_activities(activities), length, every=max(1, length // 2))
        count = len(windows.first)
        mirrored = np.arange(count * (2 if augmentation.flip else 1)) >= count
        windows = windows.take(np.arange(len(mirrored)) % count)
        if augmentation.flip:
            windows.activity[mirrored] = _mirror_images(activities)[windows.activity[mirrored]]
        labels = np.minimum(windows.activity, 1) if is_binary(inputs.classes) else windows.activity
        return cls(
            ClipReader(split.recordings, inputs.sources, inputs.clip), augmentation, windows, mirrored, labels
        )

    def sample(self, items: np.ndarray, rng: np.random.Generator) -> ClipTable:
        varied, clip = self.augmentation, self.reader.clip
        table = self.windows.take(items).random_clips(clip, min(varied.shortest_stride, clip.stride), rng)
        backwards = rng.random(len(items)) < varied.probability * varied.reverse
        table.rows[backwards] = table.rows[backwards, ::-1]
        if varied.squeeze:
            chosen = rng.random(len(items)) < varied.squeeze
            table.rows[chosen] = _squeezed(table.rows[chosen], rng)
        return table

    def __getitem__(self, draw: Draw) -> TrainingBatch:
        rng = np.random.default_rng(draw.seed)
        queries = self.reader.read(self.sample(draw.items, rng))
        keys = self.reader.read(self.sample(draw.items, rng)) if self.with_keys else None
        labels, mirrored = (torch.from_numpy(column[draw.items]) for column in (self.labels, self.mirrored))
        return TrainingBatch(queries, keys, labels, mirrored, draw.seed)


def _squeezed(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each clip, drawn together around one of its frames."""
    centres = rng.permuted(rows, axis=1)[:, :1]
    spans = rng.random(centres.shape) * (rng.random(centres.shape) >= _STILL_SHARE)
    return (centres + spans * (rows - centres)).round()


def _mirror_images(activities: list[str]) -> np.ndarray:
    other = {"left": "right", "right": "left"}
    twins = [
        re.sub(r"(?<![^_])(left|right)(?![^_])", lambda side: other[side[0]], name) for name in activities
    ]
    for name, twin in zip(activities, twins, strict=True):
        if twin not in activities:
            raise UserError(f"A flip turns {name} into {twin}, which the data lacks. Turn the flip off.")
    return np.array([activities.index(twin) for twin in twins])


@dataclass(frozen=True)
class EvaluationClips(Dataset[EvaluationBatch]):
    reader: ClipReader
    table: ClipTable

    def __getitem__(self, clips: slice) -> EvaluationBatch:
        return EvaluationBatch(
            self.reader.read(self.table.take(clips)), torch.arange(clips.start, clips.stop)
        )
