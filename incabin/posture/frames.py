"""What every kind of recording gives, frame by frame."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from incabin.posture.camera import DepthImage


@dataclass(frozen=True)
class Frame:
    number: int
    time_s: float | None
    colour: np.ndarray | None  # RGB
    depth: DepthImage | None
    file: Path | None = None

    def upright(self, rotation_deg: int) -> Frame:
        """Turned clockwise."""
        turns = rotation_deg // 90
        return replace(
            self,
            colour=cv2.rotate(self.colour, turns - 1) if turns and self.colour is not None else self.colour,
            depth=self.depth and replace(self.depth, quarter_turns=turns),
        )


class Stream(NamedTuple):
    name: str
    frames: int
    size: tuple[int, ...]
    """Height and width, as stored."""
    frame_rate: float | None
    format: str


class Recording(Protocol):
    def __len__(self) -> int: ...

    def streams(self) -> list[Stream]: ...

    def frames(self, wanted: Container[int] | None = None) -> Iterator[Frame]:
        """In order. A recording that is damaged raises; it never just ends."""
