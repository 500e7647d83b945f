"""After `fit`: what the monitor needs of the best model, in the arithmetic and at the pace it will have."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from lightning import Trainer
from lightning.pytorch.utilities import move_data_to_device

from datamodules.activity import ActivityData
from datamodules.clip_batches import TrainingClips
from datamodules.samplers import Shard, ordered_batches
from incabin.activity.network import ActivityModel
from incabin.runtime.int8 import quantise
from incabin.runtime.machine import fast_precision
from lightning_modules.activity import SuMoCo

_SHARE_OF_THE_RUN, _MOST_CLIPS = 0.2, 4096
"""This many training clips say what the known classes look like."""


def finish(trainer: Trainer, module: SuMoCo, data: ActivityData, run: Path) -> None:
    best, module.model = ActivityModel.load(run), ActivityModel.load(run)
    quantise(module.model, best.int8_ranges)
    count = min(_MOST_CLIPS, math.ceil(_SHARE_OF_THE_RUN * trainer.global_step * data.step_size))
    _fit_familiarity(module.model, data, count, trainer.strategy.root_device)
    data.validate_every = data.decide_every
    trainer.validate(module, data, verbose=False)
    best.familiarity = module.model.familiarity
    best.spec = replace(best.spec, calibration=module.model.spec.calibration)
    if trainer.is_global_zero:
        best.save(run)


@torch.no_grad()
def _fit_familiarity(model: ActivityModel, data: ActivityData, count: int, device: torch.device) -> None:
    clips = TrainingClips.of(data.training, model.spec.inputs, replace(data.augmentation, flip=False))
    chosen, clip = np.sort(np.random.default_rng(0).permutation(len(clips.labels))[:count]), clips.reader.clip
    # What a 2D backbone makes of a clip's looks, it makes of one frame.
    stride = clip.stride if model.spec.architecture.is_3d else 0
    table = clips.windows.take(chosen).clips(clip.frames, stride)
    backbones, points = model.encoder.backbones.to(device), []
    for part in ordered_batches(len(chosen), data.batch_size, Shard()):
        batch = clips.reader.read(table.take(part))
        with fast_precision(device):
            points.append(backbones(move_data_to_device(batch, device)).outlines.cpu())
    labels, recordings = map(torch.from_numpy, (clips.labels[chosen], table.recording))
    model.familiarity.fit(torch.cat(points), clips.reader.present(table), labels, recordings)
