"""Makes an interrupted run end exactly as an unbroken one would."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint

from incabin.io.errors import UserError
from incabin.io.files import atomic


class Resumable(Checkpoint):
    """Seeds every step from its number, and writes one checkpoint at the end of each sound epoch."""

    def __init__(self, checkpoint: Path, seed: int) -> None:
        self.checkpoint, self.seed = checkpoint, seed

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if stage != "fit":
            return
        data: Any = trainer.datamodule  # type: ignore[attr-defined]
        self.inputs = repr(data.inputs) + data.labels_fingerprint
        if self.checkpoint.exists():
            saved = torch.load(self.checkpoint, "cpu", mmap=True, weights_only=True)
            if saved["inputs"] != self.inputs:
                raise UserError(
                    f"The data has changed since {self.checkpoint.parents[1]} was started. Start a new run."
                )
            data.first_epoch = saved["epoch"] + 1

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint["inputs"] = self.inputs

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        place = [self.seed, trainer.current_epoch, batch_idx, trainer.global_rank]
        torch.manual_seed(int(np.random.SeedSequence(place).generate_state(1)[0]))

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        # Looking at the loss makes the host wait for the device, so it is not done at every step.
        if batch_idx % 20 == 0 and not outputs["loss"].isfinite():
            raise self._diverged(trainer)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._require_finite(trainer, pl_module)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._require_finite(trainer, pl_module)
        if trainer.is_global_zero:
            with atomic(self.checkpoint) as draft:
                trainer.save_checkpoint(draft, weights_only=False)
        else:
            # All take part; only the first writes.
            trainer.save_checkpoint(self.checkpoint, weights_only=False)

    def _require_finite(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not torch.stack([parameter.sum() for parameter in pl_module.parameters()]).isfinite().all():
            raise self._diverged(trainer)

    def _diverged(self, trainer: Trainer) -> UserError:
        return UserError(
            f"The loss turned NaN in epoch {trainer.current_epoch}. What earlier epochs saved is kept in "
            f"{self.checkpoint.parents[1]}. Start a new run with a lower --model.learning_rate."
        )
