"""Sets what a posture model finds against the labels, and logs the scores or writes the findings."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightning import Callback, LightningModule, Trainer

from callbacks.best_model import SCORE
from callbacks.gathering import from_all_processes
from datamodules.posture import PostureData
from incabin.io.tables import write_table
from incabin.posture.rgbd_folder import depth_beside
from incabin.posture.scoring import HEADLINE, Comparison, posture_scores
from incabin.posture.skeleton import KEYPOINTS
from incabin.posture.splits import setup_of


class PostureScores(Callback):
    """The model is chosen by the mean of `belt_iou` and `mks`. `predict` writes `predictions.csv`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.data: PostureData = trainer.datamodule  # type: ignore[attr-defined]
        self.comparisons: list[tuple[str, int, Comparison]] = []

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        in_millimetres = trainer.state.fn in ("validate", "test")
        for position, index in enumerate(batch.ids):
            labels = self.data.evaluated[index]
            depth = depth_beside(labels.path) if in_millimetres else None
            setup = setup_of(labels, self.data.study) if depth else None
            self.comparisons += [
                (way, index, Comparison.of(findings[position], labels, depth, setup))
                for way, findings in outputs.items()
            ]

    on_test_start = on_predict_start = on_validation_start
    on_test_batch_end = on_predict_batch_end = on_validation_batch_end

    def _gathered(self) -> dict[str, list[Comparison]]:
        ways: dict[str, dict[int, Comparison]] = defaultdict(dict)
        for way, index, comparison in from_all_processes(self.comparisons):
            ways[way][index] = comparison
        return {way: [found[index] for index in sorted(found)] for way, found in ways.items()}

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        scores = posture_scores(self._gathered()[""])
        pl_module.log_dict({f"val/{name}": scores[name] for name in HEADLINE if name in scores})
        if chosen_by := [scores[name] for name in ("belt_iou", "mks") if name in scores]:
            pl_module.log(SCORE, float(np.mean(chosen_by)), prog_bar=True)

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for way, comparisons in self._gathered().items():
            pl_module.log_dict({name + way: value for name, value in posture_scores(comparisons).items()})

    def on_predict_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        rows = [
            {
                "image": str(each.labels.path),
                "occupied": int(person.occupied),
                "belt_px": each.belt_pixels,
            }
            | {
                f"{name}_{field}": value
                for name, pixel, score in zip(KEYPOINTS, person.pixels, person.scores, strict=True)
                for field, value in zip(("u", "v", "score"), (*pixel, score), strict=True)
                if person.occupied and not np.isnan(score)
            }
            for each in self._gathered()[""]
            for person in each.findings.people
        ]
        if trainer.is_global_zero:
            write_table(self.folder / "predictions.csv", pd.DataFrame(rows).round(4))
