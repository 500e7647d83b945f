"""Samplers whose every batch follows from the seed and the epoch, so that a resumed run repeats it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from torch.utils.data import Sampler


class Draw(NamedTuple):
    """One process's part of a batch, and the seed of all that is random in loading it."""

    items: np.ndarray
    seed: int


class Shard(NamedTuple):
    rank: int = 0
    size: int = 1


class BalancedBatches(Sampler[Draw]):
    """Gives each class its share of every batch, and goes through a class's items before it repeats one."""

    def __init__(
        self, labels: np.ndarray, shares: np.ndarray, batch_size: int, steps: int, seed: int, shard: Shard
    ) -> None:
        self.members = [np.flatnonzero(labels == label) for label in range(len(shares))]
        self.bounds = np.cumsum(shares)[:-1] / np.sum(shares)
        self.batch_size, self.steps, self.seed, self.shard = batch_size, steps, seed, shard
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Draw]:
        rng = np.random.default_rng([self.seed, self.epoch])
        evenly_spaced = (np.arange(self.batch_size) + rng.random((self.steps, 1))) / self.batch_size
        labels = rng.permuted(np.searchsorted(self.bounds, evenly_spaced, side="right"), axis=1)
        items = np.empty_like(labels)
        for label, members in enumerate(self.members):
            if needed := int((labels == label).sum()):
                rounds = [rng.permutation(members) for _ in range(math.ceil(needed / len(members)))]
                items[labels == label] = np.concatenate(rounds)[:needed]
        rank, count = self.shard
        for batch, seeds in zip(items, rng.integers(2**31, size=(self.steps, count)), strict=True):
            yield Draw(batch[rank::count], int(seeds[rank]))


def ordered_batches(count: int, batch_size: int, shard: Shard) -> list[slice]:
    """Every process gets as many batches as the others, by repeating some. Results are merged by id."""
    batches = [slice(start, min(count, start + batch_size)) for start in range(0, count, batch_size)]
    each = math.ceil(len(batches) / shard.size)
    return [
        batches[position % len(batches)] for position in range(shard.rank * each, (shard.rank + 1) * each)
    ]
