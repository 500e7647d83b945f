"""Training clips as the paper's recipe makes them: PNG decoding and torchvision's transforms for each one."""

import numpy as np
import torch
from PIL import Image
from torchvision.transforms import v2

from datamodules.clip_batches import TrainingClips
from incabin.activity.batches import Clips, TrainingBatch


def _salt_and_pepper(clip: torch.Tensor) -> torch.Tensor:
    chance = torch.rand_like(clip)
    return clip.masked_fill(chance < 0.0025, 0).masked_fill(chance > 0.9975, 1)


_AUGMENTATION = v2.Compose(
    [
        v2.RandomApply([v2.RandomRotation(10, v2.InterpolationMode.BILINEAR)]),
        v2.RandomChoice([v2.RandomResizedCrop(112, (0.75, 1)), v2.Resize((112, 112))]),
        v2.RandomApply([v2.ColorJitter(0.1, 0.1)]),
        v2.RandomApply([v2.GaussianBlur(3, (0.1, 1))]),
        v2.ToDtype(torch.float32, scale=True),
        v2.RandomApply([_salt_and_pepper]),
    ]
)


def plain_batch(clips: TrainingClips, items: np.ndarray) -> TrainingBatch:
    queries, keys = (_plain_clips(clips, items) for _ in range(2))
    return TrainingBatch(queries, keys, torch.from_numpy(clips.labels[items]), torch.zeros(len(items)) > 0, 0)


def _plain_clips(clips: TrainingClips, items: np.ndarray) -> Clips:
    table, pools = clips.sample(items, np.random.default_rng()), {}
    for recording, rows in zip(*table, strict=True):
        entry = clips.reader.recordings[recording]
        for name, folder in entry.recording.sources.items():
            frames = [
                v2.functional.pil_to_tensor(Image.open(folder / f"img_{n}.png")) for n in entry.kept[rows]
            ]
            pools.setdefault(name, []).append(255 * _AUGMENTATION(torch.stack(frames)))
    positions = torch.arange(table.rows.size).view(table.rows.shape)
    return Clips(
        {name: torch.cat(pool) for name, pool in pools.items()}, positions, clips.reader.present(table)
    )
