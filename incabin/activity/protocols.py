"""The two ways to evaluate: which clips the model sees, and what each one is scored against."""

from dataclasses import dataclass

import numpy as np

from incabin.activity.clips import ClipTable, causal_clips, cut_windows
from incabin.activity.frame_store import StoredRecording
from incabin.activity.spec import ClipShape
from incabin.activity.splits import Split, activity_codes


@dataclass(frozen=True)
class Truth:
    """The items to score (frames or clips), each with the decision that answers for it."""

    decision: np.ndarray
    activity: np.ndarray  # positions in `activities`
    subject: np.ndarray  # positions in `subjects`
    activities: list[str]
    subjects: list[str]

    def where(self, items: np.ndarray) -> Truth:
        return Truth(
            self.decision[items], self.activity[items], self.subject[items], self.activities, self.subjects
        )


@dataclass(frozen=True)
class Continuous:
    """Every frame, from past frames only: a decision every `every` frames, held in between."""

    recordings: list[StoredRecording]
    clip: ClipShape
    every: int

    def clips(self) -> ClipTable:
        row_counts = [len(entry.kept) for entry in self.recordings]
        return causal_clips(row_counts, self.clip, self.every // self.clip.frame_step)

    def held(self) -> list[np.ndarray]:
        """For each frame of each recording, the clip whose decision stands."""
        held, first = [], 0
        for entry in self.recordings:
            held.append(first + np.arange(len(entry.timeline)) // self.every)
            first = held[-1][-1] + 1
        return held

    def truth(self, split: Split) -> Truth:
        activities, subjects = split.activities, split.subjects
        codes = [
            activity_codes(entry.timeline, intervals, activities)
            for entry, intervals in zip(split.recordings, split.intervals, strict=True)
        ]
        subject = np.repeat(_subject_codes(split), [len(frames) for frames in codes])
        truth = Truth(np.concatenate(self.held()), np.concatenate(codes), subject, activities, subjects)
        return truth.where(truth.activity >= 0)


def published(split: Split, clip: ClipShape) -> tuple[ClipTable, Truth]:
    """The released code's clips: cut at the true label boundaries, padded, and scored once each."""
    windows = cut_windows(split.row_activities(split.activities), clip.window, every=clip.window)
    subject = _subject_codes(split)[windows.recording]
    truth = Truth(np.arange(len(subject)), windows.activity, subject, split.activities, split.subjects)
    return windows.clips(clip.frames, clip.stride), truth


def _subject_codes(split: Split) -> np.ndarray:
    subjects = split.subjects
    return np.array([subjects.index(entry.recording.subject) for entry in split.recordings])
