"""Which labelled images validate, and so are kept out of training."""

from collections.abc import Hashable

import numpy as np

from incabin.io.errors import UserError
from incabin.posture.annotations import LabelledImage
from incabin.posture.study import Study

LEAST_PEOPLE = 3
"""With fewer, holding a person out would cost half of the training data."""


def hold_out(
    images: list[LabelledImage], share: float, study: Study | None
) -> tuple[list[LabelledImage], list[LabelledImage]]:
    """Training and validation images. Whole people are held out where there are enough of them."""
    people = _people(images, study)
    groups: list[Hashable] = [*people] if len(set(people)) >= LEAST_PEOPLE else [*range(len(images))]
    distinct = list(dict.fromkeys(groups))
    count = min(len(distinct) - 1, max(1, round(share * len(distinct))))
    # Evenly spread, so that validation spans a drive instead of one moment of it.
    chosen = {distinct[int(place)] for place in (np.arange(count) + 0.5) * len(distinct) / max(1, count)}
    training = [image for image, group in zip(images, groups, strict=True) if group not in chosen]
    return training, [image for image, group in zip(images, groups, strict=True) if group in chosen]


def _people(images: list[LabelledImage], study: Study | None) -> list[str]:
    """Each image's participant. Without a study file, each recording is one person."""
    folders = [
        (image.path.parents[1] if image.path.parent.name == "color" else image.path.parent).resolve()
        for image in images
    ]
    if study is None:
        return [str(folder) for folder in folders]
    people = {}
    for folder in set(folders):
        # The images of a recording that is one file lie in a folder of its name.
        setups = (
            [study.setups[folder]]
            if folder in study.setups
            else [s for path, s in study.setups.items() if path.stem == folder.name]
        )
        names = {setup.participant or str(folder) for setup in setups}
        if len(names) != 1:
            raise UserError(
                f"{study.path} does not say who is in {folder}. List it, or one recording of that name."
            )
        people[folder] = names.pop()
    return [people[folder] for folder in folders]
