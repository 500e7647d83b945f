"""Clips from any number of sources, for training and evaluating an activity model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from jsonargparse.typing import NonNegativeInt, OpenUnitInterval, PositiveFloat, PositiveInt
from torch.utils.data import DataLoader

from datamodules.clip_augmentation import ClipAugmentation
from datamodules.clip_batches import EvaluationClips, TrainingClips
from datamodules.frozen_features import FeatureStore
from datamodules.loading import BatchDataModule
from incabin.activity import splits
from incabin.activity.batches import Clips, TrainingBatch
from incabin.activity.clips import ClipReader
from incabin.activity.corpus import Corpus
from incabin.activity.event_scores import LabelledDrives
from incabin.activity.frame_store import StoredRecording
from incabin.activity.pace import require_whole_steps, warn_if_unlike_training
from incabin.activity.protocols import Continuous, Truth, published
from incabin.activity.spec import DISTRACTED, ClipShape, Inputs
from incabin.activity.splits import Split
from incabin.io.errors import UserError, some
from incabin.io.files import fingerprint
from incabin.io.names import canonical

DAD_FRAME_RATE = 45


class ActivityData(BatchDataModule):
    """Recordings laid out as `<subject>/<recording>/<source>/img_N.png`. The defaults are the paper's.

    Args:
        root: DAD as downloaded, or a folder with `train/` and `test/`.
        labels: A CSV of intervals. By default, `labels.csv` or `LABEL.csv` in the root.
        sources: The sources to use. By default, all.
        normal_class: The activity that is not a distraction.
        binary: Train two classes, normal and distracted, instead of one for each activity.
        frame_rate: Frames a second in the image folders. By default 45 in training, and after it the model's.
        validation_subjects: The drivers held out of training. By default, `validation_share` of them.
        validation_share: The share of the training drivers to hold out.
        size: The height and width that frames are resized to.
        frame_step: Keep one frame in this many.
        frames: The frames in a clip.
        stride: The spacing of a clip's frames, in kept frames.
        batch_size: Clips a step for each of the model's members, over all processes together.
        normal_share: The share of normal driving in a batch. The other classes share the rest equally.
            With null, its share of the data, but from 0.15 to 0.5.
        least_epoch_clips: An epoch is one pass over the distractions, or this many clips if that is more.
        decide_every: In testing, frames between two decisions.
        validate_every: In validation, frames between two decisions.
        feature_draws: With frozen backbones, store this many augmentations of each window as features.
            With null, every step runs the backbones on new ones.
        store: Where resized frames are kept.
        workers: Loading processes. By default, what suits the device.
    """

    inputs: Inputs

    def __init__(
        self,
        root: Path | None = None,
        labels: Path | None = None,
        sources: list[str] | None = None,
        normal_class: str = "normal_driving",
        binary: bool = False,
        frame_rate: PositiveFloat | None = None,
        validation_subjects: list[str] | None = None,
        validation_share: OpenUnitInterval = 0.15,
        size: tuple[PositiveInt, PositiveInt] = (112, 112),
        frame_step: PositiveInt = 2,
        frames: PositiveInt = 8,
        stride: PositiveInt = 4,
        augmentation: ClipAugmentation = ClipAugmentation(),
        batch_size: PositiveInt = 32,
        normal_share: OpenUnitInterval | None = 0.5,
        least_epoch_clips: NonNegativeInt = 0,
        decide_every: PositiveInt = 8,
        validate_every: PositiveInt = 64,
        feature_draws: PositiveInt | None = None,
        store: Path = Path("runs/frame-store"),
        workers: NonNegativeInt | None = None,
    ) -> None:
        super().__init__(batch_size, workers)
        if root is None:
            raise UserError("No data is named. Pass --data.root DIR.")
        if feature_draws == 1 or batch_size == 1:
            raise UserError(
                "Contrastive training needs --data.batch_size and --data.feature_draws of 2 or more."
            )
        self.corpus = Corpus(root, labels, store, frame_rate)
        self.normal_class, self.binary = canonical(normal_class), binary
        self.source_names = sources
        self.validation_subjects, self.validation_share = validation_subjects, validation_share
        self.clip = ClipShape(*size, frames, stride, frame_step)
        self.augmentation, self.feature_draws = augmentation, feature_draws
        self.normal_share, self.least_epoch_clips = normal_share, least_epoch_clips
        self.decide_every, self.validate_every = decide_every, validate_every
        self.synthetic = self.corpus.synthetic

    @property
    def step_size(self) -> int:
        frozen = self.model.encoder.backbones.frozen
        return self.batch_size * (1 if frozen else self.model.spec.architecture.members)

    @property
    def affordable_members(self) -> int:
        """So many can share two epochs, and each still get a clip for every labelled frame."""
        rows = self.training.row_activities(list(self.inputs.activities))
        return max(1, 2 * self.least_epoch_clips // sum(int((each >= 0).sum()) for each in rows))

    def stamp(self) -> str:
        return self.corpus.stamp()

    def setup(self, stage: str) -> None:
        if stage == "fit":
            self.read_training_data()
            self._evaluate_on(self.validation, self.validate_every)
            return
        self.inputs = self.model.spec.inputs
        self.synthetic |= self.inputs.synthetic
        if stage == "validate":
            self._evaluate_on(self.corpus.validation_drivers(self.inputs), self.validate_every)
        elif stage == "test":
            drivers = self.corpus.test_drivers(self.inputs)
            self._evaluate_on(drivers, self.decide_every)
            table, self.truths["published"] = published(drivers, self.inputs.clip)
            self.evaluations["published"] = EvaluationClips(self.evaluations["continuous"].reader, table)
        else:
            self._follow(
                self.corpus.stored(["test"], self.inputs.sources, self.inputs.clip), self.decide_every
            )

    def read_training_data(self) -> None:
        """Store the training tree, hold out the validation drivers, and describe the inputs from the rest."""
        sources = self.corpus.sources(self.source_names)
        everyone = self.corpus.labelled(
            self.corpus.stored(["train"], sources, self.clip), [self.normal_class]
        )
        if self.normal_class not in everyone.activities or len(everyone.activities) < 2:
            raise UserError(
                f"Training needs {self.normal_class} and another activity, and {self.corpus.tree.root} has "
                f"{some(everyone.activities)}. "
                "If normal driving has another name, give it with --data.normal_class."
            )
        held_out = self.validation_subjects or splits.validation_subjects(everyone, self.validation_share)
        self.training, self.validation = everyone.without(held_out), everyone.of(held_out)
        if set(held_out) - set(everyone.subjects) or self.training.activities != everyone.activities:
            raise UserError(
                f"--data.validation_subjects must be some of {some(everyone.subjects, most=30)}, "
                "and leave every activity in training."
            )
        self.labels_fingerprint = fingerprint(everyone.intervals)
        activities = (self.normal_class, *(name for name in everyone.activities if name != self.normal_class))
        self.inputs = Inputs(
            sources=tuple(self.training.with_statistics(source) for source in sources),
            clip=self.clip,
            classes=(self.normal_class, DISTRACTED) if self.binary else activities,
            activities=activities,
            frame_rate=self.corpus.frame_rate(self.training.recordings, DAD_FRAME_RATE),
            training_subjects=tuple(self.training.subjects),
            synthetic=self.synthetic,
        )

    def _follow(self, recordings: list[StoredRecording], every: int) -> None:
        require_whole_steps(every, self.inputs.clip, "Each of --data.decide_every and --data.validate_every")
        self.frame_rate = self.corpus.frame_rate(recordings, self.inputs.frame_rate)
        warn_if_unlike_training(self.frame_rate, self.inputs, self.corpus.tree.root)
        self.continuous = Continuous(recordings, self.inputs.clip, every)
        reader = ClipReader(recordings, self.inputs.sources, self.inputs.clip)
        self.evaluations = {"continuous": EvaluationClips(reader, self.continuous.clips())}

    def _evaluate_on(self, split: Split, every: int) -> None:
        self._follow(split.recordings, every)
        self.truths: dict[str, Truth] = {"continuous": self.continuous.truth(split)}
        self.drives = LabelledDrives.of(self.continuous, split, self.inputs.classes[0], self.frame_rate)

    def train_dataloader(self) -> DataLoader[Any]:
        module: Any = self.trainer.lightning_module
        if module.architecture.is_3d or self.augmentation.frames is None:
            self.augmentation = replace(self.augmentation, frames=None)
        clips = TrainingClips.of(self.training, self.inputs, self.augmentation)
        clips = replace(clips, with_keys=module.momentum != 0)
        distractions = np.bincount(clips.labels, minlength=len(self.inputs.classes))[1:]
        normal_share = self.normal_share or float(np.clip(np.mean(clips.labels == 0), 0.15, 0.5))
        others = (1 - normal_share) * (distractions > 0) / np.count_nonzero(distractions)
        epoch_clips = max(self.least_epoch_clips, distractions.sum() / (1 - normal_share))
        features = self._feature_store()
        batches = features.training(clips, self.feature_draws) if features and self.feature_draws else clips
        return self.training_loader(batches, clips.labels, np.array([normal_share, *others]), epoch_clips)

    def val_dataloader(self) -> list[DataLoader[Any]]:
        features = self._feature_store()
        return [
            self.evaluation_loader(features.evaluation(clips) if features else clips, len(clips.table.rows))
            for clips in self.evaluations.values()
        ]

    test_dataloader = predict_dataloader = val_dataloader

    def on_after_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        if not (isinstance(batch, TrainingBatch) and isinstance(batch.queries, Clips)):
            return batch
        _, keys, labels, mirrored, seed = batch
        if isinstance(keys, Clips):
            keys = self.augmentation(keys, mirrored, seed + 1, labels)
        return batch._replace(queries=self.augmentation(batch.queries, mirrored, seed, labels), keys=keys)

    def _feature_store(self) -> FeatureStore | None:
        backbones = self.model.encoder.backbones
        if not (backbones.frozen and self.feature_draws):
            return None
        return FeatureStore(self.corpus.store / "features", backbones, self.trainer.strategy.root_device)
