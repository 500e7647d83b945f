"""What is usual on one drive. Drivers differ from one another by more than a dropped head changes any."""

import math
from typing import NamedTuple

import numpy as np

from incabin.activity.events import unknown_odds
from incabin.activity.spec import Calibration

_SETTLING_S = 0.5
"""A mean of less normal driving than this says little of where the drive's usual place is."""
_TRUSTED_S = 3
"""The first normal driving is learned however it looks. The validation drivers' spread counts as much."""
_MEMORY_S = 60
_MOST_DOUBT = 30
"""The unknown is learned this much slower, so that a camera that was knocked raises no alarm for ever."""
_LONGEST_STEP_S = 1
_LEAST_SPREAD = 0.8
"""As a share of the validation drivers' spread, or a minute of sitting still would make any move unknown."""


class Whereabouts(NamedTuple):
    """What `Familiarity` says of one decision, or of many. Both are NaN for an absent source."""

    distances: np.ndarray  # (…, source)
    places: np.ndarray  # (…, source, channel)


class Habit:
    """For each source, the mean place of normal driving so far, and how far from it that strays."""

    def __init__(self, sources: int, channels: int, calibration: Calibration) -> None:
        self.calibration, self.time_s = calibration, 0.0
        self.places, self.watched_s = np.zeros((sources, channels)), np.zeros(sources)
        self.spreads = np.full(sources, calibration.usual_spreads, float)
        self.least_spreads = _LEAST_SPREAD * self.spreads

    def novelty(self, time_s: float, probabilities: np.ndarray, seen: Whereabouts) -> float:
        """How far the next decision is from anything known, as a multiple of the usual, in the source that
        finds it strangest. Known are this driver's normal driving and the likeliest distraction."""
        elapsed_s, self.time_s = min(time_s - self.time_s, _LONGEST_STEP_S), time_s
        if not (present := ~np.isnan(seen.distances)).any():
            return math.nan
        apart = np.where(present[:, None], seen.places - self.places, 0)
        strayed = np.sqrt(np.square(apart).mean(axis=1) * self.watched_s / (self.watched_s + _SETTLING_S))
        from_habit, trusted = strayed / self.spreads.clip(self.least_spreads), self.watched_s > _TRUSTED_S
        if probabilities.argmax() > 0:
            from_class = seen.distances / self.calibration.usual_distances
            return float(np.minimum(from_class, np.where(trusted, from_habit, np.inf))[present].max())
        novelty = float(from_habit.max())
        doubt = trusted * min(_MOST_DOUBT, float(unknown_odds(novelty, self.calibration.unknown_distance)))
        self._learn(present * elapsed_s * probabilities[0] / (1 + doubt), apart, strayed)
        return novelty

    def _learn(self, lesson_s: np.ndarray, apart: np.ndarray, strayed: np.ndarray) -> None:
        self.watched_s = np.minimum(self.watched_s + lesson_s, _MEMORY_S)
        self.places += (lesson_s / self.watched_s.clip(1e-9))[:, None] * apart
        self.spreads += lesson_s / (self.watched_s + _TRUSTED_S) * (strayed - self.spreads)
