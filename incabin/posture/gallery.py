"""Keeps the few frames of a stream that show its extreme postures (Fig. 13), and each state of the belt."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from incabin.posture.columns import Row
from incabin.posture.frames import Frame
from incabin.posture.sighting import Sighting

EXTREMES = {
    "Head furthest forward": ("head_forward_mm", 1),
    "Head furthest inboard": ("head_inboard_mm", 1),
    "Head furthest outboard": ("head_inboard_mm", -1),
    "Torso furthest forward": ("torso_forward_mm", 1),
    "Torso furthest inboard": ("torso_inboard_mm", 1),
    "Torso furthest outboard": ("torso_inboard_mm", -1),
    "Deepest slouch": ("hip_forward_mm", 1),
    "Belt furthest inboard": ("belt_shoulder_distance_mm", -1),
    "Belt furthest outboard": ("belt_shoulder_distance_mm", 1),
    "Flattest belt": ("belt_angle_deg", -1),
}


class Seen(NamedTuple):
    frame: Frame
    sighting: Sighting | None
    row: Row


@dataclass(frozen=True)
class Picture:
    title: str
    frame: int
    rank: float
    """Of the pictures with one title, the highest is shown."""
    value: float | None = None

    @property
    def file_name(self) -> str:
        return f"{self.frame:06}.jpg"


class Gallery:
    """An extreme is the middle value of three frames in a row, so that one wrong frame is never shown."""

    def __init__(self) -> None:
        self.recent: deque[Seen] = deque(maxlen=3)
        self.best: dict[str, tuple[Picture, Seen]] = {}
        self.run = 0

    def add(self, seen: Seen) -> None:
        if not (seen.sighting and seen.sighting.occupied):
            return
        state = seen.row.get("belt_state")
        self.run = self.run + 1 if self.recent and self.recent[-1].row.get("belt_state") == state else 1
        self.recent.append(seen)
        self._offer(f"Belt: {state}" if state else "Seated", min(self.run, 6), seen)
        for title, (column, sign) in EXTREMES.items():
            values = [(sign * float(each.row.get(column, math.nan)), i) for i, each in enumerate(self.recent)]
            if len(values) == 3 and not any(math.isnan(value) for value, _ in values):
                rank, index = sorted(values)[1]
                self._offer(title, rank, self.recent[index], sign * rank)

    def _offer(self, title: str, rank: float, seen: Seen, value: float | None = None) -> None:
        if title not in self.best or rank > self.best[title][0].rank:
            self.best[title] = Picture(title, seen.frame.number, rank, value), seen


def best_pictures(pictures: Iterable[Picture]) -> list[Picture]:
    """One of each title, the extremes first."""
    best: dict[str, Picture] = {}
    for picture in sorted(pictures, key=lambda picture: -picture.rank):
        best.setdefault(picture.title, picture)
    return [best[title] for title in [*EXTREMES, *sorted(best.keys() - EXTREMES.keys())] if title in best]
