"""How the monitor's events fare on labelled drives, and its calibration on validation drivers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from incabin.activity.events import EventDetector, calibrated
from incabin.activity.protocols import Continuous
from incabin.activity.scoring import Answers, detection_scores
from incabin.activity.spec import Calibration
from incabin.activity.splits import Split, activity_codes

LEAST_DISTRACTION_S = 3
"""Shorter distractions need not be found, and finding them is no false alarm."""
GRACE_S = 1
"""An event that begins this soon after a distraction is late, not false."""
STUCK_S = 5
"""Each time this long that an event lasts in normal driving is one more false alarm."""
FAMILIAR_SHARE = 0.99
"""This share of the validation drivers' frames lie nearer to a known class than `unknown_distance`."""

_TEMPERATURES = np.geomspace(0.25, 4, 25)
_THRESHOLDS = (0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98)
_SMOOTHINGS_S = np.array([0.25, 0.5, 0.75, 1, 1.5])
_QUIET = 0.3
"""A class is smoothed until its belief stays below this in normal driving. The margin up to the lowest
threshold is for the hours of driving that validation has not seen."""


class _Drive(NamedTuple):
    decisions: slice
    times_s: np.ndarray  # (decision,)
    length_s: float
    distractions_s: np.ndarray  # (distraction, 2): start and end
    excused_s: np.ndarray  # those and the unlabelled stretches, each with its grace
    normal_s: float


