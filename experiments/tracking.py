"""W&B, when asked for. It gets metrics, curves and settings; pictures of people only on request."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lightning import Trainer
from lightning.pytorch.loggers import WandbLogger

from experiments.run_folder import RunFolder
from incabin.io.errors import UserError

_SWEEP_VARIABLE = "WANDB_SWEEP_ID"
_FIGURES_WITHOUT_PEOPLE = ("confusion", "curves")


def in_sweep() -> bool:
    return _SWEEP_VARIABLE in os.environ


@contextmanager
def suspended() -> Iterator[None]:
    """For work that a sweep's runs share, which belongs to none of them."""
    sweep = os.environ.pop(_SWEEP_VARIABLE, None)
    try:
        yield
    finally:
        if sweep is not None:
            os.environ[_SWEEP_VARIABLE] = sweep


def wandb_logger(project: str | None, run: RunFolder, settings: dict[str, Any]) -> WandbLogger:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    try:
        import wandb
    except ModuleNotFoundError as error:
        raise UserError("--wandb needs the wandb package. Run: pip install wandb") from error
    logger = WandbLogger(run.path.name, run.path, project=project, config=settings, save_code=False)
    try:
        _ = logger.experiment
    except wandb.Error as error:
        raise UserError(f"W&B did not start: {error} Run `wandb login`, or leave out --wandb.") from error
    return logger


def send_figures(trainer: Trainer, folder: Path, *, people: bool) -> None:
    for logger in trainer.loggers:
        if isinstance(logger, WandbLogger):
            for figure in sorted(folder.glob("*.png")):
                if people or figure.stem in _FIGURES_WITHOUT_PEOPLE:
                    logger.log_image(f"figures/{figure.stem}", [str(figure)])
