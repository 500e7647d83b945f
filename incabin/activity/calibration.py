"""Fixes, on validation drivers, how the monitor turns decisions into events."""

from dataclasses import replace

import numpy as np

from incabin.activity.event_scores import LabelledDrives
from incabin.activity.events import calibrated, cues, smoothed
from incabin.activity.habit import Whereabouts
from incabin.activity.scoring import Answers
from incabin.activity.spec import Calibration

FAMILIAR_SHARE = 0.95
"""This share of the validation drivers' frames lie nearer to a known class than `unknown_distance`."""

_LEAST_UNKNOWN_DISTANCE = 1.6
"""A recording of seconds does not show how far normal driving strays from its habit in an hour."""
_LEAST_USUAL = 0.3
_TEMPERATURES = np.geomspace(0.25, 4, 25)
_THRESHOLDS = (0.82, 0.85, 0.88, 0.91, 0.94, 0.96, 0.98)
_SMOOTHINGS_S = np.array([0.25, 0.5, 0.75, 1, 2])
_QUIET = 0.3
"""A class is smoothed until its cue stays below this in normal driving. The margin up to the lowest
threshold is for the hours of driving that validation has not seen."""


def calibrate(
    drives: LabelledDrives, answers: Answers, seen: Whereabouts, false_alarms_per_hour: float
) -> Calibration:
    """The likeliest temperature, the least smoothing, and the lowest threshold that keeps to the rate."""
    known = answers.where(answers.labels >= 0)
    if not len(known.labels):
        return Calibration()
    fitted = Calibration(
        _temperature(known),
        usual_distances=_usual(seen.distances[known.truth.decision]),
        usual_spreads=_usual(_spreads(drives, answers, seen.places)),
    )
    novelty = drives.novelty(answers, seen, fitted)[known.truth.decision]
    distance = max(_LEAST_UNKNOWN_DISTANCE, float(np.quantile(novelty, FAMILIAR_SHARE)))
    fitted = replace(fitted, unknown_distance=distance)
    beliefs = calibrated(answers.decisions, drives.novelty(answers, seen, fitted), fitted)
    fitted = replace(fitted, smoothing_s=_smoothing_s(drives, beliefs))
    for threshold in _THRESHOLDS:
        scores = drives.event_scores(beliefs, answers, replace(fitted, threshold=threshold))
        if scores.get("false_alarms_per_hour", 0) <= false_alarms_per_hour:
            break
    return replace(
        fitted,
        threshold=threshold,
        false_alarms_per_hour=scores.get("false_alarms_per_hour"),
        normal_driving_hours=scores.get("normal_driving_hours", 0),
    )


def _temperature(known: Answers) -> float:
    def likelihood(temperature: float) -> float:
        beliefs = calibrated(known.probabilities, np.zeros(len(known.labels)), Calibration(temperature))
        return np.log(np.take_along_axis(beliefs, known.labels[:, None], axis=1)).sum()

    return max(_TEMPERATURES.tolist(), key=likelihood)


def _usual(values: np.ndarray) -> tuple[float, ...]:
    """Each source's median. One that validation lacks is taken to be as in training."""
    medians = np.ma.median(np.ma.masked_invalid(values), axis=0)
    return tuple(medians.filled(1).clip(_LEAST_USUAL).tolist())


def _spreads(drives: LabelledDrives, answers: Answers, places: np.ndarray) -> np.ndarray:
    """How far each drive's normal driving strays from its mean: (drive, source)"""
    normal = np.isin(np.arange(len(places)), answers.truth.decision[answers.labels == 0])
    tracks = (np.ma.masked_invalid(places[d.decisions][normal[d.decisions]]) for d in drives.drives)
    return np.sqrt([track.var(axis=0, ddof=1).mean(axis=1).filled(np.nan) for track in tracks])


def _smoothing_s(drives: LabelledDrives, beliefs: np.ndarray) -> tuple[float, ...]:
    """A class that normal driving is mistaken for now and then must last longer to be believed.

    The unknown must last longest: each move to a new pose looks unknown for a moment.
    """
    peaks = np.zeros((len(_SMOOTHINGS_S), beliefs.shape[1] - 1))
    for drive in drives.drives:
        # Of the stretches that are excused, as many have ended as have begun.
        begun, ended = (np.searchsorted(edges_s, drive.times_s, "right") for edges_s in drive.excused_s.T)
        mistaken = np.nan_to_num(cues(beliefs[drive.decisions])) * (begun == ended)[:, None]
        levels = np.zeros_like(peaks)
        for elapsed_s, belief in zip(np.diff(drive.times_s, prepend=0), mistaken, strict=True):
            levels = smoothed(levels, belief, elapsed_s, _SMOOTHINGS_S[:, None])
            peaks = np.maximum(peaks, levels)
    return tuple(_SMOOTHINGS_S[[*(peaks[:-1, :-1] >= _QUIET).sum(axis=0), -1]].tolist())
