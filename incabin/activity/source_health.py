"""Notices a camera that has gone black or has frozen."""

import cv2
import numpy as np

from incabin.activity.spec import Source

MISSING, BLACK, FROZEN = "missing", "black", "frozen"
FLAT_SHARE = 0.05
"""A frame with less than this share of the contrast of the training frames shows nothing."""
FROZEN_S = 1
"""No driver holds so still for this long that no pixel changes by more than one level."""


class SourceHealth:
    def __init__(self, source: Source) -> None:
        self.least_contrast = FLAT_SHARE * source.std
        self.still: np.ndarray | None = None
        self.still_since_s = 0.0

    def fault(self, frame: np.ndarray | None, time_s: float) -> str | None:
        if frame is None:
            return MISSING
        flat = frame.reshape(-1, frame.shape[-1])
        if self.still is None or cv2.norm(flat, self.still, cv2.NORM_INF) > 1:
            self.still, self.still_since_s = flat, time_s
        if frame[:, ::2, ::2].std(axis=(1, 2)).max() < self.least_contrast:
            return BLACK
        return FROZEN if time_s - self.still_since_s >= FROZEN_S else None
