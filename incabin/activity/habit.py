"""What is usual on one drive. Drivers differ from one another by more than a dropped head changes any."""

import math

import numpy as np

from incabin.activity.events import unknown_odds
from incabin.activity.spec import Calibration

_FIRST_S = 0.4
"""Before a drive, the validation drivers' usual distance counts for this long."""
_TRUSTED_S = 3
"""The first normal driving is learned however it looks, or an unusual driver would stay unknown for ever."""
_MEMORY_S = 60
_LONGEST_STEP_S = 1
_LEAST_USUAL = 0.1


class Habit:
    """Each source's distance in normal driving so far. What looks unknown is hardly learned from."""

    def __init__(self, sources: int, calibration: Calibration) -> None:
        self.unknown_distance, self.time_s = calibration.unknown_distance, 0.0
        self.usual = np.full(sources, calibration.usual_distance, float)
        self.watched_s = np.full(sources, _FIRST_S)

    def novelty(self, time_s: float, distances: np.ndarray, normal_probability: float) -> float:
        """The next decision's distances, NaN for an absent source, as one multiple of the usual."""
        elapsed_s, self.time_s = min(time_s - self.time_s, _LONGEST_STEP_S), time_s
        if not (present := ~np.isnan(distances)).any():
            return math.nan
        ratios = distances[present] / self.usual[present].clip(_LEAST_USUAL)
        novelty = math.sqrt(ratios @ ratios / len(ratios))
        doubt = unknown_odds(novelty, self.unknown_distance) * (self.watched_s > _TRUSTED_S)
        lesson_s = present * elapsed_s * normal_probability / (1 + doubt)
        self.watched_s = np.minimum(self.watched_s + lesson_s, _MEMORY_S)
        self.usual += lesson_s / self.watched_s * np.where(present, distances - self.usual, 0)
        return novelty
