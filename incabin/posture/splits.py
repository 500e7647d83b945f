"""Whose each labelled image is, and whether it trains, validates or tests."""

import re
from collections.abc import Hashable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from incabin.io.documents import read_json
from incabin.io.errors import UserError
from incabin.io.names import composed
from incabin.posture.labels import LabelledImage
from incabin.posture.study import Setup, Study

TRAIN, VALIDATION, TEST = SPLITS = "train", "validation", "test"
SELECTION_FILE, STUDY_FILE = "selection.json", "study.yaml"
"""A folder from `select` holds these, and `<split>/<recording>/color/`."""
_SELECTED = re.compile(rf"(.+)_({'|'.join(SPLITS)})_(\d{{6,}})")


def selected_stem(recording: str, split: str, frame: int) -> str:
    """Labelling tools keep an image's name but not its folders, so the name says all."""
    return f"{recording}_{split}_{frame:06}"


def split_of(image: LabelledImage) -> str | None:
    """The split that `select` chose the image for."""
    return match[2] if (match := _SELECTED.fullmatch(image.path.stem)) else None


def moment_of(image: LabelledImage) -> tuple[str, int | None]:
    """The image's recording and frame, as far as its name and its folder tell."""
    if match := _SELECTED.fullmatch(image.path.stem):
        return match[1], int(match[3])
    digits = re.search(r"\d+$", image.path.stem)
    return image.folder.name, image.frame if image.frame is not None or digits is None else int(digits[0])


def _selection_file(image: LabelledImage, name: str) -> Path | None:
    selection = image.folder.resolve().parent.parent
    return (
        selection / name if (selection / SELECTION_FILE).is_file() and (selection / name).is_file() else None
    )


def selected_from(image: LabelledImage) -> Path | None:
    """The recording that `select` took the image from, if it is still there."""
    file = _selection_file(image, SELECTION_FILE)
    source = file and _recordings_in(file, file.stat().st_mtime_ns).get(moment_of(image)[0])
    return Path(source) if source and Path(source).exists() else None


def setup_of(image: LabelledImage, study: Study | None) -> Setup:
    folder = image.folder.resolve()
    if study is None and (file := _selection_file(image, STUDY_FILE)):
        study = _study_in(file, file.stat().st_mtime_ns)
    name = moment_of(image)[0]
    if study is None:
        return Setup(path=folder, participant=name if split_of(image) else None)
    if listed := study.setups.get(folder) or study.setups.get(selected_from(image) or folder):
        return listed
    # The images of a recording that is one file lie in a folder of its name.
    setups = [setup for path, setup in study.setups.items() if composed(path.stem) == composed(name)]
    if len({setup.participant for setup in setups}) != 1:
        raise UserError(
            f"{study.path} does not say who is in {folder}. List it, or one recording of that name."
        )
    return setups[0]


@lru_cache(maxsize=4)
def _study_in(path: Path, modified: int) -> Study:
    return Study(path)


@lru_cache(maxsize=4)
def _recordings_in(path: Path, modified: int) -> dict[str, str]:
    return read_json(path)["recordings"]


def held_out(groups: Sequence[Hashable], share: float) -> set[Hashable]:
    """Evenly spread, so that validation spans a drive instead of one moment of it."""
    distinct = list(dict.fromkeys(groups))
    count = min(len(distinct) - 1, max(1, round(share * len(distinct))))
    return {distinct[int(place)] for place in (np.arange(count) + 0.5) * len(distinct) / max(1, count)}


def hold_out(
    images: list[LabelledImage], share: float, study: Study | None
) -> tuple[list[LabelledImage], list[LabelledImage]]:
    """Training and validation images: as `select` split them, or by whole people if there are several."""
    validates = [split_of(image) == VALIDATION for image in images]
    people = [setup_of(image, study).participant or str(image.folder.resolve()) for image in images]
    on_both_sides = len(set(zip(people, validates, strict=True))) > len(set(people))
    record = _selection_file(images[0], SELECTION_FILE)
    as_asked = len(set(people)) == 1 or (record and read_json(record).get("split") == "frames")
    if all(validates) or not any(validates) or (on_both_sides and not as_asked):
        groups: Sequence[Hashable] = people if len(set(people)) > 1 else range(len(images))
        chosen = held_out(groups, share)
        validates = [group in chosen for group in groups]
    training, validation = (
        [image for image, held in zip(images, validates, strict=True) if held == wanted]
        for wanted in (False, True)
    )
    return training, validation
