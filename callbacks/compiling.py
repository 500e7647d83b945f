"""Compiles the networks' heavy methods for training on a GPU."""

from lightning import Callback, LightningModule, Trainer

from incabin.runtime.fast_path import compile_for_training


class Compiling(Callback):
    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        compile_for_training(pl_module, trainer.strategy.root_device)
