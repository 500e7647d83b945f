"""What every kind of recording gives, frame by frame."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from incabin.posture.camera import DepthImage


@dataclass(frozen=True)
class Frame:
    number: int
    time_s: float | None
    colour: np.ndarray | None  # RGB
    depth: DepthImage | None
    file: Path | None = None

    def upright(self, rotation_deg: int) -> "Frame":
        """Turned clockwise."""
        turns = rotation_deg // 90
        return replace(
            self,
            colour=None if self.colour is None else np.ascontiguousarray(np.rot90(self.colour, -turns)),
            depth=self.depth and replace(self.depth, quarter_turns=turns),
        )


class Recording(Protocol):
    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Frame]:
        """Every frame in order. A recording that is damaged raises; it never just ends."""
