"""Which labelled images validate, and so are kept out of training."""

from collections.abc import Hashable
from pathlib import Path

import numpy as np

from incabin.posture.annotations import LabelledImage
from incabin.posture.study import Study

LEAST_PEOPLE = 3
"""With fewer, holding a person out would cost half of the training data."""


def hold_out(
    images: list[LabelledImage], share: float, study: Study | None
) -> tuple[list[LabelledImage], list[LabelledImage]]:
    """Training and validation images. Whole people are held out where there are enough of them."""
    people = [_person(image.path, study) for image in images]
    groups: list[Hashable] = [*people] if len(set(people)) >= LEAST_PEOPLE else [*range(len(images))]
    distinct = list(dict.fromkeys(groups))
    count = min(len(distinct) - 1, max(1, round(share * len(distinct))))
    # Evenly spread, so that validation spans a drive instead of one moment of it.
    chosen = {distinct[int(place)] for place in (np.arange(count) + 0.5) * len(distinct) / max(1, count)}
    training = [image for image, group in zip(images, groups, strict=True) if group not in chosen]
    return training, [image for image, group in zip(images, groups, strict=True) if group in chosen]


def _person(image: Path, study: Study | None) -> str:
    """The participant of the image's recording; without a study file, each recording is one person."""
    recording = image.parent.parent if image.parent.name == "color" else image.parent
    setup = study.setups.get(recording.resolve()) if study else None
    return setup.participant if setup and setup.participant else str(recording)
