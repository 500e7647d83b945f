"""Who says what a frame shows: a trained model, or a file of labels."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

from incabin.io.errors import UserError, some
from incabin.io.provenance import is_synthetic
from incabin.posture.annotations import LabelledImage, read_annotations
from incabin.posture.frames import Frame
from incabin.posture.network import OccupantModel
from incabin.posture.recordings import recordings_in
from incabin.posture.sighting import Sighting
from incabin.runtime.machine import best_device, has_fast_bfloat16

Look = Callable[[Sequence[Frame]], Sequence[Sighting | None]]
"""For frames that have colour. None is for a frame of which nothing is known."""


class ModelObserver:
    def __init__(self, run: Path) -> None:
        self.device = best_device()
        self.model = OccupantModel.load(run).to(self.device)
        self.description, self.synthetic = f"the model {run.resolve().name}", self.model.spec.inputs.synthetic

    def watch(self, recording: Path) -> Look:
        def look(frames: Sequence[Frame]) -> list[Sighting]:
            with torch.autocast(self.device.type, torch.bfloat16, enabled=has_fast_bfloat16(self.device)):
                return self.model.look([frame.colour for frame in frames if frame.colour is not None])

        return look


class LabelObserver:
    def __init__(self, path: Path) -> None:
        self.path, self.images = path, read_annotations(path)
        self.description, self.synthetic = f"the labels {path.name}", is_synthetic(path)

    def watch(self, recording: Path) -> Look:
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
        numbers = [_frame_number(image) for image in images]
        if not images or None in numbers or len(set(numbers)) < len(numbers):
            raise UserError(
                f"{self.path} does not say which frames of {file} it labels. "
                "Keep their images in a folder called "
                f"{file.stem}, each with its frame's number at the end of its name."
            )
        return {number: image for number, image in zip(numbers, images, strict=True) if number is not None}


def _frame_number(image: LabelledImage) -> int | None:
    digits = re.search(r"\d+$", image.path.stem)
    return image.frame if image.frame is not None or digits is None else int(digits[0])
