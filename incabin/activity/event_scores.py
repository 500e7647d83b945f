"""How the monitor's events fare on labelled drives."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from incabin.activity.events import EventDetector, calibrated
from incabin.activity.habit import Habit, Whereabouts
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


class LabelledDrive(NamedTuple):
    decisions: slice
    times_s: np.ndarray  # (decision,)
    length_s: float
    distractions_s: np.ndarray  # (distraction, 2): start and end
    excused_s: np.ndarray  # those and the unlabelled stretches, each with its grace
    normal_s: float


@dataclass(frozen=True)
class LabelledDrives:
    drives: list[LabelledDrive]

    @classmethod
    def of(cls, protocol: Continuous, split: Split, normal_class: str, frame_rate: float) -> LabelledDrives:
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
                LabelledDrive(
                    decisions,
                    times_s,
                    edges_s[-1],
                    spans_s[kinds > 0],
                    spans_s[kinds != 0] + np.array([0, GRACE_S]),
                    normal_s,
                )
            )
        return cls(drives)

    def novelty(self, answers: Answers, seen: Whereabouts, calibration: Calibration) -> np.ndarray:
        """Of each decision, against the habit of its drive."""
        novelty = np.empty(len(answers.decisions))
        for drive in self.drives:
            habit = Habit(seen.places.shape[1], seen.places.shape[2], calibration)
            each_seen = map(Whereabouts, *(part[drive.decisions] for part in seen), strict=True)
            steps = drive.times_s.tolist(), answers.decisions[drive.decisions], each_seen
            novelty[drive.decisions] = list(map(habit.novelty, *steps, strict=True))
        return novelty

    def scores(self, answers: Answers, seen: Whereabouts, calibration: Calibration) -> dict[str, float]:
        beliefs = calibrated(answers.decisions, self.novelty(answers, seen, calibration), calibration)
        unseen = answers.unseen
        against_unseen = replace(answers, decisions=beliefs).where(unseen | ~answers.distracted)
        scores = self.event_scores(beliefs, answers, calibration)
        if detection := detection_scores(against_unseen):
            scores["auc_roc_unseen_monitor"] = detection["auc_roc"]
            called_unknown = beliefs[answers.truth.decision, -1] > 0.5
            for name, frames in (("unseen", unseen), ("seen", answers.distracted & ~unseen)):
                if frames.any():
                    scores[f"{name}_called_unknown"] = float(called_unknown[frames].mean())
        return scores

    def event_scores(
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


def _spells_s(
    drive: LabelledDrive, beliefs: np.ndarray, detector: EventDetector
) -> Iterator[tuple[float, float]]:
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
