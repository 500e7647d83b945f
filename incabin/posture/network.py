"""The `fast` model: one network for the belt, the keypoints, and whether anyone is there."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import segmentation_models_pytorch as smp
import torch
import torch.nn.functional as F
from torch import Tensor

from incabin.posture.heatmaps import peaks
from incabin.posture.letterbox import Letterbox
from incabin.posture.sighting import Sighting
from incabin.posture.skeleton import KEYPOINTS
from incabin.runtime.saved_model import SavedModel
from incabin.runtime.weights import timm_options

STRIDE = 4
SIGMA_CELLS = 1.5


@dataclass(frozen=True)
class Inputs:
    """What the training data decides. The model reports only what its labels taught it."""

    size: tuple[int, int]
    keypoints: tuple[str, ...]
    belt: bool
    empty_seats: bool
    synthetic: bool
    training_images: tuple[str, ...]
    """Checksums, by which a test knows them."""


@dataclass(frozen=True)
class OccupantSpec:
    encoder: str
    decoder_width: int
    inputs: Inputs
    mean: tuple[float, float, float] = (123.675, 116.28, 103.53)
    std: tuple[float, float, float] = (58.395, 57.12, 57.375)
    keypoint_threshold: float = 0.1
    least_keypoints: int = 2
    """With fewer found than this, nobody is there."""


class Outputs(NamedTuple):
    belt: Tensor  # (image, height, width): logits
    heatmaps: Tensor  # (image, keypoint, height / 4, width / 4): each cell's log-probability
    occupied: Tensor  # (image,): logits


class OccupantModel(SavedModel):
    task = "posture"
    spec_type = OccupantSpec
    spec: OccupantSpec
    mean: Tensor
    std: Tensor

    def __init__(self, spec: OccupantSpec, weights: str | None = None) -> None:
        super().__init__()
        self.spec = spec
        self.network = smp.FPN(
            f"tu-{spec.encoder}",
            encoder_weights=None if weights is None else True,
            decoder_pyramid_channels=spec.decoder_width,
            decoder_segmentation_channels=spec.decoder_width,
            decoder_dropout=0,
            classes=1 + len(KEYPOINTS),
            upsampling=1,
            aux_params={"classes": 1, "dropout": 0},
            **timm_options(spec.encoder, weights),
        ).to(memory_format=torch.channels_last)
        for name, values in (("mean", spec.mean), ("std", spec.std)):
            self.register_buffer(name, torch.tensor(values), persistent=False)

    def forward(self, images: Tensor) -> Outputs:
        """From letterboxed 8-bit RGB, (image, height, width, 3)."""
        maps, occupied = self.network(((images - self.mean) / self.std).permute(0, 3, 1, 2))
        belt, heatmaps = maps.float().contiguous().split([1, len(KEYPOINTS)], dim=1)
        return Outputs(
            F.interpolate(belt, scale_factor=STRIDE, mode="bilinear")[:, 0],
            heatmaps.flatten(2).log_softmax(dim=-1).view_as(heatmaps),
            occupied[:, 0].float(),
        )

    @torch.inference_mode()
    def look(self, images: Sequence[np.ndarray]) -> list[Sighting]:
        """What upright RGB images of any size show."""
        boxes = [Letterbox(image.shape[:2], self.spec.inputs.size) for image in images]
        batch = torch.from_numpy(np.stack([box.fit(image) for box, image in zip(boxes, images, strict=True)]))
        return self.decode(self(batch.to(self.mean.device)), boxes)

    def decode(self, outputs: Outputs, boxes: Sequence[Letterbox]) -> list[Sighting]:
        inputs = self.spec.inputs
        cells, log_peaks = peaks(outputs.heatmaps)
        # A heatmap as sharp as its training target scores 1.
        all_scores = (log_peaks.exp() * 2 * math.pi * SIGMA_CELLS**2).clamp(max=1).cpu().numpy()
        all_scores[:, ~np.isin(KEYPOINTS, inputs.keypoints)] = np.nan
        all_pixels = ((cells + 0.5) * STRIDE - 0.5).cpu().numpy()
        sightings = []
        for box, pixels, scores, belt, occupied in zip(
            boxes, all_pixels, all_scores, outputs.belt.cpu().numpy(), outputs.occupied.tolist(), strict=True
        ):
            pixels = box.to_image(pixels)
            found = (scores >= self.spec.keypoint_threshold) & (pixels < box.image_size[::-1]).all(axis=1)
            enough = found.sum() >= min(self.spec.least_keypoints, len(inputs.keypoints))
            mask = box.restore(belt) > 0 if inputs.belt else None
            present = bool(enough and (occupied > 0 or not inputs.empty_seats))
            sightings.append(Sighting(present, pixels, scores, found, np.zeros_like(found), mask))
        return sightings
