"""From a stream of decisions to events and alerts. Each step uses the past only."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from incabin.activity.spec import Calibration

UNKNOWN, NO_SIGNAL = "unknown", "no_signal"
LONG, ACCUMULATED = "long_distraction", "accumulated_distraction"

_STOP_SHARE = 0.6
"""A distraction ends when its score falls to this share of the threshold that began it."""
_LEAD = 0.4
"""Within a distraction, another activity takes over once it leads by this much."""
_UNKNOWN_SHARPNESS = 16


@dataclass(frozen=True)
class AlertTimings:
    """A long distraction lasts `long_s`. An accumulated one adds up to `accumulated_s` within `window_s`,
    and is forgiven after `reset_s` of attention. The defaults claim compliance with no standard."""

    long_s: float = 3
    accumulated_s: float = 10
    window_s: float = 30
    reset_s: float = 2


@dataclass
class Event:
    start_s: float
    end_s: float
    names: Sequence[str] = field(repr=False)
    evidence: np.ndarray = field(repr=False)
    peak: float = 0

    @property
    def activity(self) -> str:
        return self.names[1 + int(self.evidence[1:].argmax())]


def unknown_odds(novelty: np.ndarray | float, unknown_distance: float) -> np.ndarray:
    return (np.asarray(novelty, float) / unknown_distance) ** _UNKNOWN_SHARPNESS


def calibrated(
    probabilities: np.ndarray, novelty: np.ndarray | float, calibration: Calibration
) -> np.ndarray:
    """(…, class) → (…, class + 1), where the last is the belief in an activity that was never seen."""
    tempered = probabilities.astype(np.float64).clip(1e-12) ** (1 / calibration.temperature)
    odds = unknown_odds(np.asarray(novelty)[..., None], calibration.unknown_distance)
    return np.concatenate([tempered / tempered.sum(axis=-1, keepdims=True), odds], axis=-1) / (1 + odds)


def cues(beliefs: np.ndarray) -> np.ndarray:
    """What speaks for each distraction, and for the unknown: (…, class + 1) → (…, class).

    The unknown is slow to be believed, so it counts only for what it took from normal driving.
    """
    known = beliefs[..., :-1] / beliefs[..., :-1].sum(axis=-1, keepdims=True).clip(1e-300)
    return np.concatenate(
        [known[..., 1:], (1 - known[..., 1:].sum(axis=-1, keepdims=True)) * beliefs[..., -1:]], axis=-1
    )


def smoothed(before: np.ndarray, now: np.ndarray, elapsed_s: float, smoothing_s: np.ndarray) -> np.ndarray:
    return now + (before - now) * np.exp(-elapsed_s / smoothing_s)


class EventDetector:
    def __init__(self, classes: Sequence[str], calibration: Calibration) -> None:
        self.names, self.calibration = (*classes, UNKNOWN), calibration
        self.smoothing_s = np.array(calibration.smoothing_s)
        self.beliefs: np.ndarray | None = None
        self.current: Event | None = None
        self.cues, self.time_s = np.zeros(len(classes)), 0.0

    @property
    def distraction(self) -> float:
        return math.nan if self.beliefs is None else min(1.0, float(self.cues.sum()))

    @property
    def state(self) -> str:
        return NO_SIGNAL if self.beliefs is None else self.current.activity if self.current else self.names[0]

    def step(self, time_s: float, beliefs: np.ndarray) -> Event | None:
        """Takes what `calibrated` gave, NaN if there was no signal. Returns the event that has just ended."""
        elapsed_s, self.time_s = time_s - self.time_s, time_s
        if np.isnan(beliefs[0]):
            self.beliefs = None
            return self.finish(time_s)
        if self.beliefs is None:
            # The first clip holds a single frame, which alone must not raise an alarm.
            self.beliefs, self.cues, elapsed_s = np.zeros(len(beliefs)), 0 * self.cues, 0
        self.beliefs[1:] = smoothed(self.beliefs[1:], beliefs[1:], elapsed_s, self.smoothing_s)
        self.cues = smoothed(self.cues, cues(beliefs), elapsed_s, self.smoothing_s)
        distracted = self.distraction > self.calibration.threshold * (_STOP_SHARE if self.current else 1)
        overtaken = (
            self.current and self.beliefs[1:].max() - self.beliefs[self.names.index(self.state)] > _LEAD
        )
        ended = self.finish(time_s) if overtaken or not distracted else None
        if distracted:
            self.current = self.current or Event(time_s, time_s, self.names, np.zeros(len(beliefs)))
            self.current.evidence += self.beliefs
            self.current.peak = max(self.current.peak, self.distraction)
        return ended

    def finish(self, time_s: float) -> Event | None:
        ended, self.current = self.current, None
        if ended:
            ended.end_s = time_s
        return ended


class Alerts:
    def __init__(self, timings: AlertTimings) -> None:
        self.timings = timings
        self.spells: deque[list[float]] = deque()
        self.distracted = False

    def step(self, time_s: float, distracted: bool) -> list[str]:
        """The alerts that are on."""
        timings, spells = self.timings, self.spells
        if self.distracted:
            spells[-1][1] = time_s
        elif spells and time_s - spells[-1][1] >= timings.reset_s:
            spells.clear()
        if distracted and not self.distracted:
            spells.append([time_s, time_s])
        self.distracted, horizon_s = distracted, time_s - timings.window_s
        while spells and spells[0][1] < horizon_s:
            spells.popleft()
        if not distracted:
            return []
        total_s = sum(end_s - max(start_s, horizon_s) for start_s, end_s in spells)
        due = {LONG: time_s - spells[-1][0] >= timings.long_s, ACCUMULATED: total_s >= timings.accumulated_s}
        return [name for name, on in due.items() if on]
