"""Who says what a frame shows: trained models, or a file of labels."""

import logging
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Self

import numpy as np

from incabin.io.errors import UserError, some
from incabin.io.files import checksum, fingerprint
from incabin.io.provenance import is_synthetic
from incabin.posture.annotations import checksum_of_labels, read_annotations
from incabin.posture.base_model import PostureModel
from incabin.posture.belt_model import BeltModel
from incabin.posture.detectors import Detector
from incabin.posture.frames import Frame
from incabin.posture.keypoint_model import KeypointModel
from incabin.posture.label_matching import labels_by_frame
from incabin.posture.occupant_model import OccupantModel
from incabin.posture.sighting import Sighting
from incabin.posture.skeleton import CHEST, KEYPOINTS
from incabin.posture.tracking import Track, untracked
from incabin.runtime.fast_path import accelerated
from incabin.runtime.machine import best_device, fast_precision
from incabin.runtime.saved_model import SPEC_FILE, WEIGHTS_FILE, load_model

log = logging.getLogger(__name__)

Look = Callable[[Sequence[Frame]], Sequence[Sighting | None]]
"""For frames that have colour, in their order. None is for a frame of which nothing is known."""

_SPECIALISTS_FIRST = (KeypointModel, BeltModel, OccupantModel)


class ModelObserver:
    """The `fast` model, or the paper's belt and keypoint networks behind a person detector."""

    def __init__(
        self, models: Sequence[PostureModel], detector: Detector, description: str, identity: str
    ) -> None:
        self.device = best_device()
        models = sorted(models, key=lambda model: _SPECIALISTS_FIRST.index(type(model)))
        self.belt_model = next((model for model in models if model.spec.inputs.belt), None)
        self.keypoint_model = next((model for model in models if model.spec.inputs.keypoints), None)
        if any(model not in (self.belt_model, self.keypoint_model) for model in models):
            raise UserError(
                "Two of the runs find the same thing. Name one for the belt and one for the keypoints."
            )
        known = self.keypoint_model.spec.inputs.keypoints if self.keypoint_model else ()
        if lacking := [KEYPOINTS[index] for index in CHEST if KEYPOINTS[index] not in known]:
            log.warning("No run finds %s, so what needs that stays empty.", some(lacking))
        self.detect = detector.load(self.device) if isinstance(self.keypoint_model, KeypointModel) else None
        self.description = description + (f", with the detector {detector.network}" if self.detect else "")
        self.identity = fingerprint(identity, self.detect and detector.identity)
        self.synthetic = any(model.spec.inputs.synthetic for model in models)

    @classmethod
    def of_runs(cls, runs: Sequence[Path], detector: Detector = Detector()) -> Self:
        models = [accelerated(load_model(run, _SPECIALISTS_FIRST), best_device(), run) for run in runs]
        names = " and ".join(run.resolve().name for run in runs)
        files = sorted(checksum(run / name) for run in runs for name in (SPEC_FILE, WEIGHTS_FILE))
        return cls(models, detector, f"the model{'s' * (len(runs) > 1)} {names}", fingerprint(files))

    def watch(self, recording: Path, *, tracked: bool = True) -> Look:
        """Untracked, each frame stands alone and the detector sees them all."""
        model, detect = self.keypoint_model, self.detect
        find: Callable[[np.ndarray], Sighting] | None = None
        if isinstance(model, KeypointModel) and detect:
            find = Track(model, detect).follow if tracked else lambda image: untracked(model, detect, image)

        def look(frames: Sequence[Frame]) -> list[Sighting]:
            images = [frame.colour for frame in frames if frame.colour is not None]
            with fast_precision(self.device):
                whole: dict[object, list[Sighting]] = {
                    each: each.look(images)
                    for each in {self.belt_model, model}
                    if isinstance(each, (BeltModel, OccupantModel))
                }
                people = [*map(find, images)] if find else whole[model or self.belt_model]
            belts = whole.get(self.belt_model, people)
            return [person._replace(belt=seen.belt) for person, seen in zip(people, belts, strict=True)]

        return look


class LabelObserver:
    def __init__(self, path: Path) -> None:
        self.labels_of = cache(partial(labels_by_frame, read_annotations(path), path))
        self.description, self.synthetic = f"the labels {path.name}", is_synthetic(path)
        self.identity = checksum_of_labels(path)

    def watch(self, recording: Path, *, tracked: bool = True) -> Look:
        labels = self.labels_of(recording)

        def look(frames: Sequence[Frame]) -> list[Sighting | None]:
            found = [labels.get(frame.file.resolve() if frame.file else frame.number) for frame in frames]
            return [
                Sighting.of_labels(image, frame.colour.shape[:2])
                if image and frame.colour is not None
                else None
                for frame, image in zip(frames, found, strict=True)
            ]

        return look


Observer = ModelObserver | LabelObserver
