"""Moves SuMoCo's key encoder (the paper's Eq. 11) and its averaged model towards the latest weights."""

from itertools import chain
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from torch import nn

from lightning_modules.activity import SuMoCo


class MovingAverages(Callback):
    """Runs after each optimiser step. BatchNorm's statistics follow too, as the averages run on them."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._last_step = trainer.global_step

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        assert isinstance(pl_module, SuMoCo)
        if trainer.global_step == self._last_step:
            return
        self._last_step = trainer.global_step
        if pl_module.key_encoder and pl_module.momentum:
            follow(pl_module.key_encoder, pl_module.learner.encoder, pl_module.momentum)
        if pl_module.unaveraged:
            # Until the memory is full it is a plain mean, so the starting weights do not linger in it.
            steps = min(trainer.global_step, pl_module.averaged_share * trainer.estimated_stepping_batches)
            follow(pl_module.model, pl_module.unaveraged, 1 - 1 / max(1, steps))


@torch.no_grad()
def follow(average: nn.Module, latest: nn.Module, momentum: float) -> None:
    tensors = (chain(network.parameters(), network.buffers()) for network in (average, latest))
    moving = [
        (ours, theirs)
        for ours, theirs in zip(*tensors, strict=True)
        if ours is not theirs and ours.is_floating_point()
    ]
    torch._foreach_lerp_([ours for ours, _ in moving], [theirs for _, theirs in moving], 1 - momentum)
