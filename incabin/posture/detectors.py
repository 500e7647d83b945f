"""Finds the people whom a top-down network is shown. The filters' defaults are the paper's."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.models.detection import FasterRCNN, FasterRCNN_ResNet50_FPN_Weights
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.ops import FrozenBatchNorm2d

from incabin.io.errors import UserError
from incabin.io.files import checksum
from incabin.posture import openmmlab
from incabin.runtime.fast_path import accelerated, heavy
from incabin.runtime.weights import COCO, read_weights

FASTER_RCNN, WHOLE_FRAME = "fasterrcnn_resnet50_fpn", "none"
_COCO_CLASSES, _PERSON = 91, 1

Detect = Callable[[np.ndarray], np.ndarray]
"""From an RGB image to (person, 5): left, top, right, bottom and score."""


@dataclass(frozen=True)
class Detector:
    """Who finds the person for a top-down keypoint network.

    Args:
        network: `fasterrcnn_resnet50_fpn`, an mmdet config, or `none` to take the whole frame as the box.
        weights: `coco`, a file, or null for random weights.
        least_score: Less certain people are ignored,
        least_width_px: and so are narrower ones.
    """

    network: str = FASTER_RCNN
    weights: str | None = COCO
    least_score: float = 0.9
    least_width_px: float = 150

    @property
    def identity(self) -> object:
        files = [
            checksum(Path(name)) for name in (self.network, self.weights) if name and Path(name).is_file()
        ]
        return self, files

    def load(self, device: torch.device) -> Detect:
        """The people that pass the filters, largest first."""
        if self.network == WHOLE_FRAME:
            return lambda image: np.array([[0, 0, image.shape[1], image.shape[0], 1.0]])
        try:
            find = self._faster_rcnn(device) if self.network == FASTER_RCNN else self._mmdet(device)
        except UserError as error:
            raise UserError(f"The person detector cannot be loaded. {error}") from error

        @torch.inference_mode()
        def detect(image: np.ndarray) -> np.ndarray:
            with torch.autocast(device.type, enabled=False):
                boxes = find(image)
            boxes = boxes[
                (boxes[:, 4] >= self.least_score) & (boxes[:, 2] - boxes[:, 0] > self.least_width_px)
            ]
            return boxes[np.argsort(-(boxes[:, 2:4] - boxes[:, :2]).prod(axis=1))]

        return detect

    def _faster_rcnn(self, device: torch.device) -> Detect:
        backbone = resnet_fpn_backbone(backbone_name="resnet50", weights=None)
        network = FasterRCNN(backbone, _COCO_CLASSES, box_score_thresh=self.least_score)
        self._fill(network, FasterRCNN_ResNet50_FPN_Weights.COCO_V1.url)
        for layer in network.modules():
            if isinstance(layer, FrozenBatchNorm2d):
                layer.eps = 0  # As the published weights were trained.
        network.backbone = _Pyramid(network.backbone)
        accelerated(network, device)

        def find(image: np.ndarray) -> np.ndarray:
            (found,) = network([torch.tensor(image, device=device).permute(2, 0, 1) / 255])
            return (
                torch.column_stack([found["boxes"], found["scores"]])[found["labels"] == _PERSON]
                .cpu()
                .numpy()
            )

        return find

    def _mmdet(self, device: torch.device) -> Detect:
        config, address = openmmlab.read_config(self.network)
        if config.get("default_scope") != "mmdet":
            raise UserError(f"{self.network} is not a config of mmdet. Name a detector's.")
        apis, scope = openmmlab.module("mmdet.apis"), openmmlab.module("mmengine").DefaultScope
        with scope.overwrite_default_scope("mmdet"):
            network = apis.init_detector(config, palette="coco", device=str(device))
        self._fill(network, address)

        def find(image: np.ndarray) -> np.ndarray:
            with scope.overwrite_default_scope("mmdet"):
                found = apis.inference_detector(network, image[..., ::-1].copy()).pred_instances
            return torch.column_stack([found.bboxes, found.scores])[found.labels == 0].cpu().numpy()

        return find

    def _fill(self, network: nn.Module, address: str | None) -> None:
        if self.weights is None:
            return
        if (source := address if self.weights == COCO else self.weights) is None:
            raise UserError(f"{self.network} has no published weights. Name a file.")
        try:
            missing = network.load_state_dict(read_weights(source), strict=False).missing_keys
        except RuntimeError as error:
            raise UserError(f"{self.weights} holds tensors of other shapes than {self.network}'s.") from error
        if missing:
            raise UserError(f"{self.weights} holds no weights for {self.network}: it lacks {missing[0]}.")


class _Pyramid(nn.Module):
    """Faster R-CNN's backbone, with its work marked for the fast path."""

    def __init__(self, backbone: nn.Module) -> None:
        super().__init__()
        self.backbone = backbone

    @heavy
    def _levels(self, images: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.backbone(images).values())

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return dict(zip(("0", "1", "2", "3", "pool"), self._levels(images), strict=True))
