"""All that is needed to build an activity model and feed it; this is its `model.json`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

FusionName = Literal["mhsa", "sum", "conv", "se", "aff", "decision"]

R3D_18 = "r3d_18"
DISTRACTED = "distracted"
"""The second class of a binary model, and the label of a distraction whose kind is not given."""


def is_binary(classes: Sequence[str]) -> bool:
    return tuple(classes[1:]) == (DISTRACTED,)


@dataclass(frozen=True)
class Source:
    """One camera stream. `mean` and `std` are in its raw pixel values."""

    name: str
    channels: int
    bits: int
    mean: float = 0.0
    std: float = 1.0


def view_of(source: str) -> str:
    """`front_IR` and `front_depth` are the view `front`."""
    return source.split("_")[0].casefold()


def views(sources: tuple[Source, ...]) -> dict[str, list[int]]:
    """The positions of each view's sources."""
    positions: dict[str, list[int]] = {}
    for position, source in enumerate(sources):
        positions.setdefault(view_of(source.name), []).append(position)
    return positions


@dataclass(frozen=True)
class ClipShape:
    """Of a recording's frames every `frame_step`-th is kept, and of those a clip takes every `stride`-th."""

    height: int
    width: int
    frames: int
    stride: int
    frame_step: int

    @property
    def window(self) -> int:
        return self.frames * self.stride


@dataclass(frozen=True)
class Architecture:
    backbone: str
    backbone_stride: int
    shared_backbone: bool
    grid: int
    width: int
    fusion: FusionName
    fusion_steps: Literal[1, 2]
    mask_ratio: float
    dropout: float
    members: int = 1
    source_vote: float = 0

    @property
    def is_3d(self) -> bool:
        """The paper's backbone takes whole clips. All others embed each frame on its own."""
        return self.backbone == R3D_18

    def suited_to(self, sources: int, affordable_members: int) -> Architecture:
        """Several sources take the time that members would, and their fusion knows more than any one."""
        if sources > 1 or self.is_3d:
            return replace(self, members=1, source_vote=0)
        return replace(self, members=min(self.members, affordable_members))


@dataclass(frozen=True)
class Inputs:
    """What the training data decides. The normal class comes first in `classes` and `activities`."""

    sources: tuple[Source, ...]
    clip: ClipShape
    classes: tuple[str, ...]
    activities: tuple[str, ...]
    frame_rate: float
    training_subjects: tuple[str, ...]
    synthetic: bool


@dataclass(frozen=True)
class Calibration:
    """What the validation drivers decide: how the monitor turns decisions into events."""

    temperature: float = 1
    threshold: float = 0.5
    usual_distances: tuple[float, ...] = (1,)
    """Of a new driver from the likeliest known class. For each source, or one for all."""
    usual_spreads: tuple[float, ...] = (1,)
    """Likewise, of normal driving around its mean in one drive, until the drive itself has shown it."""
    unknown_distance: float = 1e6
    """As a multiple of the usual."""
    smoothing_s: tuple[float, ...] = (0.25,)
    """For each distraction and then for the unknown, or one for all."""
    false_alarms_per_hour: float | None = None
    """What the threshold gave on those drivers,"""
    normal_driving_hours: float = 0
    """in this much normal driving."""


@dataclass(frozen=True)
class ActivitySpec:
    architecture: Architecture
    inputs: Inputs
    calibration: Calibration = Calibration()
