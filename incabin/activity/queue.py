"""SuMoCo's memory: the latest keys with their labels."""

import torch
from torch import Tensor, nn

from incabin.activity.losses import UNLABELLED


class LabelledQueue(nn.Module):
    """Starts empty, takes batches of any size, and is part of the checkpoint."""

    keys: Tensor  # (slot, branch, channel)
    labels: Tensor  # (slot, branch)

    def __init__(self, size: int, branches: int, width: int) -> None:
        super().__init__()
        self.register_buffer("keys", torch.zeros(size, branches, width))
        self.register_buffer("labels", torch.full((size, branches), UNLABELLED))

    def push(self, keys: Tensor, labels: Tensor) -> None:
        self.keys = torch.cat([keys, self.keys])[: len(self.keys)]
        self.labels = torch.cat([labels, self.labels])[: len(self.labels)]
