"""Training for the `fast` posture model, which finds belt, keypoints and occupancy in one network."""

import torch
import torch.nn.functional as F
from jsonargparse.typing import ClosedUnitInterval, NonNegativeFloat, PositiveFloat, PositiveInt
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor

from incabin.io.errors import UserError
from incabin.posture.batches import OccupantBatch
from incabin.posture.losses import belt_loss, keypoint_loss, weighted_mean
from incabin.posture.network import SIGMA_CELLS, STRIDE, OccupantModel, OccupantSpec, Outputs
from incabin.posture.skeleton import LOSS_WEIGHTS
from lightning_modules.schedules import with_cosine


class Occupant(LightningModule):
    """One network for the belt mask, 18 keypoints, and whether anyone is there.

    Args:
        encoder: A timm network.
        weights: `imagenet`, a timm name, a file, or null for random weights.
        decoder_width: The channels of the feature pyramid; a multiple of 32.
        keypoint_weight: Of the keypoint loss, against the belt's.
        learning_rate: Of the encoder.
        decoder_rate_factor: The decoder learns this many times faster.
        weight_decay: AdamW's.
        warmup_share: The share of the run over which the learning rate rises.
    """

    model: OccupantModel
    loss_weights: Tensor

    def __init__(
        self,
        encoder: str = "resnet18",
        weights: str | None = "imagenet",
        decoder_width: PositiveInt = 64,
        keypoint_weight: NonNegativeFloat = 0.5,
        learning_rate: PositiveFloat = 1e-3,
        decoder_rate_factor: PositiveFloat = 5,
        weight_decay: NonNegativeFloat = 0.01,
        warmup_share: ClosedUnitInterval = 0.05,
    ) -> None:
        super().__init__()
        if decoder_width % 32:
            raise UserError("--model.decoder_width must be a multiple of 32.")
        self.encoder, self.weights, self.decoder_width = encoder, weights, decoder_width
        self.keypoint_weight, self.weight_decay, self.warmup_share = (
            keypoint_weight,
            weight_decay,
            warmup_share,
        )
        self.learning_rate, self.decoder_rate_factor = learning_rate, decoder_rate_factor
        self.register_buffer("loss_weights", torch.tensor(LOSS_WEIGHTS).float(), persistent=False)

    def setup(self, stage: str) -> None:
        if stage == "fit":
            inputs = self.trainer.datamodule.inputs  # type: ignore[attr-defined]
            self.model = OccupantModel(OccupantSpec(self.encoder, self.decoder_width, inputs), self.weights)

    def training_step(self, batch: OccupantBatch, batch_idx: int) -> Tensor:
        outputs = self.model(batch.images)
        belt = belt_loss(outputs.belt, batch.belts, batch.belt_labelled)
        cells = (batch.keypoints + 0.5) / STRIDE - 0.5
        # An empty seat has no keypoints: they count as outside the image.
        empty = (batch.occupancy_labelled & ~batch.occupied)[:, None]
        cells = cells.masked_fill(empty[..., None], -2)
        keypoints = keypoint_loss(
            outputs.heatmaps, cells, (batch.keypoint_labelled | empty) * self.loss_weights, SIGMA_CELLS
        )
        entropy = F.binary_cross_entropy_with_logits(
            outputs.occupied, batch.occupied.float(), reduction="none"
        )
        occupancy = weighted_mean(entropy, batch.occupancy_labelled)
        self.log_dict(
            {"train/belt": belt, "train/keypoints": keypoints, "train/occupancy": occupancy}, prog_bar=True
        )
        return belt + self.keypoint_weight * keypoints + occupancy

    def validation_step(self, batch: OccupantBatch, batch_idx: int) -> Outputs:  # type: ignore[override]
        return self.model(batch.images)

    test_step = predict_step = validation_step  # type: ignore[assignment]

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        parameters = dict(self.model.network.named_parameters())
        encoder = [parameters.pop(name) for name in list(parameters) if name.startswith("encoder.")]
        optimizer = torch.optim.AdamW(
            [
                {"params": encoder},
                {"params": list(parameters.values()), "lr": self.learning_rate * self.decoder_rate_factor},
            ],
            lr=float(self.learning_rate),  # The parser's own number types do not load safely.
            weight_decay=float(self.weight_decay),
            fused=True,
        )
        steps = int(self.trainer.estimated_stepping_batches)
        return with_cosine(optimizer, steps, warmup=round(self.warmup_share * steps))
