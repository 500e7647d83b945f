"""How both pipelines load: a dataset makes whole batches, and a sampler says which."""

import math
import multiprocessing
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from lightning import LightningDataModule, Trainer
from torch.utils.data import DataLoader, Dataset

from datamodules.samplers import BalancedBatches, Shard, ordered_batches
from incabin.io.errors import UserError
from incabin.runtime.machine import loader_workers


class BatchDataModule(LightningDataModule):
    trainer: Trainer
    synthetic: bool
    labels_fingerprint: str
    """Of what `fit` trains and validates on."""
    first_epoch = 0

    def __init__(self, batch_size: int, workers: int | None) -> None:
        super().__init__()
        self.batch_size, self.workers = batch_size, workers

    @property
    def model(self) -> Any:
        """A trained model decides what it is fed, whatever the settings say."""
        return self.trainer.lightning_module.model

    @property
    def step_size(self) -> int:
        """The samples of one training step."""
        return self.batch_size

    def stamp(self) -> str:
        """Changes with the data, so that a sweep does not take a run on older data for finished."""
        raise NotImplementedError

    def training_loader(
        self, batches: Dataset[Any], labels: np.ndarray, shares: np.ndarray, epoch_size: float
    ) -> DataLoader[Any]:
        if self.batch_size % self.trainer.world_size:
            raise UserError(
                f"A batch of {self.batch_size} cannot be shared between {self.trainer.world_size} processes. "
                "--data.batch_size is the total; make it a multiple."
            )
        steps = math.ceil(epoch_size / self.step_size)
        sampler = BalancedBatches(labels, shares, self.step_size, steps, torch.initial_seed(), self._shard)
        # Workers begin to load before Lightning tells the sampler which epoch a resumed run is in.
        sampler.set_epoch(self.first_epoch)
        return self._loader(batches, sampler)

    def evaluation_loader(self, batches: Dataset[Any], count: int) -> DataLoader[Any]:
        return self._loader(batches, ordered_batches(count, self.batch_size, self._shard))

    @property
    def _shard(self) -> Shard:
        return Shard(self.trainer.global_rank, self.trainer.world_size)

    def _loader(self, batches: Dataset[Any], sampler: Iterable[Any]) -> DataLoader[Any]:
        device = self.trainer.strategy.root_device
        workers = loader_workers(device) if self.workers is None else self.workers
        if workers:  # Each would otherwise spend seconds on importing PyTorch.
            multiprocessing.set_forkserver_preload([type(self).__module__])
        return DataLoader(
            batches,
            batch_size=None,
            sampler=sampler,
            collate_fn=_as_made,
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=device.type == "cuda",
        )


def _as_made(batch: Any) -> Any:
    return batch
