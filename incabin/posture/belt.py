"""The shoulder belt's course over the chest, in half shoulder widths to the left of the sternum, and down."""

from dataclasses import dataclass
from typing import get_args

import cv2
import numpy as np

from incabin.posture.study import BeltRoutes, Side
from incabin.posture.torso import Chest

FITTED_SPAN = 1.6
"""The shoulder belt's line and curve run from the sternum's height to this far below."""
USUAL_HIPS, LAP_BELT_REACH = 2.15, 0.33
"""The lap belt reaches this far above the hips."""
BUCKLE = (1.0, 0.6)
"""A shoulder belt heads for about this far inboard of the midline, and below the hips."""
LEAST_AREA = 0.025
"""Less webbing than this is a speck and no belt."""

_ROW = 0.05
_LEAST_LENGTH = 0.2
_SLANTS = np.tan(np.radians(np.arange(8, 62, 3)))
_BAND = 0.4
_OTHER_SIDE = 0.75
"""Where the stated side's strip holds less than this share of the other's, the belt is not that seat's."""
_WIDEST = 1.7
_SUPPLE, _STIFF = 30, 3000
"""A belt that is seen up to the shoulder is followed closely; any other must be extended there."""
_WHOLENESS_POWER = 4
_ASTRAY = 0.05
_BUCKLE_WEIGHT = 1
_PITCH = 0.02
_COLUMNS, _ROWS = np.meshgrid(np.arange(-85, 86), np.arange(-10, 170))
# Each column is shifted by an odd share of the pitch, so that all bands of rows hold as many samples.
_LATTICE = _PITCH * np.stack([_COLUMNS, _ROWS + np.abs(_COLUMNS) * 0.618 % 1], axis=-1)


@dataclass(frozen=True)
class Course:
    """Webbing was seen from `top` downwards."""

    lefts: np.ndarray
    """Its middle, every `_ROW` from the sternum's height down."""
    half_span: float
    """Half the width of a level cut through the belt, at the sternum's height."""
    top: float
    side: Side

    def left_at(self, down: np.ndarray | float) -> np.ndarray:
        return np.interp(down, _ROW * np.arange(len(self.lefts)), self.lefts)

    @property
    def crossing(self) -> float:
        """Where its middle passes the sternum's height: 0 is the sternum, and 1 the shoulder point."""
        return float(self.lefts[0]) * (1 if self.side == "left" else -1)

    @property
    def inboard_edge(self) -> float:
        return self.crossing - self.half_span

    @property
    def angle_deg(self) -> float:
        """From the line between the shoulders."""
        return float(np.degrees(np.arctan2(FITTED_SPAN, abs(self.left_at(0) - self.left_at(FITTED_SPAN)))))

    def route(self, limits: BeltRoutes) -> str:
        if self.crossing > limits.off_shoulder:
            return "under_arm" if self.crossing > limits.under_arm and self.top > 0.1 else "off_shoulder"
        return "neck" if self.inboard_edge < limits.neck else "mid_shoulder"


def webbing_pixels(mask: np.ndarray, chest: Chest) -> np.ndarray:
    """Samples of the mask, on a lattice that turns and mirrors with the body."""
    pixels = chest.pixels(_LATTICE)
    return pixels[cv2.remap(mask.view(np.uint8), pixels.astype(np.float32), None, cv2.INTER_NEAREST) > 0]


