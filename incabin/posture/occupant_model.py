"""The `fast` model: one network for the belt, the keypoints, and whether anyone is there."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import Conv2dNormActivation

from incabin.io.errors import UserError
from incabin.posture.base_model import IMAGENET_MEAN, IMAGENET_STD, Colour, Inputs, PostureModel
from incabin.posture.heatmaps import centres, peaks
from incabin.posture.sighting import Sighting
from incabin.posture.skeleton import KEYPOINTS
from incabin.posture.window import Size, Window
from incabin.runtime.fast_path import heavy
from incabin.runtime.weights import timm_options

STRIDE = 4
SIGMA_CELLS = 1.2


@dataclass(frozen=True)
class OccupantSpec:
    encoder: str
    decoder_width: int
    size: Size
    inputs: Inputs
    mean: Colour = IMAGENET_MEAN
    std: Colour = IMAGENET_STD
    keypoint_threshold: float = 0.05

    def window(self, image_size: tuple[int, ...], box: np.ndarray | None = None) -> Window:
        return Window.letterbox(image_size, self.size)


class Outputs(NamedTuple):
    belt: Tensor  # (image, height / 4, width / 4): logits
    heatmaps: Tensor  # (image, keypoint, height / 4, width / 4): each cell's log-probability
    occupied: Tensor  # (image,): logits


class Decoder(nn.Module):
    """From the coarsest features to the finest, each level adds its own to what came before."""

    def __init__(self, channels: list[int], width: int, outputs: int) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(Conv2dNormActivation(count, width, 1) for count in channels)
        self.blend = nn.ModuleList(Conv2dNormActivation(width, width) for _ in channels[1:])
        self.maps = nn.Conv2d(width, outputs, 1)
        self.occupied = nn.Linear(channels[-1], 1)

    def forward(self, features: list[Tensor]) -> tuple[Tensor, Tensor]:
        *finer, merged = (lateral(level) for lateral, level in zip(self.lateral, features, strict=True))
        for level, blend in zip(reversed(finer), self.blend, strict=True):
            merged = blend(level + F.interpolate(merged, scale_factor=2, mode="bilinear"))
        return self.maps(merged), self.occupied(features[-1].mean(dim=(2, 3)))[:, 0]


class OccupantModel(PostureModel):
    task = "occupant"
    spec_type = OccupantSpec
    spec: OccupantSpec
    int8_candidates = "decoder.*"

    def __init__(self, spec: OccupantSpec, weights: str | None = None) -> None:
        super().__init__(spec)
        options = timm_options(spec.encoder, weights)
        self.encoder = timm.create_model(
            spec.encoder,
            pretrained=weights is not None,
            features_only=True,
            out_indices=(-4, -3, -2, -1),
            **options,
        )
        levels = self.encoder.feature_info
        if levels.reduction() != [STRIDE, 8, 16, 32]:  # type: ignore[operator, union-attr]
            raise UserError(
                f"{spec.encoder} lacks features at strides 4 to 32. Name another --model.encoder."
            )
        self.decoder = Decoder(levels.channels(), spec.decoder_width, 1 + len(KEYPOINTS))  # type: ignore[operator, union-attr]
        self.to(memory_format=torch.channels_last)

    @heavy
    def _logits(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return self.decoder(self.encoder(self.normalised(images)))

    def forward(self, images: Tensor) -> Outputs:
        maps, occupied = self._logits(images)
        belt, heatmaps = maps.float().contiguous().split([1, len(KEYPOINTS)], dim=1)
        return Outputs(
            belt[:, 0], heatmaps.flatten(2).log_softmax(dim=-1).view_as(heatmaps), occupied.float()
        )

    def keypoints(self, log_heatmaps: Tensor) -> tuple[Tensor, Tensor]:
        """Pixels of the input, and scores: 1 for a heatmap as sharp as its target, NaN if not taught."""
        cells, log_peaks = peaks(log_heatmaps)
        scores = (log_peaks.exp() * 2 * math.pi * SIGMA_CELLS**2).clamp(max=1)
        known = scores.new_tensor(np.where(self.spec.inputs.known, 1, math.nan))
        return (centres(log_heatmaps.exp(), cells, SIGMA_CELLS) + 0.5) * STRIDE - 0.5, scores * known

    @torch.inference_mode()
    def look(self, images: Sequence[np.ndarray]) -> list[Sighting]:
        """What upright RGB images of any size show."""
        spec, windows = self.spec, [self.spec.window(image.shape) for image in images]
        outputs = self(self.batch([window.fit(image) for window, image in zip(windows, images, strict=True)]))
        pixels, scores, belts = (
            each.cpu().numpy() for each in (*self.keypoints(outputs.heatmaps), outputs.belt)
        )
        sightings = []
        for i, (window, image) in enumerate(zip(windows, images, strict=True)):
            sighting = Sighting.of_scores(
                window.to_image(pixels[i]), scores[i], spec.keypoint_threshold, image.shape
            )
            enough = spec.inputs.make_a_person(sighting.found)
            occupied = bool(enough and (outputs.occupied[i] > 0 or not spec.inputs.empty_seats))
            belt = window.restore(belts[i], image.shape) > 0 if spec.inputs.belt else None
            sightings.append(sighting._replace(occupied=occupied, belt=belt))
        return sightings
