"""Stored recordings with their labels, and the division into training and validation drivers."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from incabin.activity.frame_store import StoredRecording
from incabin.activity.labels import LAST_FRAME, Interval, IntervalLabels, folder_activity, recording_key
from incabin.activity.spec import Source
from incabin.io.errors import UserError, some

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Split:
    recordings: list[StoredRecording]
    intervals: list[list[Interval]]

    @property
    def subjects(self) -> list[str]:
        return list(dict.fromkeys(entry.recording.subject for entry in self.recordings))

    @property
    def activities(self) -> list[str]:
        return sorted({interval.activity for intervals in self.intervals for interval in intervals})

    def of(self, subjects: list[str]) -> Split:
        chosen = [i for i, entry in enumerate(self.recordings) if entry.recording.subject in subjects]
        return Split([self.recordings[i] for i in chosen], [self.intervals[i] for i in chosen])

    def without(self, subjects: list[str]) -> Split:
        return self.of([subject for subject in self.subjects if subject not in subjects])

    def row_activities(self, names: list[str]) -> list[np.ndarray]:
        return [
            activity_codes(entry.kept, intervals, names)
            for entry, intervals in zip(self.recordings, self.intervals, strict=True)
        ]

    def frame_counts(self) -> dict[str, int]:
        names = self.activities
        codes = np.concatenate(
            [
                activity_codes(entry.timeline, intervals, names)
                for entry, intervals in zip(self.recordings, self.intervals, strict=True)
            ]
        )
        return dict(zip(names, np.bincount(codes[codes >= 0], minlength=len(names)).tolist(), strict=True))

    def with_statistics(self, source: Source) -> Source:
        tracks = [entry.tracks[source.name] for entry in self.recordings if source.name in entry.tracks]
        weights = [track.present.sum() for track in tracks]
        if not sum(weights):
            raise UserError(
                f"No training driver has frames of {source.name}. Leave it out with --data.sources."
            )
        mean, mean_square = np.average([(track.mean, track.mean_square) for track in tracks], 0, weights)
        return replace(source, mean=float(mean), std=float(np.sqrt(max(mean_square - mean**2, 1.0))))


def activity_codes(frames: np.ndarray, intervals: list[Interval], names: list[str]) -> np.ndarray:
    """For each of the sorted frame numbers, its activity's position in `names`, or -1."""
    codes = np.full(len(frames), -1, np.int32)
    for start, end, activity in intervals:
        codes[np.searchsorted(frames, start) : np.searchsorted(frames, end, side="right")] = names.index(
            activity
        )
    return codes


def labelled(recordings: list[StoredRecording], labels: IntervalLabels | None, known: Sequence[str]) -> Split:
    """Label each recording from the CSV if that names it, and otherwise by its folder's name.

    Of a driver whom the CSV names, a recording that it does not name may be `tuesday` or `rec3`. So there
    the folder's name counts only if it is `known`, or is an activity elsewhere in the data.
    """
    listed = labels.recordings if labels else {}
    listed_subjects = {subject for subject, _ in listed}
    serial_names = {"rec", *(_unnumbered(name) for _, name in listed)}
    keys = [recording_key(entry.recording.subject, entry.recording.name) for entry in recordings]
    activities = {*known, *(interval.activity for intervals in listed.values() for interval in intervals)}
    activities |= {
        folder_activity(name)
        for subject, name in keys
        if subject not in listed_subjects and _unnumbered(name) not in serial_names
    }
    found, unlabelled = [], []
    for entry in recordings:
        subject, name = entry.recording.subject, entry.recording.name
        if labels and (intervals := labels.within(subject, name, entry.timeline[0], entry.timeline[-1])):
            found.append((entry, intervals))
        elif folder_activity(name) in activities:
            found.append((entry, [Interval(0, LAST_FRAME, folder_activity(name))]))
        else:
            unlabelled.append(f"{subject}/{name}")
    subjects = {subject for subject, _ in keys}
    if unmatched := ["/".join(key) for key in listed if key[0] in subjects and key not in keys]:
        log.warning("The labels name recordings that are not there: %s.", some(unmatched))
    if not found:
        raise UserError(
            f"Nothing labels {some(unlabelled, most=3)} in {recordings[0].recording.folder.parents[1]}. "
            "Name a CSV of their intervals with --data.labels."
        )
    if unlabelled:
        log.warning("Left out, as nothing labels them: %s.", some(unlabelled))
    return Split([entry for entry, _ in found], [intervals for _, intervals in found])


def _unnumbered(name: str) -> str:
    return re.sub(r"\d+$", "", folder_activity(name))


def validation_subjects(split: Split, share: float) -> list[str]:
    """The same drivers for every seed, and never the only ones who show an activity."""
    wanted = max(1, round(share * len(split.subjects)))
    chosen: list[str] = []
    for subject in np.random.default_rng(0).permutation(split.subjects).tolist():
        if len(chosen) < wanted and split.without([*chosen, subject]).activities == split.activities:
            chosen.append(subject)
    if not chosen:
        raise UserError(
            f"None of the drivers ({some(split.subjects)}) can be held out for validation without losing an "
            "activity from training. Add a driver, or choose with --data.validation_subjects."
        )
    return sorted(chosen)
