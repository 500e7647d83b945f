"""What was seen in one upright colour image, by a model or by whoever labelled it."""

from typing import NamedTuple, Self

import numpy as np

from incabin.posture.labels import LabelledImage
from incabin.posture.skeleton import KEYPOINTS


class Sighting(NamedTuple):
    occupied: bool
    pixels: np.ndarray  # (keypoint, 2)
    scores: np.ndarray  # (keypoint,): NaN for a keypoint that was not looked for
    found: np.ndarray  # (keypoint,): whether its place can be trusted
    hidden: np.ndarray  # (keypoint,): whether something is known to be in front of it
    belt: np.ndarray | None = None
    """A mask; None if belts were not looked for."""
    box: np.ndarray | None = None
    labelled: bool = False

    @property
    def found_pixels(self) -> np.ndarray:
        return np.where(self.found[:, None], self.pixels, np.nan)

    @property
    def confidence(self) -> float:
        """The mean score of the keypoints that were looked for."""
        known = self.scores[~np.isnan(self.scores)]
        return float(known.mean()) if len(known) else 0.0

    @classmethod
    def blank(cls, *, occupied: bool, belt: np.ndarray | None = None) -> Self:
        none = np.zeros(len(KEYPOINTS), bool)
        return cls(occupied, np.zeros((len(KEYPOINTS), 2)), np.full(len(KEYPOINTS), np.nan), none, none, belt)

    @classmethod
    def of_scores(
        cls, pixels: np.ndarray, scores: np.ndarray, threshold: float, image_size: tuple[int, ...]
    ) -> Self:
        inside = ((pixels > -1) & (pixels < (image_size[1], image_size[0]))).all(axis=1)
        return cls(True, pixels, scores, (scores >= threshold) & inside, np.zeros_like(inside))

    @classmethod
    def of_labels(cls, labels: LabelledImage, size: tuple[int, ...]) -> Self:
        labels.require_size(size)
        flags = labels.keypoints[:, 2]
        return cls(
            labels.occupied is not False,
            labels.keypoints[:, :2],
            np.where(flags > 0, 1.0, np.nan),
            flags > 0,
            flags == 1,
            labels.belt_mask(*size),
            labelled=True,
        )
