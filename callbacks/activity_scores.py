"""Collects the activity model's decisions, and scores or writes them when an evaluation ends."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from lightning import Callback, LightningModule, Trainer

from callbacks.best_model import SCORE
from callbacks.gathering import Rows
from datamodules.activity import ActivityData
from incabin.activity import figures
from incabin.activity.bootstrap import bootstrap_intervals
from incabin.activity.calibration import calibrate
from incabin.activity.habit import Whereabouts
from incabin.activity.predictions import write_predictions
from incabin.activity.scoring import Answers, continuous_scores, headline_scores, published_scores
from lightning_modules.activity import SuMoCo


def data_of(trainer: Trainer) -> ActivityData:
    return trainer.datamodule  # type: ignore[attr-defined]


def answers_to(data: ActivityData, protocol: str, decisions: np.ndarray) -> Answers:
    return Answers(decisions, data.truths[protocol], data.inputs.classes, data.inputs.activities).decided()


class ActivityScores(Callback):
    """Each validation calibrates the model, so the best one is saved with its own thresholds.

    `test` logs every score and draws the figures; `test` and `predict` write `predictions.csv`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.decisions = {
            name: Rows(len(clips.table.rows)) for name, clips in data_of(trainer).evaluations.items()
        }
        self.distances, self.places = (Rows(self.decisions["continuous"].count) for _ in Whereabouts._fields)

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        list(self.decisions.values())[dataloader_idx].add(batch.ids, outputs.probabilities)
        if dataloader_idx == 0 and not trainer.predicting:
            self.distances.add(batch.ids, outputs.distances)
            self.places.add(batch.ids, outputs.places)

    on_test_start = on_predict_start = on_validation_start
    on_test_batch_end = on_predict_batch_end = on_validation_batch_end

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data = data_of(trainer)
        answers = answers_to(data, "continuous", self.decisions["continuous"].gathered())
        assert isinstance(pl_module, SuMoCo)
        calibration = calibrate(data.drives, answers, self._whereabouts(), pl_module.false_alarms_per_hour)
        pl_module.model.spec = replace(pl_module.model.spec, calibration=calibration)
        scores = headline_scores(answers)
        pl_module.log_dict({f"val/{name}": value for name, value in scores.items()})
        if "map_macro" in scores:
            pl_module.log(SCORE, scores["map_macro"], prog_bar=True)

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data = data_of(trainer)
        continuous, published = (
            answers_to(data, name, rows.gathered()) for name, rows in self.decisions.items()
        )
        pl_module.log_dict(
            continuous_scores(continuous)
            | bootstrap_intervals(continuous)
            | published_scores(published)
            | data.drives.scores(continuous, self._whereabouts(), data.model.spec.calibration)
        )
        if trainer.is_global_zero:
            self._write(data, continuous.decisions)
            drawn = figures.score_figures(continuous, synthetic=data.synthetic)
            reader = data.evaluations["continuous"].reader
            drawn["samples"] = figures.sample_predictions(
                continuous, reader, data.evaluations["continuous"].table, synthetic=data.synthetic
            )
            figures.write_figures(self.folder, drawn)

    def on_predict_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        decisions = self.decisions["continuous"].gathered()
        if trainer.is_global_zero:
            self._write(data_of(trainer), decisions)

    def _whereabouts(self) -> Whereabouts:
        return Whereabouts(self.distances.gathered(), self.places.gathered())

    def _write(self, data: ActivityData, decisions: np.ndarray) -> None:
        write_predictions(self.folder / "predictions.csv", data.continuous, decisions, data.inputs.classes)
