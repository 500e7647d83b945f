"""Fine-tuning for a top-down keypoint network: the paper's HRNet, or any of mmpose's."""

import numpy as np
import torch
from jsonargparse.typing import ClosedUnitInterval, PositiveFloat, PositiveInt
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor
from torch.optim.lr_scheduler import MultiStepLR

from incabin.io.errors import UserError
from incabin.posture.batches import EvaluationBatch, TrainingBatch
from incabin.posture.detectors import Detector
from incabin.posture.keypoint_model import KeypointModel
from incabin.posture.scoring import Findings
from lightning_modules.optimisation import can_fuse
from lightning_modules.posture import PostureModule


class Keypoints(PostureModule):
    """A network that places 18 keypoints in a person's box. The defaults are the paper's, which are HRNet's.

    Args:
        network: One of timm's HRNets, such as `hrnet_w48`, or an mmpose config by name or file.
        weights: `coco`, a file of pose weights, or null for random weights.
        size: The height and width of an HRNet's input. An mmpose config has its own.
        flip_test: Average each answer with that for the mirror image.
        learning_rate: Adam's.
        rate_drops: The learning rate falls to a tenth at each of these shares of the run.
    """

    model: KeypointModel

    def __init__(
        self,
        network: str = "hrnet_w32",
        weights: str | None = "coco",
        size: tuple[PositiveInt, PositiveInt] = (384, 288),
        flip_test: bool = True,
        learning_rate: PositiveFloat = 1e-3,
        rate_drops: tuple[ClosedUnitInterval, ...] = (170 / 210, 200 / 210),
        detector: Detector = Detector(),
    ) -> None:
        super().__init__()
        if size[0] % 32 or size[1] % 32:
            raise UserError("--model.size must be in multiples of 32.")
        self.network, self.weights, self.size, self.flip_test = network, weights, size, flip_test
        self.learning_rate, self.rate_drops, self.detector = learning_rate, rate_drops, detector

    def setup(self, stage: str) -> None:
        if stage == "fit":
            if not self.data.inputs.keypoints:
                raise UserError(f"{self.data.annotations} has no keypoints to train on. Name labels that do.")
            self.model = KeypointModel.started(
                self.network, self.weights, self.size, self.flip_test, self.data.inputs
            ).train()

    def training_step(self, batch: TrainingBatch, batch_idx: int) -> Tensor:
        crops = self.model.normalised(batch.images)
        loss = self.model.network.loss(crops, batch.keypoints, batch.keypoint_weights)
        self.log("train/keypoints", loss, prog_bar=True)
        return loss

    def validation_step(self, batch: EvaluationBatch, batch_idx: int) -> dict[str, list[Findings]]:
        return {"": _findings(self.model, batch, self._true_boxes(batch), detected=False)}

    def on_test_start(self) -> None:
        spec = self.model.spec
        self.detect = self.detector.load(self.device)
        self.compared = {"": self.model}
        if self.weights is not None:
            stock = KeypointModel.started(spec.network, self.weights, spec.size, spec.flip_test)
            self.compared["_stock"] = stock.to(self.device)

    def test_step(self, batch: EvaluationBatch, batch_idx: int) -> dict[str, list[Findings]]:
        """Tables 2-5: this model and the one that it started from, each with true and with detected boxes."""
        boxes = {"": self._true_boxes(batch), "_detected": [[*self.detect(image)] for image in batch.images]}
        return {
            name + source: _findings(model, batch, boxes[source], detected=bool(source))
            for name, model in self.compared.items()
            for source in boxes
        }

    def _true_boxes(self, batch: EvaluationBatch) -> list[list[np.ndarray]]:
        return [[person.box for person in self.data.evaluated[i].people if person.posed] for i in batch.ids]

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        optimizer = torch.optim.Adam(
            self.model.parameters(), float(self.learning_rate), fused=can_fuse(self.trainer)
        )
        drops = [round(share * self.trainer.estimated_stepping_batches) for share in self.rate_drops]
        return {
            "optimizer": optimizer,
            "lr_scheduler": {"scheduler": MultiStepLR(optimizer, drops), "interval": "step"},
        }


def _findings(
    model: KeypointModel, batch: EvaluationBatch, boxes: list[list[np.ndarray]], *, detected: bool
) -> list[Findings]:
    return [
        Findings(model.look([image] * len(people), people), detected)
        for image, people in zip(batch.images, boxes, strict=True)
    ]
