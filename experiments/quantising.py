"""After `fit`: lets a large model run in int8, if its validation scores hold."""

import logging
from pathlib import Path

from lightning import LightningDataModule, LightningModule, Trainer

from callbacks.gathering import from_all_processes
from incabin.runtime.int8 import quantise, recorded_ranges
from incabin.runtime.saved_model import SavedModel

log = logging.getLogger(__name__)

LARGEST_LOSS = 0.005
"""Of any validation score."""


def allow_int8_if_safe(
    trainer: Trainer, module: LightningModule, data: LightningDataModule, run: Path
) -> None:
    assert isinstance(module.model, SavedModel)
    kind, trainer.loggers = type(module.model), []

    def scores(model: SavedModel) -> dict[str, float]:
        module.model = model
        return dict(trainer.validate(module, data, verbose=False)[0])

    trainer.strategy.barrier()
    best, rounded = kind.load(run), kind.load(run)
    with recorded_ranges(best) as recorded:
        exact = scores(best)
    # Sorted, so that each layer keeps the largest range that any process saw.
    best.int8_ranges = dict(sorted(from_all_processes(list(recorded.items()))))
    if not (best.int8_ranges and exact):
        return
    quantise(rounded, best.int8_ranges)
    lost = max(exact[name] - score for name, score in scores(rounded).items())
    if trainer.is_global_zero and lost <= LARGEST_LOSS:
        best.save(run)
    elif trainer.is_global_zero:
        log.info("In int8 a validation score falls by %.3f, so this model keeps to floating point.", lost)
