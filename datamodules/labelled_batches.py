"""Batches of labelled images, read as they are needed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch.utils.data import Dataset

from datamodules.image_augmentation import ImageAugmentation, Sample
from datamodules.samplers import Draw
from incabin.posture.batches import EvaluationBatch, TrainingBatch
from incabin.posture.labels import LabelledImage
from incabin.posture.skeleton import LOSS_WEIGHTS
from incabin.posture.window import Window


@dataclass(frozen=True)
class TrainingImages(Dataset[TrainingBatch]):
    labels: list[LabelledImage]
    window: Callable[[tuple[int, ...], np.ndarray | None], Window]
    augmentation: ImageAugmentation

    def _sample(self, labels: LabelledImage, rng: np.random.Generator) -> Sample:
        image = labels.read()
        mask = labels.belt_mask(*image.shape[:2])
        belt = np.zeros(image.shape[:2], np.uint8) if mask is None else mask * np.uint8(255)
        box = self.augmentation.box(labels.people[0], rng) if labels.people else None
        whole = Sample(image, belt, labels.keypoints[:, :2], labels.keypoints[:, 2] > 0)
        return self.augmentation(whole, self.window(image.shape, box), rng)

    def __getitem__(self, draw: Draw) -> TrainingBatch:
        rng, labels = np.random.default_rng(draw.seed), [self.labels[index] for index in draw.items]
        samples = [self._sample(each, rng) for each in labels]
        images, belts, keypoints, labelled = (
            torch.from_numpy(np.stack(part)) for part in zip(*samples, strict=True)
        )
        return TrainingBatch(
            images=images,
            belts=belts / 255,
            belt_labelled=torch.tensor([each.belts is not None for each in labels]),
            keypoints=keypoints.float(),
            keypoint_weights=labelled * torch.tensor(LOSS_WEIGHTS).float(),
            occupied=torch.tensor([bool(each.occupied) for each in labels]),
            occupancy_labelled=torch.tensor([each.occupied is not None for each in labels]),
        )


@dataclass(frozen=True)
class EvaluationImages(Dataset[EvaluationBatch]):
    labels: list[LabelledImage]

    def __getitem__(self, part: slice) -> EvaluationBatch:
        return EvaluationBatch([*range(part.start, part.stop)], [each.read() for each in self.labels[part]])
