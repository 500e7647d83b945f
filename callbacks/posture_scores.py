"""Decodes the posture model's outputs as `analyze` does, and scores or writes them."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightning import Callback, LightningModule, Trainer

from callbacks.best_model import SCORE
from callbacks.gathering import from_all_processes
from datamodules.occupant_batches import OccupantImages
from incabin.io.files import write_text
from incabin.io.tables import as_text_cell
from incabin.posture.network import OccupantModel
from incabin.posture.scoring import HEADLINE, Comparison, posture_scores
from incabin.posture.skeleton import KEYPOINTS


class PostureScores(Callback):
    """The model is chosen by the mean of `belt_iou` and `mks`. `predict` writes `predictions.csv`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.images: OccupantImages = trainer.datamodule.evaluation  # type: ignore[attr-defined]
        self.comparisons: list[tuple[int, Comparison]] = []

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        assert isinstance(pl_module.model, OccupantModel)
        ids = batch.ids.tolist()
        sightings = pl_module.model.decode(outputs, [self.images.boxes[index] for index in ids])
        self.comparisons += [
            (i, Comparison.of(seen, self.images.labels[i])) for i, seen in zip(ids, sightings, strict=True)
        ]

    on_test_start = on_predict_start = on_validation_start
    on_test_batch_end = on_predict_batch_end = on_validation_batch_end

    def _gathered(self) -> list[Comparison]:
        return [comparison for _, comparison in sorted(dict(from_all_processes(self.comparisons)).items())]

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        scores = posture_scores(self._gathered())
        pl_module.log_dict({f"val/{name}": scores[name] for name in HEADLINE if name in scores})
        if chosen_by := [scores[name] for name in ("belt_iou", "mks") if name in scores]:
            pl_module.log(SCORE, float(np.mean(chosen_by)), prog_bar=True)

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        pl_module.log_dict(posture_scores(self._gathered()))

    def on_predict_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        rows = [
            {
                "image": as_text_cell(str(each.labels.path)),
                "occupied": int(each.occupied),
                "belt_px": each.belt_pixels,
            }
            | {
                f"{name}_{field}": value
                for name, pixel, score in zip(KEYPOINTS, each.pixels, each.scores, strict=True)
                for field, value in zip(("u", "v", "score"), (*pixel, score), strict=True)
                if each.occupied and not np.isnan(score)
            }
            for each in self._gathered()
        ]
        if trainer.is_global_zero:
            write_text(self.folder / "predictions.csv", pd.DataFrame(rows).round(2).to_csv(index=False))
