"""Which frames make up each clip, and reading them from the frame store."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from incabin.activity.batches import Clips
from incabin.activity.frame_store import StoredRecording
from incabin.activity.spec import ClipShape, Source


class ClipTable(NamedTuple):
    recording: np.ndarray  # (clip,)
    rows: np.ndarray  # (clip, time): rows of that recording's tracks

    def take(self, clips: np.ndarray | slice) -> ClipTable:
        return ClipTable(self.recording[clips], self.rows[clips])


class Windows(NamedTuple):
    """Stretches of one activity. A window is cut short where its activity ends."""

    recording: np.ndarray
    first: np.ndarray
    last: np.ndarray
    activity: np.ndarray

    def take(self, windows: np.ndarray) -> Windows:
        return Windows(*(column[windows] for column in self))

    def clips(self, frames: int, stride: np.ndarray | int, offset: np.ndarray | int = 0) -> ClipTable:
        """Evenly spaced frames. A window that is too short is padded with its last frame."""
        rows = (self.first + offset)[:, None] + np.reshape(stride, (-1, 1)) * np.arange(frames)
        return ClipTable(self.recording, np.minimum(rows, self.last[:, None]))

    def random_clips(self, clip: ClipShape, shortest_stride: int, rng: np.random.Generator) -> ClipTable:
        """The paper's sampling: equal spacing, of a random size, at a random place in the window."""
        fitting = ((self.last - self.first) // max(1, clip.frames - 1)).clip(1, clip.stride)
        stride = rng.integers(fitting.clip(max=shortest_stride), fitting + 1)
        slack = np.maximum(0, self.last - self.first - stride * (clip.frames - 1))
        return self.clips(clip.frames, stride, rng.integers(0, slack + 1))


def cut_windows(row_activities: list[np.ndarray], length: int, every: int) -> Windows:
    """Cut each recording's runs of one activity into windows. A negative activity means unlabelled."""
    found = [np.zeros((4, 0), int)]
    for recording, activities in enumerate(row_activities):
        changes = np.flatnonzero(np.diff(activities)) + 1
        for start, stop in zip([0, *changes], [*changes, len(activities)], strict=True):
            if activities[start] >= 0:
                first = np.arange(start, max(start + 1, stop - length + every), every)
                last = np.minimum(first + length, stop) - 1
                found.append(np.stack(np.broadcast_arrays(recording, first, last, activities[start])))
    return Windows(*np.concatenate(found, axis=1))


def causal_clips(row_counts: list[int], clip: ClipShape, every_rows: int) -> ClipTable:
    """A clip that ends at every `every_rows`-th row."""
    ends = [np.arange(0, count, every_rows) for count in row_counts]
    recording = np.repeat(np.arange(len(ends)), [len(rows) for rows in ends])
    return ClipTable(recording, causal_rows(np.concatenate(ends), clip))


def causal_rows(last: np.ndarray, clip: ClipShape) -> np.ndarray:
    """The rows of the clips that end at these. At a recording's start, their frames move closer."""
    first = np.maximum(0, last - clip.stride * (clip.frames - 1))
    return np.linspace(first, last, clip.frames, axis=1).round().astype(int)


def has_enough_frames(present: np.ndarray) -> np.ndarray:
    """A source counts for a clip if it has at least half of the clip's frames: (time, …) → (…)"""
    return 2 * present.sum(axis=0) >= len(present)


@dataclass(frozen=True)
class ClipReader:
    recordings: list[StoredRecording]
    sources: tuple[Source, ...]
    clip: ClipShape

    def read(self, table: ClipTable) -> Clips:
        pools: dict[str, list[np.ndarray]] = {source.name: [] for source in self.sources}
        index, pooled = np.empty(table.rows.shape, np.int64), 0
        for recording, members in groupby(range(len(index)), key=table.recording.__getitem__):
            clips = list(members)
            rows, positions = np.unique(table.rows[clips], return_inverse=True)
            index[clips] = pooled + positions.reshape(len(clips), -1)
            pooled += len(rows)
            for source in self.sources:
                pools[source.name].append(self._frames(self.recordings[recording], source, rows))
        frames = {name: torch.from_numpy(np.concatenate(pool)) for name, pool in pools.items()}
        return Clips(frames, torch.from_numpy(index), self.present(table))

    def present(self, table: ClipTable) -> torch.Tensor:
        present = np.zeros((len(table.rows), len(self.sources)), bool)
        for clip, (recording, rows) in enumerate(zip(*table, strict=True)):
            for position, source in enumerate(self.sources):
                track = self.recordings[recording].tracks.get(source.name)
                present[clip, position] = track is not None and has_enough_frames(track.present[rows])
        return torch.from_numpy(present)

    def _frames(self, recording: StoredRecording, source: Source, rows: np.ndarray) -> np.ndarray:
        if track := recording.tracks.get(source.name):
            return _mapped(track.pixels, track.fingerprint)[rows]
        return np.zeros((len(rows), source.channels, self.clip.height, self.clip.width), f"uint{source.bits}")


@lru_cache(maxsize=128)  # Each map holds a file open, and DAD has more tracks than a process may open.
def _mapped(path: Path, fingerprint: str) -> np.ndarray:
    return np.asarray(np.load(path, mmap_mode="r"))