@dataclass(frozen=True)
class LabelledDrives:
    drives: list[_Drive]

    @classmethod
    def of(cls, protocol: Continuous, split: Split, normal_class: str, frame_rate: float) -> "LabelledDrives":
        drives, names = [], [normal_class, *(name for name in split.activities if name != normal_class)]
        for entry, intervals, held in zip(split.recordings, split.intervals, protocol.held(), strict=True):
            period_s = 1 / (entry.frame_rate or frame_rate)
            edges_s = (np.append(entry.timeline, entry.timeline[-1] + 1) - entry.timeline[0]) * period_s
            codes = activity_codes(entry.timeline, intervals, names)
            bounds = np.flatnonzero(np.diff(codes, prepend=-2, append=-2))
            spans_s, kinds = np.c_[edges_s[bounds[:-1]], edges_s[bounds[1:]]], codes[bounds[:-1]]
            decisions, times_s = slice(held[0], held[-1] + 1), edges_s[: -1 : protocol.every]
            normal_s = float(np.diff(spans_s[kinds == 0]).sum())
            drives.append(
                _Drive(
                    decisions,
                    times_s,
                    edges_s[-1],
                    spans_s[kinds > 0],
                    spans_s[kinds != 0] + np.array([0, GRACE_S]),
                    normal_s,
                )
            )
        return cls(drives)

    def scores(self, answers: Answers, novelty: np.ndarray, calibration: Calibration) -> dict[str, float]:
        beliefs = calibrated(answers.decisions, novelty, calibration)
        unseen = ~answers.is_one_of(answers.seen_activities)
        against_unseen = replace(answers, decisions=beliefs).where(unseen | ~answers.distracted)
        scores = self._event_scores(beliefs, answers, calibration)
        if detection := detection_scores(against_unseen):
            scores["auc_roc_unseen_monitor"] = detection["auc_roc"]
            scores["unseen_called_unknown"] = float(
                np.mean(beliefs[answers.truth.decision[unseen], -1] > 0.5)
            )
        return scores

    def calibration(self, answers: Answers, novelty: np.ndarray, false_alarms_per_hour: float) -> Calibration:
        """The likeliest temperature, the least smoothing, and the lowest threshold that keeps to the rate."""
        known = answers.where(answers.labels >= 0)
        if not len(known.labels):
            return Calibration()
        distance = max(1e-3, float(np.quantile(novelty[known.truth.decision], FAMILIAR_SHARE)))
        fitted = max(
            (Calibration(float(temperature), unknown_distance=distance) for temperature in _TEMPERATURES),
            key=lambda each: np.log(
                calibrated(known.probabilities, 0 * known.labels, each)[
                    range(len(known.labels)), known.labels
                ]
            ).sum(),
        )
        beliefs = calibrated(answers.decisions, novelty, fitted)
        fitted = replace(fitted, smoothing_s=self._smoothing_s(beliefs))
        for threshold in _THRESHOLDS:
            scores = self._event_scores(beliefs, answers, replace(fitted, threshold=threshold))
            if scores.get("false_alarms_per_hour", 0) <= false_alarms_per_hour:
                break
        return replace(
            fitted,
            threshold=threshold,
            false_alarms_per_hour=scores.get("false_alarms_per_hour"),
            normal_driving_hours=scores.get("normal_driving_hours", 0),
        )

    def _smoothing_s(self, beliefs: np.ndarray) -> tuple[float, ...]:
        """A class that normal driving is mistaken for now and then must last longer to be believed."""
        peaks = np.zeros((len(_SMOOTHINGS_S), beliefs.shape[1] - 1))
        for drive in self.drives:
            excused = (drive.times_s[:, None] >= drive.excused_s[:, 0]) & (
                drive.times_s[:, None] < drive.excused_s[:, 1]
            )
            mistaken = np.nan_to_num(beliefs[drive.decisions, 1:]) * ~excused.any(axis=1, keepdims=True)
            smoothed = np.zeros_like(peaks)
            for elapsed_s, belief in zip(np.diff(drive.times_s, prepend=0), mistaken, strict=True):
                smoothed += (belief - smoothed) * -np.expm1(-elapsed_s / _SMOOTHINGS_S[:, None])
                peaks = np.maximum(peaks, smoothed)
        return tuple(_SMOOTHINGS_S[(peaks[:-1] >= _QUIET).sum(axis=0)].tolist())

    def _event_scores(
        self, beliefs: np.ndarray, answers: Answers, calibration: Calibration
    ) -> dict[str, float]:
        delays_s, false_alarms = [], 0
        for drive in self.drives:
            spells_s = np.reshape(
                [*_spells_s(drive, beliefs, EventDetector(answers.classes, calibration))], (-1, 2)
            )
            for start_s, end_s in spells_s:
                rightly_s = np.diff(drive.excused_s.clip(start_s, end_s)).sum()
                false_alarms += (rightly_s == 0) + int(max(0, end_s - start_s - rightly_s) // STUCK_S)
            for start_s, end_s in drive.distractions_s:
                if end_s - start_s >= LEAST_DISTRACTION_S:
                    found_s = spells_s[_overlapping(spells_s, (start_s, end_s)), 0]
                    delays_s.append(max(0, found_s[0] - start_s) if len(found_s) else np.nan)
        scores: dict[str, float] = {}
        if hours := sum(drive.normal_s for drive in self.drives) / 3600:
            scores |= {"false_alarms_per_hour": float(false_alarms) / hours, "normal_driving_hours": hours}
        if delays_s:
            scores["events_found"] = float(np.mean(~np.isnan(delays_s)))
        if scores.get("events_found"):
            scores["detection_delay_s"] = float(np.nanmedian(delays_s))
        return scores


def _spells_s(drive: _Drive, beliefs: np.ndarray, detector: EventDetector) -> Iterator[tuple[float, float]]:
    """Stretches of distraction, whatever the activity: one that changes its name raises no second alarm."""
    start_s = None
    for time_s, belief in zip(drive.times_s.tolist(), beliefs[drive.decisions], strict=True):
        detector.step(time_s, belief)
        if detector.current and start_s is None:
            start_s = time_s
        elif not detector.current and start_s is not None:
            yield start_s, time_s
            start_s = None
    if start_s is not None:
        yield start_s, drive.length_s


def _overlapping(spans: np.ndarray, span: tuple[float, float]) -> np.ndarray:
    return (spans[:, 0] < span[1]) & (spans[:, 1] > span[0])
