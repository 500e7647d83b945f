"""Images with COCO labels, for training and evaluating a posture model."""

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from jsonargparse.typing import NonNegativeInt, OpenUnitInterval, PositiveInt
from torch.utils.data import DataLoader

from datamodules.image_augmentation import ImageAugmentation
from datamodules.labelled_batches import EvaluationImages, TrainingImages
from datamodules.loading import BatchDataModule
from incabin.io.errors import UserError, some
from incabin.io.files import checksum, fingerprint
from incabin.io.parallel import parallel_map
from incabin.io.provenance import is_synthetic
from incabin.posture.annotations import checksum_of_labels, read_annotations
from incabin.posture.base_model import Inputs
from incabin.posture.keypoint_model import KeypointModel
from incabin.posture.labels import LabelledImage
from incabin.posture.rgbd_folder import depth_beside
from incabin.posture.skeleton import KEYPOINTS, MIRRORED
from incabin.posture.splits import TEST, hold_out, moment_of, split_of
from incabin.posture.study import Study

log = logging.getLogger(__name__)


class PostureData(BatchDataModule):
    """Upright images with COCO labels of the occupant's keypoints, the belt, or both.

    Args:
        annotations: The labels: a JSON file, or a folder of them. Image paths are relative to the file.
        test_annotations: For `test` and `predict`. By default, the test frames that `select` chose.
        study: Says who is in each recording, so that validation holds out whole people.
        validation_share: The share of the people to hold out; with only one, of the images.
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
        augmentation: ImageAugmentation = ImageAugmentation(),
        batch_size: PositiveInt = 8,
        least_epoch_images: NonNegativeInt = 0,
        workers: NonNegativeInt | None = None,
    ) -> None:
        super().__init__(batch_size, workers)
        self.annotations, self.test_annotations = annotations, test_annotations
        self.study = Study(study) if study else None
        self.validation_share, self.augmentation = validation_share, augmentation
        self.least_epoch_images = least_epoch_images
        self.synthetic = annotations is not None and is_synthetic(annotations)

    def stamp(self) -> str:
        return fingerprint(
            [checksum_of_labels(path) for path in (self.annotations, self.test_annotations) if path]
        )

    def setup(self, stage: str) -> None:
        if stage in ("fit", "validate"):
            self.training, self.evaluated = self._training_and_validation()
        else:
            self.evaluated = self._test_images(stage)
        self.inputs = self._describe(self.training) if stage == "fit" else self.model.spec.inputs
        self.synthetic = self.inputs.synthetic or is_synthetic(self.evaluated[0].path)
        if stage == "fit":
            self.labels_fingerprint = self.stamp()
        elif stage != "predict":
            self._require_common_labels()
        if stage == "test":
            trained = set(self.inputs.training_images)
            if known := [image.path.name for image in self.evaluated if checksum(image.path) in trained]:
                log.warning(
                    "The model was trained on the test images %s. The scores will flatter it.", some(known)
                )

    def _require_common_labels(self) -> None:
        labelled = np.array(KEYPOINTS)[_labelled_keypoints(self.evaluated)].tolist()
        labelled += ["the belt"] * any(image.belts is not None for image in self.evaluated)
        known = [*self.inputs.keypoints, *["the belt"] * self.inputs.belt]
        if not set(labelled) & set(known):
            raise UserError(
                f"{self.test_annotations or self.annotations} labels {some(labelled)}, and the model finds "
                f"{some(known)}. Name labels of those."
            )

    def _test_images(self, stage: str) -> list[LabelledImage]:
        if self.test_annotations is not None:
            return read_annotations(self.test_annotations)
        labelled = read_annotations(self.annotations) if self.annotations else []
        if images := [image for image in labelled if split_of(image) == TEST]:
            return images
        raise UserError(
            f"{stage} needs images that the model was not trained on. Pass --data.test_annotations JSON."
        )

    def _training_and_validation(self) -> tuple[list[LabelledImage], list[LabelledImage]]:
        if self.annotations is None:
            raise UserError("No training labels are named. Pass --data.annotations JSON.")
        tested = read_annotations(self.test_annotations) if self.test_annotations else []
        paths, moments = {image.path.resolve() for image in tested}, {*map(moment_of, tested)}
        labelled = read_annotations(self.annotations)
        if named := [image.path.name for image in labelled if split_of(image) == TEST]:
            log.info("Kept for testing, by their names: %s.", some(named, most=3))
        images = [
            image
            for image in labelled
            if image.path.resolve() not in paths and split_of(image) != TEST
            # A selected frame is a copy, so its path does not tell.
            if not (split_of(image) and moment_of(image) in moments)
        ]
        if len(images) < 2:
            raise UserError(
                f"{self.annotations} has {len(images)} images that are not test images. "
                "Label at least two, one to train on and one to validate."
            )
        return hold_out(images, self.validation_share, self.study)

    def _describe(self, training: list[LabelledImage]) -> Inputs:
        labelled = _labelled_keypoints(training)
        if self.augmentation.flip:
            labelled |= labelled[MIRRORED]
        sizes = parallel_map(_checked_size, training, "Checking images")
        parallel_map(partial(_checked_size, with_depth=True), self.evaluated, "Checking images")
        height, width = np.median(sizes, axis=0).astype(int).tolist()
        return Inputs(
            image_size=(height, width),
            keypoints=tuple(name for name, known in zip(KEYPOINTS, labelled, strict=True) if known),
            belt=any(image.belts for image in training),
            empty_seats=any(image.occupied is False for image in training),
            synthetic=self.synthetic or is_synthetic(training[0].path),
            training_images=tuple(checksum(image.path) for image in training),
        )

    def train_dataloader(self) -> DataLoader[Any]:
        labels = self.training
        if isinstance(self.model, KeypointModel):
            labels = [
                replace(image, people=(person,))
                for image in labels
                for person in image.people
                if person.posed
            ]
        return self.training_loader(
            TrainingImages(labels, self.model.spec.window, self.augmentation),
            np.zeros(len(labels), int),
            np.ones(1),
            max(len(labels), self.least_epoch_images),
        )

    def val_dataloader(self) -> DataLoader[Any]:
        return self.evaluation_loader(EvaluationImages(self.evaluated), len(self.evaluated))

    test_dataloader = predict_dataloader = val_dataloader


def _checked_size(image: LabelledImage, *, with_depth: bool = False) -> tuple[int, int]:
    """Reading it all now names what is damaged before any training is spent."""
    height, width = image.read().shape[:2]
    image.belt_mask(height, width)
    if with_depth:
        depth_beside(image.path)
    return height, width


def _labelled_keypoints(images: list[LabelledImage]) -> np.ndarray:
    flags = [person.keypoints[:, 2] for image in images for person in image.people]
    return np.count_nonzero(np.reshape(flags, (-1, len(KEYPOINTS))), axis=0) > 0
