"""Moves SuMoCo's key encoder towards its query encoder (the paper's Eq. 11)."""

from itertools import chain
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from torch import nn

from lightning_modules.activity import SuMoCo


class MomentumEncoder(Callback):
    """Runs after each optimiser step. BatchNorm's statistics follow too, as the key encoder runs on them."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._last_step = trainer.global_step

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        assert isinstance(pl_module, SuMoCo)
        if pl_module.key_encoder and pl_module.momentum and trainer.global_step > self._last_step:
            self._last_step = trainer.global_step
            follow(pl_module.key_encoder, pl_module.model.encoder, pl_module.momentum)


@torch.no_grad()
def follow(key: nn.Module, query: nn.Module, momentum: float) -> None:
    tensors = (chain(encoder.parameters(), encoder.buffers()) for encoder in (key, query))
    moving = [
        (ours, theirs)
        for ours, theirs in zip(*tensors, strict=True)
        if ours is not theirs and ours.is_floating_point()
    ]
    torch._foreach_lerp_([ours for ours, _ in moving], [theirs for _, theirs in moving], 1 - momentum)
