"""After `fit`: lets a model run in int8, if its validation scores hold."""

import logging
import math
from pathlib import Path

from lightning import LightningDataModule, LightningModule, Trainer

from callbacks.gathering import from_all_processes
from incabin.io.errors import some
from incabin.runtime.int8 import quantise, recorded_ranges
from incabin.runtime.saved_model import SavedModel

log = logging.getLogger(__name__)

LARGEST_LOSS, LARGEST_LOSS_MM = 0.005, 0.5
"""Of any validation score from 0 to 1, and of any error."""


def allow_int8_if_safe(
    trainer: Trainer, module: LightningModule, data: LightningDataModule, run: Path
) -> None:
    assert isinstance(module.model, SavedModel)
    if not module.model.int8_candidates:
        return

    def scores(model: SavedModel) -> dict[str, float]:
        module.model = model
        return dict(trainer.validate(module, data, verbose=False)[0])

    best, rounded = (type(module.model).load(run) for _ in range(2))
    with recorded_ranges(best, best.int8_candidates) as recorded:
        exact = scores(best)
    # Sorted, so that each layer keeps the largest range that any process saw.
    best.int8_ranges = dict(sorted(from_all_processes(list(recorded.items()))))
    if not (best.int8_ranges and exact):
        return
    quantise(rounded, best.int8_ranges)
    if worse := worsened(exact, scores(rounded)):
        log.info("In int8 it validates worse on %s, so this model keeps to floating point.", some(worse))
    elif trainer.is_global_zero:
        best.save(run)


def worsened(exact: dict[str, float], rounded: dict[str, float]) -> list[str]:
    changes = {name: rounded.get(name, math.nan) - score for name, score in exact.items()}
    return [
        name.removeprefix("val/")
        for name, change in changes.items()
        if not (change <= LARGEST_LOSS_MM if name.endswith("_mm") else -change <= LARGEST_LOSS)
    ]
