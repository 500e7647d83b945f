"""Keeps the model that validates best as the run's `model.json` and `model.safetensors`."""

import math
from pathlib import Path
from typing import Any

from lightning import Callback, LightningModule, Trainer

from incabin.runtime.saved_model import SavedModel

SCORE = "val/score"
"""Each pipeline logs what it chooses by under this name. Higher is better."""


class BestModel(Callback):
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.score = -math.inf
        self.scores: dict[str, float] = {}

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        score = float(trainer.callback_metrics.get(SCORE, math.nan))
        fitting = trainer.state.fn == "fit" and not trainer.sanity_checking
        if fitting and score >= self.score:  # In a tie, the longer-trained model wins.
            self.score = score
            self.scores = {
                name: float(value)
                for name, value in trainer.callback_metrics.items()
                if name.startswith("val/")
            }
            self._save(trainer, pl_module)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not self.scores:
            self._save(trainer, pl_module)

    def _save(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module.model, SavedModel)
        if trainer.is_global_zero:
            pl_module.model.save(self.folder)

    def state_dict(self) -> dict[str, Any]:
        return {"score": self.score, "scores": self.scores}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.score, self.scores = state_dict["score"], state_dict["scores"]
