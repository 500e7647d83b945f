"""How much a model doubts each frame of a recording: it is unsure there, or its answer jumps."""

import numpy as np

from incabin.posture.frames import Frame
from incabin.posture.observers import Look
from incabin.posture.skeleton import SAFETY

JUMP_SHARE = 0.03
"""A jump is measured in this share of the image's height."""


class Doubt:
    def __init__(self, look: Look) -> None:
        self.look = look
        self.unsure: list[float] = []
        self.answers: list[np.ndarray] = []

    def add(self, frame: Frame) -> None:
        (sighting,) = self.look([frame])
        assert sighting is not None
        assert frame.colour is not None
        scores = sighting.scores[SAFETY]
        self.unsure.append(float(np.nansum(1 - scores) / len(scores)) * sighting.occupied)
        pixels = np.where(sighting.occupied, sighting.found_pixels[SAFETY], np.nan)
        belt_px = np.count_nonzero(sighting.belt) if sighting.belt is not None else 0
        # The belt's area counts by its root, which is a length as the keypoints' places are.
        lengths = np.r_[pixels.ravel(), belt_px**0.5] / (JUMP_SHARE * len(frame.colour))
        self.answers.append(np.r_[lengths, float(sighting.occupied)])

    def of_each_frame(self) -> list[float]:
        """From 0 to 2: lack of confidence, plus the largest jump."""
        if not self.answers:
            return []
        answers = np.pad(self.answers, ((1, 1), (0, 0)), "edge")
        # A real move differs from one neighbour; a slip differs from both, in the same direction.
        before, after = answers[1:-1] - answers[:-2], answers[1:-1] - answers[2:]
        slips = np.where(before * after > 0, np.fmin(np.abs(before), np.abs(after)), 0)
        return (np.array(self.unsure) + np.tanh(slips.max(axis=1))).tolist()
