"""What the three posture modules share: each is evaluated on whole images, as `analyze` would run it."""

from typing import Any

import torch
from lightning import LightningModule
from torch import nn

from incabin.posture.batches import EvaluationBatch
from incabin.posture.scoring import Findings
from lightning_modules.optimisation import can_fuse


class PostureModule(LightningModule):
    model: Any

    @property
    def data(self) -> Any:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def validation_step(self, batch: EvaluationBatch, batch_idx: int) -> dict[str, list[Findings]]:
        """Each way of looking is scored, with its name after the scores' own."""
        decides = bool(self.model.spec.inputs.keypoints)
        return {"": [Findings([sighting], decides) for sighting in self.model.look(batch.images)]}

    def test_step(self, batch: EvaluationBatch, batch_idx: int) -> dict[str, list[Findings]]:
        return self.validation_step(batch, batch_idx)

    def predict_step(self, batch: EvaluationBatch, batch_idx: int) -> dict[str, list[Findings]]:
        return self.validation_step(batch, batch_idx)

    def two_rate_adamw(
        self, encoder: nn.Module, rate: float, decoder_factor: float, weight_decay: float
    ) -> torch.optim.AdamW:
        pretrained = set(encoder.parameters())
        rest = [parameter for parameter in self.model.parameters() if parameter not in pretrained]
        groups: list[dict[str, Any]] = [
            {"params": encoder.parameters()},
            {"params": rest, "lr": rate * decoder_factor},
        ]
        return torch.optim.AdamW(
            groups,
            lr=float(rate),  # The parser's own number types do not load safely.
            weight_decay=float(weight_decay),
            fused=can_fuse(self.trainer),
        )
