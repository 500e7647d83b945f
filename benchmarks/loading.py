"""The CPU time of a training sample, from the frame store and the plain way: python -m … DATA"""

import sys
import time
import timeit
from pathlib import Path

import numpy as np
import torch

from benchmarks.baselines.loading import plain_batch
from datamodules.activity import ActivityData
from datamodules.clip_batches import TrainingClips
from datamodules.samplers import Draw
from incabin.runtime.machine import keep_freed_memory

BATCH, SEEDS = 32, range(3)

torch.set_num_threads(1)
keep_freed_memory()
data = ActivityData(Path(sys.argv[1]))
data.read_training_data()
clips = TrainingClips.of(data.training, data.inputs, data.augmentation)
items = np.random.default_rng(0).integers(len(clips.labels), size=BATCH)
ours_ms, plain_ms = (
    1000 * min(timeit.repeat(work, timer=time.process_time, number=1, repeat=2)) / (BATCH * len(SEEDS))
    for work in (
        lambda: [data.on_after_batch_transfer(clips[Draw(items, seed)], 0).seed for seed in SEEDS],
        lambda: [plain_batch(clips, items).seed for _ in SEEDS],
    )
)
print(f"{plain_ms / ours_ms:.1f}x (target 10x): {ours_ms:.1f} ms of CPU, against {plain_ms:.1f} ms")