def judge(
    places: np.ndarray, hips: float, side: Side | None, limits: BeltRoutes
) -> tuple[str, Course | None]:
    """The belt's state and course, from samples of its mask. With no `side`, its slant tells."""
    hips = USUAL_HIPS if np.isnan(hips) else float(np.clip(hips, FITTED_SPAN, 3))
    least = LEAST_AREA / _PITCH**2
    places = places[(np.abs(places[:, 0]) < _WIDEST) & (places[:, 1] > 0) & (places[:, 1] < hips + 1)]
    rows = (places[:, 1] / _ROW).astype(int)
    # Webbing that runs across the body is the lap belt, however high it rides.
    on_lap = (places[:, 1] > hips - LAP_BELT_REACH) | (np.bincount(rows)[rows] * _PITCH**2 > _ROW)
    upper = places[~on_lap]
    bands = {each: _fullest_band(upper, each) for each in get_args(Side)} if len(upper) >= least else {}
    fullest = max(bands, key=lambda each: bands[each][1], default=None)
    if fullest is None or len(bands[fullest][0]) < least:
        return ("lap_only" if on_lap.sum() >= least else "none"), None
    side = side or fullest
    band, held = bands[side]
    if held < _OTHER_SIDE * bands[fullest][1]:
        return "worn", None
    buckle = np.array([BUCKLE[0] * (-1 if side == "left" else 1), hips + BUCKLE[1]])
    course = _course(upper, band, side, buckle)
    return (course.route(limits), course) if course else ("worn", None)


def _fullest_band(places: np.ndarray, side: Side) -> tuple[np.ndarray, int]:
    """The samples along the slanted strip that holds most, so that strays have no say; and how full it is."""
    slopes = _SLANTS * (-1 if side == "left" else 1)
    few = places[:: 1 + len(places) // 400]
    crossings = np.sort(few[:, 0] - slopes[:, None] * few[:, 1], axis=1)
    crossings += 20 * np.arange(len(slopes))[:, None]  # So that one search serves all slopes.
    held = np.searchsorted(crossings.ravel(), crossings.ravel() + _BAND) - np.arange(crossings.size)
    best, first = np.unravel_index(held.argmax(), crossings.shape)
    middle = crossings[best, first : first + held.max()].mean() - 20 * best
    near = np.abs(places[:, 0] - slopes[best] * places[:, 1] - middle) < _BAND
    return places[near], int(held.max())


def _course(webbing: np.ndarray, band: np.ndarray, side: Side, buckle: np.ndarray) -> Course | None:
    """A smoothing spline through the rows' middles. Narrow rows count less: a hand may hide one edge.

    It starts from the straight `band`, and follows the webbing where that curves out of it. Where nothing is
    seen it runs straight on, and the buckle steadies its slope.
    """
    if np.ptp(band[:, 1]) < _LEAST_LENGTH:
        return None
    downs = _ROW * np.arange(round(buckle[1] / _ROW) + 1)
    reaches_shoulder = np.quantile(webbing[:, 1], 0.02) < 0.15
    bends = np.diff(np.eye(len(downs)), 2, axis=0)
    stiffness = (_SUPPLE if reaches_shoulder else _STIFF) * bends.T @ bends
    slopes = lefts = np.zeros(len(downs))
    for attempt in range(4):
        rows = np.rint(band[:, 1] / _ROW).astype(int)
        counts = np.bincount(rows, minlength=len(downs))
        levelled = band[:, 0] - slopes[rows] * (band[:, 1] - downs[rows])
        middles, widths = (
            np.bincount(rows, levelled, len(downs)) / counts.clip(1),
            counts / np.hypot(1, slopes),
        )
        weights = (widths / np.quantile(widths[counts > 0], 0.8)).clip(max=1) ** _WHOLENESS_POWER
        if attempt:
            weights /= 1 + ((middles - lefts) / _ASTRAY) ** 2
        middles[-1], weights[-1] = buckle[0], _BUCKLE_WEIGHT
        lefts = np.linalg.solve(np.diag(weights) + stiffness, weights * middles)
        slopes = np.gradient(lefts, _ROW)
        band = webbing[np.abs(webbing[:, 0] - np.interp(webbing[:, 1], downs, lefts)) < _BAND]
        if not len(band):
            return None
    rows = np.rint(band[:, 1] / _ROW).astype(int)
    across = np.abs(band[:, 0] - np.interp(band[:, 1], downs, lefts)) / np.hypot(1, slopes[rows])
    half_width = 2 * np.median(across[weights[rows] >= np.median(weights[rows])])
    return Course(
        lefts, float(half_width * np.hypot(1, slopes[0])), float(np.quantile(band[:, 1], 0.01)), side
    )
