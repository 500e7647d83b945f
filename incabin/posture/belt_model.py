"""The paper's belt network: a feature pyramid on the whole image, stretched to a square."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import segmentation_models_pytorch as smp
import torch
from torch import Tensor

from incabin.posture.base_model import IMAGENET_MEAN, IMAGENET_STD, Colour, Inputs, PostureModel
from incabin.posture.sighting import Sighting
from incabin.posture.window import Size, Window
from incabin.runtime.fast_path import heavy
from incabin.runtime.weights import timm_options


@dataclass(frozen=True)
class BeltSpec:
    encoder: str
    dropout: float
    size: Size
    inputs: Inputs
    mean: Colour = IMAGENET_MEAN
    std: Colour = IMAGENET_STD

    def window(self, image_size: tuple[int, ...], box: np.ndarray | None = None) -> Window:
        return Window.stretched(image_size, self.size)


class BeltModel(PostureModel):
    task = "belt"
    spec_type = BeltSpec
    spec: BeltSpec
    int8_candidates = "*"

    def __init__(self, spec: BeltSpec, weights: str | None = None) -> None:
        super().__init__(spec)
        self.network = smp.FPN(
            f"tu-{spec.encoder}",
            encoder_weights=None if weights is None else True,
            decoder_merge_policy="cat",
            decoder_dropout=spec.dropout,
            upsampling=1,
            **timm_options(spec.encoder, weights),
        ).to(memory_format=torch.channels_last)

    @heavy
    def forward(self, images: Tensor) -> Tensor:
        """Logits, (image, height / 4, width / 4)."""
        return self.network(self.normalised(images))[:, 0].float()

    @torch.inference_mode()
    def look(self, images: Sequence[np.ndarray]) -> list[Sighting]:
        """The belts in upright RGB images of any size."""
        windows = [self.spec.window(image.shape) for image in images]
        logits = self(self.batch([window.fit(image) for window, image in zip(windows, images, strict=True)]))
        return [
            Sighting.blank(occupied=True, belt=window.restore(belt, image.shape) > 0)
            for window, belt, image in zip(windows, logits.cpu().numpy(), images, strict=True)
        ]
