"""The shoulder belt against the body: which side it is on, its route, and its line in 3D."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Side = Literal["left", "right"]

FITTED_SPAN = 1.6
"""The shoulder belt is the webbing from the sternum's height to this many half shoulder widths below."""
LEAST_AREA = 0.05
"""Less webbing than this, in squared half shoulder widths, is a speck and no belt."""
NECK_EDGE, OFF_SHOULDER = 0.27, 1.0
"""Where routes part, at the sternum's height: 0 is the sternum and 1 the shoulder point."""
ARMPIT = 0.35
"""A belt that heads past the shoulder and ends this far below it goes under the arm."""

_LEAST_LENGTH = 0.4
_LEAST_SLANT = 0.05
_NEAR_STERNUM = 0.7
_LEAST_POINTS = 20


@dataclass(frozen=True)
class Chest:
    """The image in the body's terms: half shoulder widths to the occupant's left of the sternum, and down."""

    sternum: np.ndarray
    shoulders: np.ndarray  # (2, 2): left, right

    def places(self, pixels: np.ndarray) -> np.ndarray:
        left = (self.shoulders[0] - self.shoulders[1]) / 2
        down = np.array([-left[1], left[0]]) * (1 if left[0] >= 0 else -1)
        return (pixels - self.sternum) @ np.stack([left, down], axis=1) / (left @ left)

    @property
    def unit_px(self) -> float:
        return float(np.linalg.norm(self.shoulders[0] - self.shoulders[1]) / 2)


@dataclass(frozen=True)
class BeltFit:
    state: str
    pixels: np.ndarray | None = None
    """Of the shoulder belt, without stray patches."""
    side: Side | None = None
    inboard_edge: float = np.nan
    """At the sternum's height: 0 is the sternum and 1 the shoulder point."""


def fit_belt(belt_pixels: np.ndarray, pixel_area: float, chest: Chest, side: Side | None) -> BeltFit:
    """`side` is the belted shoulder; without it, that is the one towards which the belt rises."""
    places = chest.places(belt_pixels)
    left, down = places.T
    least = max(3, LEAST_AREA * chest.unit_px**2 / pixel_area)
    on_torso = np.abs(left) < 1.7
    on_chest = on_torso & (down > 0) & (down < FITTED_SPAN)
    if on_chest.sum() < least:
        return BeltFit("lap_only" if (on_torso & (down >= FITTED_SPAN)).sum() >= least else "none")
    pixels, places = belt_pixels[on_chest], places[on_chest]
    for _ in range(3):
        slope, crossing = _level_line(places)
        astray = np.abs(places[:, 0] - slope * places[:, 1] - crossing)
        near = astray <= 3 * np.median(astray)
        pixels, places = pixels[near], places[near]
    if np.ptp(places[:, 1]) < _LEAST_LENGTH or (side is None and abs(slope) < _LEAST_SLANT):
        return BeltFit("worn")
    side = side or ("left" if slope < 0 else "right")
    upper = places[places[:, 1] < _NEAR_STERNUM]
    nearest = upper if len(upper) >= least and np.ptp(upper[:, 1]) >= _LEAST_LENGTH else places
    slope, crossing = _level_line(nearest)
    half_width = 2 * np.median(np.abs(nearest[:, 0] - slope * nearest[:, 1] - crossing))
    shoulder = chest.places(chest.shoulders[0 if side == "left" else 1])
    # The shoulder point need not be level with the sternum in the image, so follow the line between them.
    reach = shoulder[0] - slope * shoulder[1]
    centre, inboard_edge = crossing / reach, crossing / reach - half_width / abs(reach)
    return BeltFit(_route(centre, inboard_edge, top=places[:, 1].min()), pixels, side, float(inboard_edge))


def _level_line(places: np.ndarray) -> tuple[float, float]:
    """left = slope * down + crossing"""
    slope, crossing = np.linalg.lstsq(np.c_[places[:, 1], np.ones(len(places))], places[:, 0])[0]
    return float(slope), float(crossing)


def _route(centre: float, inboard_edge: float, top: float) -> str:
    if centre > OFF_SHOULDER:
        return "under_arm" if top > ARMPIT else "off_shoulder"
    return "neck" if inboard_edge < NECK_EDGE else "mid_shoulder"


def line_mm(points_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """A point on the paper's least-squares line, and its direction, once false depth is trimmed away."""
    points = points_mm[~np.isnan(points_mm[:, 2])]
    if len(points) < _LEAST_POINTS:
        return None
    points = points[np.abs(points[:, 2] - np.median(points[:, 2])) < 200]
    for _ in range(3):
        if len(points) < _LEAST_POINTS:
            return None
        centre = points.mean(axis=0)
        direction = np.linalg.svd(points - centre, full_matrices=False)[2][0]
        astray = np.linalg.norm(np.cross(points - centre, direction), axis=1)
        points = points[astray <= 3 * np.median(astray)]
    return centre, direction


def shoulder_distance_mm(
    line: tuple[np.ndarray, np.ndarray], shoulder_mm: np.ndarray, inboard_mm: np.ndarray
) -> float:
    """From the shoulder to the line; negative if the line passes on the side of the point `inboard_mm`."""
    centre, direction = line
    offset = centre - shoulder_mm
    offset = offset - (offset @ direction) * direction
    return float(np.linalg.norm(offset) * np.sign(offset @ (shoulder_mm - inboard_mm)))
