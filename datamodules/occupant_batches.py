"""Batches of labelled images, letterboxed once and augmented for training."""

from dataclasses import dataclass
from typing import NamedTuple

import albumentations as A
import cv2
import numpy as np
import torch
from torch.utils.data import Dataset

from datamodules.samplers import Draw
from incabin.io.parallel import parallel_map
from incabin.posture.annotations import LabelledImage
from incabin.posture.batches import OccupantBatch
from incabin.posture.letterbox import Letterbox
from incabin.posture.skeleton import MIRRORED


@dataclass(frozen=True)
class ImageAugmentation:
    """How training images are varied.

    Args:
        flip: Train on mirror images too, with left and right swapped, so that the model knows both seats.
        rotation_deg: The largest rotation.
        zoom: The largest relative change of size.
        shift: The largest shift, as a share of the image's side.
        light: The largest change of brightness and of contrast.
        recolour: The chance of other hues, or of none.
    """

    flip: bool = True
    rotation_deg: float = 12
    zoom: float = 0.15
    shift: float = 0.08
    light: float = 0.2
    recolour: float = 0.5

    def build(self) -> A.Compose:
        return A.Compose(
            [
                A.Affine(
                    scale=(1 - self.zoom, 1 + self.zoom),
                    keep_ratio=True,
                    translate_percent=(-self.shift, self.shift),
                    rotate=(-self.rotation_deg, self.rotation_deg),
                    mask_interpolation=cv2.INTER_LINEAR,
                    p=0.8,
                ),
                A.RandomGamma((70, 140), p=0.5),
                A.RandomBrightnessContrast(self.light, self.light, brightness_by_max=False, p=0.7),
                A.OneOf([A.ChannelShuffle(), A.HueSaturationValue(40, 30, 0), A.ToGray()], p=self.recolour),
            ],
            keypoint_params=A.KeypointParams("xy", remove_invisible=False),
        )


class _Sample(NamedTuple):
    image: np.ndarray
    belt: np.ndarray
    keypoints: np.ndarray
    labelled: np.ndarray


class OccupantImages(Dataset[OccupantBatch]):
    def __init__(
        self,
        labels: list[LabelledImage],
        size: tuple[int, int],
        augmentation: ImageAugmentation | None = None,
    ) -> None:
        self.labels, self.size = labels, size
        self.flip = augmentation is not None and augmentation.flip
        self.transform = augmentation and augmentation.build()
        self.boxes, self.samples = zip(*parallel_map(self._load, labels, "Reading images"), strict=True)

    def _load(self, labels: LabelledImage) -> tuple[Letterbox, _Sample]:
        image = labels.read()
        box, mask = Letterbox(image.shape[:2], self.size), labels.belt_mask(*image.shape[:2])
        # Resized as grey levels, the mask keeps its edge to a fraction of a pixel.
        belt = np.zeros(self.size, np.uint8) if mask is None else box.fit(mask * np.uint8(255))
        return box, _Sample(
            box.fit(image), belt, box.to_input(labels.keypoints[:, :2]), labels.keypoints[:, 2] > 0
        )

    def __getitem__(self, request: Draw | slice) -> OccupantBatch:
        ids = request.items if isinstance(request, Draw) else np.arange(request.start, request.stop)
        samples = [self.samples[index] for index in ids]
        if isinstance(request, Draw) and self.transform:
            rng = np.random.default_rng(request.seed)
            self.transform.set_random_seed(request.seed)
            samples = [
                _transformed(_mirrored(each) if self.flip and rng.random() < 0.5 else each, self.transform)
                for each in samples
            ]
        images, belts, keypoints, labelled = (
            torch.from_numpy(np.stack(part)) for part in zip(*samples, strict=True)
        )
        labels = [self.labels[index] for index in ids]
        return OccupantBatch(
            ids=torch.from_numpy(ids),
            images=images,
            belts=belts / 255,
            belt_labelled=torch.tensor([each.belts is not None for each in labels]),
            keypoints=keypoints.float(),
            keypoint_labelled=labelled,
            occupied=torch.tensor([bool(each.occupied) for each in labels]),
            occupancy_labelled=torch.tensor([each.occupied is not None for each in labels]),
        )


def _mirrored(sample: _Sample) -> _Sample:
    keypoints = sample.keypoints[MIRRORED] * [-1, 1] + [sample.image.shape[1] - 1, 0]
    return _Sample(cv2.flip(sample.image, 1), cv2.flip(sample.belt, 1), keypoints, sample.labelled[MIRRORED])


def _transformed(sample: _Sample, transform: A.Compose) -> _Sample:
    result = transform(image=sample.image, mask=sample.belt, keypoints=sample.keypoints)
    return _Sample(result["image"], result["mask"], np.asarray(result["keypoints"]), sample.labelled)
