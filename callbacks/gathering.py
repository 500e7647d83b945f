"""Evaluation results from all processes, with each item counted once."""

import numpy as np
import torch.distributed
from torch import Tensor


def from_all_processes[T](items: list[T]) -> list[T]:
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return items
    parts: list[list[T]] = [[] for _ in range(torch.distributed.get_world_size())]
    torch.distributed.all_gather_object(parts, items)
    return [item for part in parts for item in part]


class Rows:
    """Collects an array by its rows' ids. A repeated row is kept once; one that never comes is NaN."""

    def __init__(self, count: int) -> None:
        self.count = count
        # One array from the start: small ones that are kept between large ones would fragment the heap.
        self.array: np.ndarray | None = None

    def add(self, ids: Tensor, rows: Tensor) -> None:
        if self.array is None:
            self.array = np.full((self.count, *rows.shape[1:]), np.nan, np.float32)
        self.array[ids.cpu().numpy()] = rows.float().cpu().numpy()

    def gathered(self) -> np.ndarray:
        return np.fmax.reduce(from_all_processes([] if self.array is None else [self.array]))
