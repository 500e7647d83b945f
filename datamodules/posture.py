"""Images with COCO labels, for training and evaluating a posture model."""

import logging
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from jsonargparse.typing import NonNegativeInt, OpenUnitInterval, PositiveInt
from torch.utils.data import DataLoader

from datamodules.loading import BatchDataModule
from datamodules.occupant_batches import ImageAugmentation, OccupantImages
from incabin.io.errors import UserError, some
from incabin.io.files import fingerprint
from incabin.io.parallel import parallel_map
from incabin.io.provenance import is_synthetic
from incabin.posture.annotations import LabelledImage, read_annotations
from incabin.posture.letterbox import input_size
from incabin.posture.network import Inputs
from incabin.posture.skeleton import KEYPOINTS, MIRRORED
from incabin.posture.splits import hold_out
from incabin.posture.study import Study

log = logging.getLogger(__name__)


class PostureData(BatchDataModule):
    """Upright images with COCO labels of the occupant's keypoints, the belt, or both.

    Args:
        annotations: The training labels. Image paths are relative to this file.
        test_annotations: The labels for `test`, and the images for `predict`.
        study: Says who is in each recording, so that validation holds out whole people.
        validation_share: The share of the people to hold out; with fewer than three, of the images.
        input_pixels: The network's input has about this many, in the proportions of the images.
        batch_size: Images a step, over all processes together.
        least_epoch_images: An epoch is one pass over the images, or this many if that is more.
        workers: Loading processes. By default, what suits the device.
    """

    inputs: Inputs

    def __init__(
        self,
        annotations: Path | None = None,
        test_annotations: Path | None = None,
        study: Path | None = None,
        validation_share: OpenUnitInterval = 0.2,
        input_pixels: PositiveInt = 448 * 256,
        augmentation: ImageAugmentation = ImageAugmentation(),
        batch_size: PositiveInt = 8,
        least_epoch_images: NonNegativeInt = 0,
        workers: NonNegativeInt | None = None,
    ) -> None:
        super().__init__(batch_size, workers)
        self.annotations, self.test_annotations, self.study = annotations, test_annotations, study
        self.validation_share, self.input_pixels = validation_share, input_pixels
        self.augmentation, self.least_epoch_images = augmentation, least_epoch_images
        self.synthetic = annotations is not None and is_synthetic(annotations)

    def setup(self, stage: str) -> None:
        if stage in ("fit", "validate"):
            training, evaluated = self._training_and_validation()
        elif self.test_annotations is None:
            raise UserError(
                f"{stage} needs images that the model was not trained on. Pass --data.test_annotations JSON."
            )
        else:
            evaluated = read_annotations(self.test_annotations)
            self.synthetic = is_synthetic(self.test_annotations)
            if stage == "test":
                self._warn_of_training_images(evaluated)
        if stage == "fit":
            self.inputs = self._describe(training)
            self.training = OccupantImages(training, self.inputs.size, self.augmentation)
        else:
            self.inputs = self.model.spec.inputs
            self.synthetic |= self.inputs.synthetic
        self.evaluation = OccupantImages(evaluated, self.inputs.size)

    def _training_and_validation(self) -> tuple[list[LabelledImage], list[LabelledImage]]:
        if self.annotations is None:
            raise UserError("No training labels are named. Pass --data.annotations JSON.")
        images = read_annotations(self.annotations)
        if self.test_annotations is not None:
            tested = {image.path.resolve() for image in read_annotations(self.test_annotations)}
            images = [image for image in images if image.path.resolve() not in tested]
        if len(images) < 2:
            raise UserError(
                f"{self.annotations} has {len(images)} images that are not test images. "
                "Label at least two, one to train on and one to validate."
            )
        return hold_out(images, self.validation_share, Study(self.study) if self.study else None)

    def _warn_of_training_images(self, tested: list[LabelledImage]) -> None:
        trained = set(self.model.spec.inputs.training_images)
        if known := [image.path.name for image in tested if _image_key(image) in trained]:
            log.warning(
                "The model was trained on the test images %s. The scores will flatter it.", some(known)
            )

    def _describe(self, training: list[LabelledImage]) -> Inputs:
        labelled = np.any([image.keypoints[:, 2] > 0 for image in training], axis=0)
        if self.augmentation.flip:
            labelled |= labelled[MIRRORED]
        sizes = [image.size or image.read().shape[:2] for image in training]
        return Inputs(
            size=input_size(tuple(np.median(sizes, axis=0)), self.input_pixels),
            keypoints=tuple(name for name, known in zip(KEYPOINTS, labelled, strict=True) if known),
            belt=any(image.belts for image in training),
            empty_seats=any(image.occupied is False for image in training),
            synthetic=self.synthetic,
            training_images=tuple(parallel_map(_image_key, training, "Checking images")),
        )

    def train_dataloader(self) -> DataLoader[Any]:
        count = len(self.training.labels)
        return self.training_loader(
            self.training, np.zeros(count, int), np.ones(1), max(count, self.least_epoch_images)
        )

    def val_dataloader(self) -> DataLoader[Any]:
        return self.evaluation_loader(self.evaluation, len(self.evaluation.labels))

    test_dataloader = predict_dataloader = val_dataloader


def _image_key(image: LabelledImage) -> str:
    """By content, so that it holds wherever the image is copied to."""
    return fingerprint(zlib.crc32(image.read().data), image.size)
