"""What was seen in one upright colour image, by a model or by whoever labelled it."""

from dataclasses import dataclass

import numpy as np

from incabin.posture.annotations import LabelledImage


@dataclass(frozen=True)
class Sighting:
    occupied: bool
    pixels: np.ndarray  # (keypoint, 2)
    scores: np.ndarray  # (keypoint,): NaN for a keypoint that was not looked for
    found: np.ndarray  # (keypoint,): whether its place can be trusted
    hidden: np.ndarray  # (keypoint,): whether something is known to be in front of it
    belt: np.ndarray | None
    """A mask; None if belts were not looked for."""

    @property
    def found_pixels(self) -> np.ndarray:
        return np.where(self.found[:, None], self.pixels, np.nan)

    @classmethod
    def of_labels(cls, labels: LabelledImage, size: tuple[int, ...]) -> "Sighting":
        labels.require_size(size)
        flags = labels.keypoints[:, 2]
        scores = np.where(flags > 0, 1.0, np.nan)
        return cls(
            labels.occupied is not False,
            labels.keypoints[:, :2],
            scores,
            flags > 0,
            flags == 1,
            labels.belt_mask(*size),
        )
