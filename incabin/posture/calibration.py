"""From pixels picked on an empty seat to the seat's points and the vehicle's axes."""

from dataclasses import dataclass

import numpy as np

from incabin.io.errors import UserError
from incabin.posture.camera import DepthImage
from incabin.posture.surface import centre_depths_mm, patches_mm

LEAST_BASELINE_MM = 80

Pixels = list[tuple[float, float]]


@dataclass(frozen=True)
class Picks:
    """Of the upright image. Seat and restraint take a point on their centre line, or a mirror pair."""

    seat: Pixels
    head_restraint: Pixels
    level: Pixels
    """Two points at the same height, the first behind the second."""


def calibration(picks: Picks, depth: DepthImage, tilt_deg: float | None) -> dict[str, object]:
    """The keys of a study file's entry. With no mirror pair, the camera is taken to look straight back."""
    entry: dict[str, object] = {}
    across = np.zeros(3)
    for key, pixels in (("seat_point_mm", picks.seat), ("head_restraint_point_mm", picks.head_restraint)):
        if not pixels:
            continue
        (point, *_) = ends = _lifted(pixels, depth)
        if len(pixels) == 2:
            sideways = _baseline(ends[np.argsort(ends[:, 0])], "A mirror pair's points")
            # On the surface midway between them. A camera to one side sees that spot off the centre line.
            (point,) = _lifted([depth.lens.project(ends.mean(axis=0)).tolist()], depth)
            point -= ((point - ends.mean(axis=0)) @ _unit(sideways)) * _unit(sideways)
            across += sideways
        entry[key] = point.round(1).tolist()
    left = _unit(across) if across.any() else np.array([1.0, 0, 0])
    if picks.level:
        forward = _baseline(_lifted(picks.level, depth), "The level points")
        forward = _baseline(np.array([(forward @ left) * left, forward]), "Along the car, the level points")
        up = _unit(np.cross(forward, left))
        if up[1] > 0:
            raise UserError(
                "These level points would turn the car upside down. Give the one further back first."
            )
    else:
        assert tilt_deg is not None
        ahead = _unit(np.array([0, 0, 1]) - left[2] * left)
        sine = np.sin(np.radians(tilt_deg)) / ahead[2]
        up = np.cross(left, ahead) * np.sqrt(max(0, 1 - sine**2)) - ahead * sine
    axes = {"forward": np.cross(left, up), "up": up}
    return entry | {"vehicle_axes": {name: axis.round(5).tolist() for name, axis in axes.items()}}


def _lifted(pixels: Pixels, depth: DepthImage) -> np.ndarray:
    at = np.array(pixels, float)
    points = depth.lens.rays(at) * centre_depths_mm(patches_mm(at, depth))[:, None]
    for (u, v), point in zip(at, points, strict=True):
        if np.isnan(point[2]) or not (0 <= u < depth.size[1] and 0 <= v < depth.size[0]):
            raise UserError(
                f"The upright {depth.size[1]}x{depth.size[0]} image has no depth at {u:.0f},{v:.0f}. "
                "Pick another point, or another --frame."
            )
    return points


def _baseline(ends: np.ndarray, what: str) -> np.ndarray:
    start, end = ends
    if (length := np.linalg.norm(end - start)) < LEAST_BASELINE_MM:
        raise UserError(f"{what} are {length:.0f} mm apart. Pick two at least {LEAST_BASELINE_MM} mm apart.")
    return end - start


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)
