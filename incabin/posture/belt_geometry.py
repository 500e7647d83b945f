"""The shoulder belt in 3D. It lies on the body, so it needs no depth of its own."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from incabin.posture.belt import FITTED_SPAN, Course
from incabin.posture.skeleton import HIPS, STERNUM
from incabin.posture.torso import Torso

_STATIONS = 65
_FLANK = 1.0
"""Here a belt under the arm leaves the front of the body."""
_MIDLINE = np.array([[0, 0.0], [0, 2.1]])


@dataclass(frozen=True)
class BodyFrame:
    """Half shoulder widths from the sternum: to the occupant's left, down the torso, and out of the chest."""

    origin_mm: np.ndarray
    axes: np.ndarray  # a row each
    unit_mm: float

    @classmethod
    def of(cls, points_mm: np.ndarray, torso: Torso) -> BodyFrame:
        across = np.subtract(*torso.points_mm(torso.chest.shoulders))
        top, belly = torso.points_mm(torso.chest.pixels(_MIDLINE))
        hips = points_mm[HIPS].mean(axis=0)
        left = across / np.linalg.norm(across)
        down = (belly if np.isnan(hips).any() else hips) - top
        down -= (down @ left) * left
        down /= np.linalg.norm(down)
        origin = top if np.isnan(points_mm[STERNUM]).any() else points_mm[STERNUM]
        return cls(origin, np.stack([left, down, np.cross(down, left)]), float(np.linalg.norm(across) / 2))

    def places(self, points_mm: np.ndarray) -> np.ndarray:
        return (points_mm - self.origin_mm) @ self.axes[:2].T / self.unit_mm

    def on_surface_mm(self, places: np.ndarray, torso: Torso) -> np.ndarray:
        """Where the body's surface is before or behind each place."""
        flat = points = self.origin_mm + self.unit_mm * places @ self.axes[:2]
        for _ in range(3):
            seen = torso.points_mm(torso.depth.lens.project(points))
            points = flat + np.outer((seen - flat) @ self.axes[2], self.axes[2])
        return points


class Line(NamedTuple):
    point_mm: np.ndarray
    direction: np.ndarray

    @classmethod
    def through(cls, points_mm: np.ndarray) -> Line:
        """The paper's Eq. 1."""
        centre = points_mm.mean(axis=0)
        return cls(centre, np.linalg.svd(points_mm - centre, full_matrices=False)[2][0])

    def nearest_mm(self, point_mm: np.ndarray) -> np.ndarray:
        return self.point_mm + ((point_mm - self.point_mm) @ self.direction) * self.direction


def curve_mm(course: Course, body: BodyFrame, torso: Torso, *, under_arm: bool) -> np.ndarray:
    """Evenly spaced points along the belt's middle, down the chest."""
    down = np.linspace(0, FITTED_SPAN, _STATIONS)
    if under_arm:
        down = np.linspace(down[np.argmax(np.abs(course.left_at(down)) < _FLANK)], FITTED_SPAN, _STATIONS)
    return body.on_surface_mm(np.c_[course.left_at(down), down], torso)


def distance_to_curve_mm(point_mm: np.ndarray, curve: np.ndarray) -> float:
    starts, steps = curve[:-1], np.diff(curve, axis=0)
    along = (((point_mm - starts) * steps).sum(axis=1) / (steps**2).sum(axis=1)).clip(0, 1)
    return float(np.linalg.norm(starts + along[:, None] * steps - point_mm, axis=1).min())
