"""Training for the paper's belt network (its Appendix F)."""

from typing import Any

from jsonargparse.typing import (
    ClosedUnitInterval,
    NonNegativeFloat,
    OpenUnitInterval,
    PositiveFloat,
    PositiveInt,
)
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor
from torch.optim.lr_scheduler import ReduceLROnPlateau

from incabin.io.errors import UserError
from incabin.posture.base_model import Inputs
from incabin.posture.batches import TrainingBatch
from incabin.posture.belt_model import BeltModel, BeltSpec
from incabin.posture.losses import belt_loss
from lightning_modules.posture import PostureModule

_IOU = "val/belt_iou"


class Belt(PostureModule):
    """A feature pyramid for the belt's mask. The defaults are the paper's.

    Args:
        encoder: A timm network.
        weights: `imagenet`, a timm name, a file, or null for random weights.
        side: The image is stretched to a square of this many pixels a side; a multiple of 32.
        dropout: On the concatenated levels of the pyramid.
        learning_rate: Of the encoder.
        decoder_rate_factor: The decoder learns this many times faster.
        weight_decay: AdamW's.
        plateau_epochs: After this many epochs with no better validation IoU,
        plateau_factor: the learning rates fall to this share.
    """

    model: BeltModel

    def __init__(
        self,
        encoder: str = "resnet101",
        weights: str | None = "imagenet",
        side: PositiveInt = 224,
        dropout: ClosedUnitInterval = 0.25,
        learning_rate: PositiveFloat = 1e-3,
        decoder_rate_factor: PositiveFloat = 5,
        weight_decay: NonNegativeFloat = 3e-5,
        plateau_epochs: PositiveInt = 3,
        plateau_factor: OpenUnitInterval = 0.25,
    ) -> None:
        super().__init__()
        if side % 32:
            raise UserError("--model.side must be a multiple of 32.")
        self.encoder, self.weights, self.side, self.dropout = encoder, weights, side, dropout
        self.rates = learning_rate, decoder_rate_factor, weight_decay
        self.plateau_epochs, self.plateau_factor = plateau_epochs, plateau_factor

    def setup(self, stage: str) -> None:
        if stage == "fit":
            seen = self.data.inputs
            if not seen.belt:
                raise UserError(f"{self.data.annotations} outlines no belt to train on. Name labels that do.")
            inputs = Inputs(seen.image_size, (), True, False, seen.synthetic, seen.training_images)
            self.model = BeltModel(
                BeltSpec(self.encoder, self.dropout, (self.side, self.side), inputs), self.weights
            )

    def training_step(self, batch: TrainingBatch, batch_idx: int) -> Tensor:
        loss = belt_loss(self.model(batch.images), batch.belts, batch.belt_labelled)
        self.log("train/belt", loss, prog_bar=True)
        return loss

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        optimizer = self.two_rate_adamw(self.model.network.encoder, *self.rates)
        plateau = ReduceLROnPlateau(optimizer, "max", float(self.plateau_factor), self.plateau_epochs - 1)
        return {
            "optimizer": optimizer,
            "lr_scheduler": {"scheduler": plateau, "monitor": _IOU, "strict": False},
        }

    def on_validation_end(self) -> None:
        if self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            plateau: Any = self.lr_schedulers()
            plateau.step(self.trainer.callback_metrics.get(_IOU, 0))

    def lr_scheduler_step(self, scheduler: Any, metric: Any) -> None:
        """Lightning would step after the epoch's checkpoint, and a resumed run would miss that step."""
