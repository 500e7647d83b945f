"""What the three posture networks share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from incabin.posture.skeleton import KEYPOINTS
from incabin.posture.window import Size
from incabin.runtime.saved_model import SavedModel

Colour = tuple[float, float, float]
IMAGENET_MEAN: Colour = (123.675, 116.28, 103.53)
IMAGENET_STD: Colour = (58.395, 57.12, 57.375)
LEAST_KEYPOINTS = 2


@dataclass(frozen=True)
class Inputs:
    """What the training data decides. A model reports only what its labels taught it."""

    image_size: Size
    keypoints: tuple[str, ...]
    belt: bool
    empty_seats: bool
    synthetic: bool
    training_images: tuple[str, ...]
    """Checksums, by which a test knows them."""

    @property
    def known(self) -> np.ndarray:
        return np.isin(KEYPOINTS, self.keypoints)

    def make_a_person(self, found: np.ndarray) -> bool:
        return bool(found.sum() >= min(LEAST_KEYPOINTS, len(self.keypoints)))


class PostureModel(SavedModel):
    """Its spec has `inputs`, a `window` onto each image, and the `mean` and `std` that normalise that."""

    mean: Tensor
    std: Tensor

    def __init__(self, spec: Any) -> None:
        super().__init__()
        self.spec = spec
        for name, values in (("mean", spec.mean), ("std", spec.std)):
            self.register_buffer(name, torch.tensor(values), persistent=False)

    def normalised(self, images: Tensor) -> Tensor:
        """8-bit RGB, (image, height, width, 3) → (image, 3, height, width)"""
        return ((images - self.mean) / self.std).permute(0, 3, 1, 2)

    def batch(self, crops: list[np.ndarray]) -> Tensor:
        return torch.from_numpy(np.stack(crops)).to(self.mean.device)
