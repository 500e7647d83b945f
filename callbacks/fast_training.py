"""Puts the networks on the fast path for training."""

from lightning import Callback, LightningModule, Trainer

from incabin.runtime.fast_path import speed_up_training


class FastTraining(Callback):
    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        speed_up_training(pl_module, trainer.strategy.root_device)
