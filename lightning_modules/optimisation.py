"""What the modules' optimisers share."""

import math

from lightning import Trainer
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR


def can_fuse(trainer: Trainer) -> bool:
    """Under mixed precision, Lightning cannot clip the gradients of a fused optimiser."""
    return not trainer.gradient_clip_val


def with_cosine(optimizer: Optimizer, period: int, warmup: int = 0) -> OptimizerLRSchedulerConfig:
    """A linear warm-up, and a cosine that restarts every `period` steps."""

    def factor(step: int) -> float:
        return min(1, (step + 1) / (warmup + 1)) * (1 + math.cos(math.pi * (step % period) / period)) / 2

    return {
        "optimizer": optimizer,
        "lr_scheduler": {"scheduler": LambdaLR(optimizer, factor), "interval": "step"},
    }
