"""A pinhole camera that casts a ray through each pixel."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from incabin.synthetic.shapes import Capsule, Material, first_hit, rotation, unit

FAR_M = 4.0
_NEAR_M = 0.05


class View(NamedTuple):
    depth: np.ndarray  # (time, height, width), in metres
    materials: np.ndarray


@dataclass(frozen=True)
class Camera:
    position: np.ndarray
    axes: np.ndarray  # the columns are right, down and ahead
    height: int
    width: int
    focal_px: float
    centre_px: np.ndarray

    @classmethod
    def mounted(
        cls,
        rng: np.random.Generator,
        position: ArrayLike,
        target: ArrayLike,
        size: tuple[int, int],
        field_deg: float,
    ) -> Camera:
        """Aimed at `target`, as well as a hand can. `field_deg` is along the longer side."""
        ahead = unit(np.subtract(target, position))
        right = unit(np.cross(ahead, [0, 0, 1]))
        axes = (
            np.stack([right, np.cross(ahead, right), ahead], axis=1) @ rotation(*rng.uniform(-2.5, 2.5, 3))[0]
        )
        focal_px = max(size) / 2 / np.tan(np.radians(field_deg) / 2)
        centre_px = (np.array(size[::-1]) - 1) / 2 * rng.uniform(0.98, 1.02, 2)
        return cls(np.add(position, rng.uniform(-0.02, 0.02, 3)), axes, *size, float(focal_px), centre_px)

    def moved(self, offset: ArrayLike) -> Camera:
        return replace(self, position=self.position + self.axes @ offset)

    def local(self, points: np.ndarray) -> np.ndarray:
        return (points - self.position) @ self.axes

    def pixels(self, points: np.ndarray) -> np.ndarray:
        local = self.local(points)
        return self.centre_px + self.focal_px * local[..., :2] / local[..., 2:]

    @cached_property
    def slopes(self) -> tuple[np.ndarray, np.ndarray]:
        """How far right each column's rays go for a metre ahead, and how far down each row's."""
        right = (np.arange(self.width) - self.centre_px[0]) / self.focal_px
        down = (np.arange(self.height) - self.centre_px[1]) / self.focal_px
        return right.astype(np.float32), down.astype(np.float32)[:, None]

    def rays(
        self, matrices: np.ndarray, rows: slice = slice(None), columns: slice = slice(None)
    ) -> np.ndarray:
        """Each pixel's ray under (time, i, 3) matrices: (i, time, height, width)."""
        m = (matrices @ self.axes).astype(np.float32).transpose(2, 1, 0)[..., None, None]
        return m[0] * self.slopes[0][columns] + (m[1] * self.slopes[1][rows] + m[2])

    def cast(self, capsules: list[Capsule], behind: View | None = None, times: int = 1) -> View:
        shape = (times, self.height, self.width)
        behind = behind or View(np.array(FAR_M, np.float32), np.array(Material.OUTSIDE, np.uint8))
        depth, materials = (np.broadcast_to(plane, shape).copy() for plane in behind)
        for capsule in capsules:
            if (window := self._window(capsule)) is None:
                continue
            to_unit = capsule.to_unit()
            start = (to_unit @ (self.position - capsule.frame.origin)[..., None])[..., 0].T
            hit = first_hit(
                start.astype(np.float32)[..., None, None],
                self.rays(to_unit, *window),
                (capsule.half_length / capsule.radii[2]).astype(np.float32)[:, None, None],
            )
            nearer = (hit < depth[:, *window]) & (hit > _NEAR_M)
            np.copyto(depth[:, *window], hit, where=nearer)
            materials[:, *window][nearer] = capsule.material
        return View(depth, materials)

    def _window(self, capsule: Capsule) -> tuple[slice, slice] | None:
        corners = capsule.corners().reshape(-1, 3)
        in_front = self.local(corners)[:, 2] > _NEAR_M
        if not in_front.any():
            return None
        if not in_front.all():
            return slice(None), slice(None)
        pixels, size = self.pixels(corners), (self.width, self.height)
        (left, top), (right, bottom) = np.clip([pixels.min(0), pixels.max(0) + 1], 0, size).astype(int)
        return (slice(top, bottom), slice(left, right)) if left < right and top < bottom else None
