"""The one shape that the cabin is made of, and where rays meet it.

The world is in metres, with its origin between the occupant's hips: x forward, y left, z up.
Arrays have a leading time axis, which may be of length 1.
"""

from dataclasses import dataclass
from enum import IntEnum, auto

import numpy as np
from numpy.typing import ArrayLike


class Material(IntEnum):
    OUTSIDE = 0
    TRIM = auto()
    SEAT = auto()
    STOWED_BELT = auto()
    PROP = auto()
    STRANGER = auto()
    STRANGER_SKIN = auto()
    BELT = auto()
    # From here on, the occupant.
    TRUNK = auto()
    UPPER_ARM = auto()
    SLEEVE = auto()
    TROUSERS = auto()
    SKIN = auto()
    HAIR = auto()
    EYE = auto()
    PUPIL = auto()
    LIPS = auto()


@dataclass(frozen=True)
class Frame:
    origin: np.ndarray  # (time, 3)
    axes: np.ndarray  # (time, 3, 3), an axis in each column

    def at(self, offset: ArrayLike) -> np.ndarray:
        return self.origin + (self.axes @ np.asarray(offset, float)[..., None])[..., 0]


WORLD = Frame(np.zeros((1, 3)), np.eye(3)[None])


@dataclass(frozen=True)
class Capsule:
    """An ellipsoid swept along its third axis."""

    frame: Frame
    radii: np.ndarray
    half_length: np.ndarray  # (time,)
    material: Material

    def corners(self) -> np.ndarray:
        signs = np.array(np.meshgrid([-1, 1], [-1, 1], [-1, 1])).reshape(3, 8)
        extent = self.radii + self.half_length[:, None] * [0, 0, 1]
        return (self.frame.origin[..., None] + self.frame.axes @ (extent[..., None] * signs)).swapaxes(1, 2)

    def to_unit(self) -> np.ndarray:
        """The matrices under which the ellipsoid is the unit sphere."""
        return self.frame.axes.swapaxes(1, 2) / self.radii[:, None]


def blob(
    frame: Frame, offset: ArrayLike, radii: ArrayLike, material: Material, half_length: float = 0
) -> Capsule:
    return Capsule(Frame(frame.at(offset), frame.axes), np.asarray(radii), np.array([half_length]), material)


def limb(start: ArrayLike, end: ArrayLike, radii: ArrayLike, material: Material) -> Capsule:
    """From one point to another. Its first radius points as nearly forward as it can."""
    start, end = np.broadcast_arrays(np.atleast_2d(start), np.atleast_2d(end))
    along = unit(end - start)
    across = unit(np.cross(along, [1, 0.01, 0.01]))
    axes = np.stack([np.cross(across, along), across, along], axis=-1)
    half_length = np.linalg.norm(end - start, axis=-1) / 2
    return Capsule(Frame((start + end) / 2, axes), np.broadcast_to(radii, 3), half_length, material)


@np.errstate(invalid="ignore", divide="ignore")
def first_hit(start: np.ndarray, heading: np.ndarray, half_length: np.ndarray) -> np.ndarray:
    """How many headings from `start` a ray enters a unit capsule, or NaN. Coordinates are on the first axis.

    Where the ray enters the endless cylinder, held between the capsule's ends, is the centre of the one
    unit sphere that it has to be tested against.
    """
    (x, y, z), (dx, dy, dz) = start, heading
    a, b, c = dx * dx + dy * dy, x * dx + y * dy, x * x + y * y - 1
    z = z - np.clip(z - dz * (b + np.sqrt(b * b - a * c)) / a, -half_length, half_length)
    a, b, c = a + dz * dz, b + z * dz, c + z * z
    return -(b + np.sqrt(b * b - a * c)) / a


def surface_points(capsules: list[Capsule], starts: np.ndarray, heading: np.ndarray) -> np.ndarray:
    """Where parallel rays from `starts`, (time, ray, 3), first meet any of the capsules; NaN for a miss."""
    distances = [
        first_hit(
            np.einsum("tij,trj->itr", capsule.to_unit(), starts - capsule.frame.origin[:, None]),
            np.einsum("tij,tj->it", capsule.to_unit(), heading)[..., None],
            capsule.half_length[:, None] / capsule.radii[2],
        )
        for capsule in capsules
    ]
    return starts + np.fmin.reduce(distances)[..., None] * heading[:, None]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def rotation(roll: ArrayLike, pitch: ArrayLike, yaw: ArrayLike) -> np.ndarray:
    """In degrees. Positive roll leans to the right, pitch forwards, and yaw turns to the left."""
    angles = np.radians(np.broadcast_arrays(*np.atleast_1d(roll, pitch, yaw)))
    turns = np.tile(np.eye(3), (*angles.shape, 1, 1))
    for axis, (turn, angle) in enumerate(zip(turns, angles, strict=True)):
        i, j = (axis + 1) % 3, (axis + 2) % 3
        turn[:, i, i] = turn[:, j, j] = np.cos(angle)
        turn[:, j, i], turn[:, i, j] = np.sin(angle), -np.sin(angle)
    return turns[0] @ turns[1] @ turns[2]
