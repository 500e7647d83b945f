"""How both pipelines load: a dataset makes whole batches, and its sampler says which."""

from collections.abc import Iterable
from typing import Any

from lightning import Trainer
from torch.utils.data import DataLoader, Dataset

from datamodules.samplers import Shard
from incabin.io.errors import UserError
from incabin.runtime.machine import loader_workers


def shard_of(trainer: Trainer, batch_size: int | None = None) -> Shard:
    if batch_size is not None and batch_size % trainer.world_size:
        raise UserError(
            f"A batch of {batch_size} cannot be shared between {trainer.world_size} processes. "
            "--data.batch_size is the total; make it a multiple."
        )
    return Shard(trainer.global_rank, trainer.world_size)


def batch_loader(
    batches: Dataset[Any], sampler: Iterable[Any], trainer: Trainer, workers: int | None
) -> DataLoader[Any]:
    device = trainer.strategy.root_device
    workers = loader_workers(device) if workers is None else workers
    return DataLoader(
        batches,
        batch_size=None,
        sampler=sampler,
        num_workers=workers,
        persistent_workers=workers > 0,
        pin_memory=device.type == "cuda",
    )
