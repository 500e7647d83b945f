"""Training clips from the frame store, against decoding PNGs and torchvision's transforms for each one."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision.transforms import v2

from datamodules.activity import ActivityData
from datamodules.clip_batches import TrainingClips
from datamodules.samplers import Draw
from incabin.synthetic.dad import SimulatedDad

BATCH = 32


def measure(folder: Path) -> str:
    SimulatedDad(training_drivers=2, test_drivers=0, normal_recordings=1, seconds=1.5).write(folder / "data")
    data = ActivityData(folder / "data", store=folder / "store")
    data.read_training_data()
    clips = TrainingClips.of(data.training, data.inputs, data.augmentation)
    rng = np.random.default_rng(0)
    items = rng.integers(len(clips.labels), size=BATCH)

    def ours() -> None:
        data.on_after_batch_transfer(clips[Draw(items, seed=0)], 0)

    def plain() -> None:
        for recording, rows in zip(*clips.sample(items.repeat(2), rng), strict=True):
            entry = clips.reader.recordings[recording]
            for source in entry.recording.sources.values():
                frames = [
                    v2.functional.pil_to_tensor(Image.open(source / f"img_{n}.png")) for n in entry.kept[rows]
                ]
                _PLAIN_AUGMENTATION(torch.stack(frames))

    ours_ms, plain_ms = (1000 * _cpu_seconds(work) / (2 * BATCH) for work in (ours, plain))
    return f"Loading a clip: {ours_ms:.1f} ms of CPU against {plain_ms:.1f} ms, {plain_ms / ours_ms:.1f}x"


def _salt_and_pepper(clip: torch.Tensor) -> torch.Tensor:
    chance = torch.rand_like(clip)
    return clip.masked_fill(chance < 0.0025, 0).masked_fill(chance > 0.9975, 1)


_PLAIN_AUGMENTATION = v2.Compose(
    [
        v2.RandomApply([v2.RandomRotation(10, v2.InterpolationMode.BILINEAR)]),
        v2.RandomChoice([v2.RandomResizedCrop(112, (0.75, 1)), v2.Resize((112, 112))]),
        v2.RandomApply([v2.ColorJitter(0.1, 0.1)]),
        v2.RandomApply([v2.GaussianBlur(3, (0.1, 1))]),
        v2.ToDtype(torch.float32, scale=True),
        v2.RandomApply([_salt_and_pepper]),
    ]
)


def _cpu_seconds(work: Callable[[], None]) -> float:
    torch.set_num_threads(1)
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)
