"""Whose each labelled image is, and whether it trains, validates or tests."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from incabin.io.errors import UserError
from incabin.posture.labels import LabelledImage
from incabin.posture.study import Setup, Study

TRAIN, VALIDATION, TEST = SPLITS = "train", "validation", "test"
SELECTION_FILE, STUDY_FILE = "selection.json", "study.yaml"
"""A folder from `select` holds these, and `<split>/<recording>/color/`."""


def split_of(image: LabelledImage) -> str | None:
    """The split that `select` chose the image for."""
    split = image.folder.resolve().parent
    return split.name if split.name in SPLITS and (split.parent / SELECTION_FILE).is_file() else None


def setup_of(image: LabelledImage, study: Study | None) -> Setup:
    folder = image.folder.resolve()
    if study is None and split_of(image):
        study = _study_in(folder.parents[1] / STUDY_FILE, (folder.parents[1] / STUDY_FILE).stat().st_mtime_ns)
    if study is None:
        return Setup(path=folder)
    if folder in study.setups:
        return study.setups[folder]
    # The images of a recording that is one file lie in a folder of its name.
    setups = [setup for path, setup in study.setups.items() if path.stem == folder.name]
    if len({setup.participant for setup in setups}) != 1:
        raise UserError(
            f"{study.path} does not say who is in {folder}. List it, or one recording of that name."
        )
    return setups[0]


@lru_cache(maxsize=4)
def _study_in(path: Path, modified: int) -> Study:
    return Study(path)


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
    if all(validates) or not any(validates):
        people = [setup_of(image, study).participant or str(image.folder.resolve()) for image in images]
        groups: Sequence[Hashable] = people if len(set(people)) > 1 else range(len(images))
        chosen = held_out(groups, share)
        validates = [group in chosen for group in groups]
    training, validation = (
        [image for image, held in zip(images, validates, strict=True) if held == wanted]
        for wanted in (False, True)
    )
    return training, validation
