"""Who says what a frame shows: trained models, or a file of labels."""

import re
from collections.abc import Callable, Sequence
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
from incabin.posture.labels import LabelledImage
from incabin.posture.occupant_model import OccupantModel
from incabin.posture.recordings import recordings_in
from incabin.posture.sighting import Sighting
from incabin.posture.splits import moment_of
from incabin.posture.tracking import Track, untracked
from incabin.runtime.acceleration import accelerated
from incabin.runtime.machine import best_device, fast_precision
from incabin.runtime.saved_model import SPEC_FILE, WEIGHTS_FILE, load_model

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
        self.path, self.images = path, read_annotations(path)
        self.description, self.synthetic = f"the labels {path.name}", is_synthetic(path)
        self.identity = checksum_of_labels(path)

    def watch(self, recording: Path, *, tracked: bool = True) -> Look:
        """A folder's frames are matched by their files, and those of a single file by their numbers."""
        labels = self._by_file(recording) if recording.is_dir() else self._by_number(recording)

        def look(frames: Sequence[Frame]) -> list[Sighting | None]:
            found = [labels.get(frame.file.resolve() if frame.file else frame.number) for frame in frames]
            return [
                Sighting.of_labels(image, frame.colour.shape[:2])
                if image and frame.colour is not None
                else None
                for frame, image in zip(frames, found, strict=True)
            ]

        return look

    def _by_file(self, folder: Path) -> dict[Path | int, LabelledImage]:
        colour = (folder / "color").resolve()
        labels: dict[Path | int, LabelledImage] = {
            image.path.resolve(): image for image in self.images if image.path.parent.resolve() == colour
        }
        if not labels:
            raise UserError(
                f"{self.path} labels no image of {folder}. Its paths are relative to itself, and lead to "
                f"{some((image.path for image in self.images), most=2)}."
            )
        return labels

    def _by_number(self, file: Path) -> dict[Path | int, LabelledImage]:
        named = re.compile(rf"(^|/){re.escape(file.stem)}(/|[_-]\D*\d+\.\w+$)")
        images = [
            image
            for image in self.images
            if named.search(image.path.as_posix().removeprefix(f"{self.path.parent}/"))
        ]
        if not images and recordings_in(self.path.parent.resolve()) == [file.parent.resolve() / file.name]:
            images = self.images
        numbers = [moment_of(image)[1] for image in images]
        if not images or None in numbers or len(set(numbers)) < len(numbers):
            raise UserError(
                f"{self.path} does not say which frames of {file} it labels. "
                "Keep their images in a folder called "
                f"{file.stem}, each with its frame's number at the end of its name."
            )
        return {number: image for number, image in zip(numbers, images, strict=True) if number is not None}


Observer = ModelObserver | LabelObserver
