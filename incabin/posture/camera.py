"""Lenses and depth images: from a pixel of the upright colour image to a point in millimetres.

Pixel centres are at whole numbers. A camera's frame has x right, y down and z away from it.
"""

from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Literal

import numpy as np

Distortion = Literal["none", "brown_conrady", "inverse_brown_conrady", "modified_brown_conrady"]

_UNDISTORT_STEPS = 10
_FIRST_GUESSES_MM = np.array([400, 600, 900, 1500], np.float32)


@dataclass(frozen=True)
class Lens:
    """Intrinsics, with the RealSense SDK's distortion models."""

    width: int
    height: int
    focal_px: tuple[float, float]
    centre_px: tuple[float, float]
    distortion: Distortion = "none"
    coefficients: tuple[float, ...] = (0, 0, 0, 0, 0)

    def project(self, points: np.ndarray) -> np.ndarray:
        return np.stack(
            self.pixel_at(points[..., 0] / points[..., 2], points[..., 1] / points[..., 2]), axis=-1
        )

    def pixel_at(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the points (x, y, 1) are seen."""
        x, y = self._distorted(x, y)
        return x * self.focal_px[0] + self.centre_px[0], y * self.focal_px[1] + self.centre_px[1]

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """The points at z = 1 that `project` takes to these pixels."""
        seen_x, seen_y = x, y = [(pixels[..., i] - self.centre_px[i]) / self.focal_px[i] for i in (0, 1)]
        for _ in range(_UNDISTORT_STEPS if any(self.coefficients) else 0):
            bent_x, bent_y = self._distorted(x, y)
            x, y = x + seen_x - bent_x, y + seen_y - bent_y
        return np.stack([x, y, np.ones_like(x)], axis=-1)

    def turned(self) -> Lens:
        """For the image turned clockwise by a quarter."""
        k1, k2, p1, p2, k3 = self.coefficients
        centre = self.height - 1 - self.centre_px[1], self.centre_px[0]
        return Lens(
            self.height, self.width, self.focal_px[::-1], centre, self.distortion, (k1, k2, p2, -p1, k3)
        )

    def _distorted(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.distortion == "none" or not any(self.coefficients):
            return x, y
        k1, k2, p1, p2, k3 = self.coefficients
        r2 = x * x + y * y
        radial = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
        a, b = (x, y) if self.distortion == "brown_conrady" else (x * radial, y * radial)
        return (
            x * radial + 2 * p1 * a * b + p2 * (r2 + 2 * a * a),
            y * radial + 2 * p2 * a * b + p1 * (r2 + 2 * b * b),
        )


@dataclass(frozen=True)
class DepthCamera:
    """A depth camera beside the colour camera: colour point = rotation @ depth point + translation."""

    lens: Lens
    rotation: np.ndarray = field(default_factory=lambda: np.eye(3))
    translation_mm: np.ndarray = field(default_factory=lambda: np.zeros(3))


@dataclass(frozen=True)
class DepthImage:
    """Raw depth. Only the pixels that are asked for are ever turned upright, aligned and lifted."""

    raw: np.ndarray
    unit_mm: float
    colour_lens: Lens
    depth_camera: DepthCamera | None = None
    """None if the depth is aligned to the colour image already."""
    quarter_turns: int = 0
    """Clockwise, from the stored images to the upright ones."""

    @cached_property
    def lens(self) -> Lens:
        """Of the upright colour image."""
        return reduce(lambda lens, _: lens.turned(), range(self.quarter_turns), self.colour_lens)

    @property
    def size(self) -> tuple[int, int]:
        return self.lens.height, self.lens.width

    def z_mm(self, pixels: np.ndarray) -> np.ndarray:
        """The depth that the colour camera sees at its upright pixels; NaN where there is none."""
        stored = self._stored(pixels)
        if self.depth_camera is None:
            return self._raw_mm(stored[..., 0], stored[..., 1])
        # Walk along each colour ray until it lands on the surface that the depth camera saw there.
        camera = self.depth_camera
        start_x, start_y, start_z = (-camera.translation_mm @ camera.rotation).tolist()
        x, y, z = np.tensordot(camera.rotation, self.colour_lens.rays(stored), (0, -1)).astype(np.float32)
        z_mm = np.multiply.outer(_FIRST_GUESSES_MM, np.ones_like(z))
        for _ in range(3):
            guess_mm, ahead_mm = z_mm, start_z + z * z_mm
            seen_at = camera.lens.pixel_at((start_x + x * z_mm) / ahead_mm, (start_y + y * z_mm) / ahead_mm)
            z_mm = (self._raw_mm(*seen_at) - start_z) / z
        return np.fmin.reduce(np.where(np.abs(z_mm - guess_mm) < 0.03 * z_mm, z_mm, np.nan))

    def points_mm(self, pixels: np.ndarray) -> np.ndarray:
        return self.lens.rays(pixels) * self.z_mm(pixels)[..., None]

    def all_pixels(self) -> np.ndarray:
        """(height, width, 2)"""
        return np.moveaxis(np.indices(self.size, np.float32)[::-1], 0, -1)

    def _stored(self, pixels: np.ndarray) -> np.ndarray:
        u, v = pixels[..., 0], pixels[..., 1]
        last_u, last_v = self.colour_lens.width - 1, self.colour_lens.height - 1
        return np.stack(
            [(u, v), (v, last_v - u), (last_u - u, last_v - v), (last_u - v, u)][self.quarter_turns], axis=-1
        )

    def _raw_mm(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        (height, width), u, v = self.raw.shape, np.rint(u), np.rint(v)
        inside = (u >= 0) & (u < width) & (v >= 0) & (v < height)
        raw = self.raw.take(np.where(inside, v * width + u, 0).astype(np.intp))
        return np.where(inside & (raw > 0), raw * np.float32(self.unit_mm), np.nan)
