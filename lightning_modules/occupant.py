"""Training for the `fast` posture model, which finds belt, keypoints and occupancy in one network."""

import torch
import torch.nn.functional as F
from jsonargparse.typing import ClosedUnitInterval, NonNegativeFloat, PositiveFloat, PositiveInt
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor

from incabin.posture.batches import TrainingBatch
from incabin.posture.losses import belt_loss, keypoint_loss, small_belt_loss, weighted_mean
from incabin.posture.occupant_model import SIGMA_CELLS, STRIDE, OccupantModel, OccupantSpec
from incabin.posture.skeleton import KEYPOINTS, SAFETY
from incabin.posture.window import input_size
from lightning_modules.optimisation import with_cosine
from lightning_modules.posture import PostureModule


class Occupant(PostureModule):
    """One network for the belt mask, 18 keypoints, and whether anyone is there.

    Args:
        encoder: A timm network.
        weights: `imagenet`, a timm name, a file, or null for random weights.
        decoder_width: The channels of the decoder.
        input_pixels: The network's input has about this many, in the proportions of the images.
        keypoint_weight: Of the keypoint loss, against the belt's.
        safety_emphasis: Eyes, shoulders and sternum count this many times more than in Table 7.
        learning_rate: Of the encoder.
        decoder_rate_factor: The decoder learns this many times faster.
        weight_decay: AdamW's.
        warmup_share: The share of the run over which the learning rate rises.
    """

    model: OccupantModel
    emphasis: Tensor

    def __init__(
        self,
        encoder: str = "mobilenetv3_large_100",
        weights: str | None = "imagenet",
        decoder_width: PositiveInt = 64,
        input_pixels: PositiveInt = 320 * 192,
        keypoint_weight: NonNegativeFloat = 1,
        safety_emphasis: PositiveFloat = 4,
        learning_rate: PositiveFloat = 1e-3,
        decoder_rate_factor: PositiveFloat = 5,
        weight_decay: NonNegativeFloat = 0.01,
        warmup_share: ClosedUnitInterval = 0.05,
    ) -> None:
        super().__init__()
        self.encoder, self.weights, self.decoder_width = encoder, weights, decoder_width
        self.input_pixels, self.keypoint_weight = input_pixels, keypoint_weight
        self.rates, self.warmup_share = (learning_rate, decoder_rate_factor, weight_decay), warmup_share
        emphasis = torch.ones(len(KEYPOINTS)).index_fill(0, torch.tensor(SAFETY), safety_emphasis)
        self.register_buffer("emphasis", emphasis, persistent=False)

    def setup(self, stage: str) -> None:
        if stage == "fit":
            size = input_size(self.data.inputs.image_size, self.input_pixels)
            spec = OccupantSpec(self.encoder, self.decoder_width, size, self.data.inputs)
            self.model = OccupantModel(spec, self.weights)

    def training_step(self, batch: TrainingBatch, batch_idx: int) -> Tensor:
        outputs = self.model(batch.images)
        masks = outputs.belt, batch.belts, batch.belt_labelled
        belt = belt_loss(*masks) + small_belt_loss(*masks)
        cells = (batch.keypoints + 0.5) / STRIDE - 0.5
        # An empty seat has no keypoints: they count as outside the image.
        empty = (batch.occupancy_labelled & ~batch.occupied)[:, None]
        cells = cells.masked_fill(empty[..., None], -2)
        keypoints = keypoint_loss(
            outputs.heatmaps, cells, (batch.keypoint_weights + empty) * self.emphasis, SIGMA_CELLS
        )
        entropy = F.binary_cross_entropy_with_logits(
            outputs.occupied, batch.occupied.float(), reduction="none"
        )
        occupancy = weighted_mean(entropy, batch.occupancy_labelled)
        self.log_dict(
            {"train/belt": belt, "train/keypoints": keypoints, "train/occupancy": occupancy}, prog_bar=True
        )
        return belt + self.keypoint_weight * keypoints + occupancy

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        optimizer = self.two_rate_adamw(self.model.encoder, *self.rates)
        steps = int(self.trainer.estimated_stepping_batches)
        return with_cosine(optimizer, steps, warmup=round(self.warmup_share * steps))
