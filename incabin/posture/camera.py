"""Lenses and depth images: from a pixel of the upright colour image to a point in millimetres.

Pixel centres are at whole numbers. A camera's frame has x right, y down and z away from it.
"""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

Distortion = Literal["none", "brown_conrady", "inverse_brown_conrady", "modified_brown_conrady"]

_UNDISTORT_STEPS = 10
_FIRST_GUESSES_MM = (400, 600, 900, 1500)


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
        return self._distorted(points[..., :2] / points[..., 2:]) * self.focal_px + self.centre_px

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """The points at z = 1 that `project` takes to these pixels."""
        seen = slopes = (pixels - self.centre_px) / self.focal_px
        for _ in range(_UNDISTORT_STEPS if any(self.coefficients) else 0):
            slopes = slopes + seen - self._distorted(slopes)
        return np.concatenate([slopes, np.ones_like(slopes[..., :1])], axis=-1)

    def _distorted(self, slopes: np.ndarray) -> np.ndarray:
        if self.distortion == "none" or not any(self.coefficients):
            return slopes
        k1, k2, p1, p2, k3 = self.coefficients
        r2 = (slopes**2).sum(axis=-1, keepdims=True)
        radial = slopes * (1 + r2 * (k1 + r2 * (k2 + r2 * k3)))
        x, y = np.split(slopes if self.distortion == "brown_conrady" else radial, 2, axis=-1)
        tangential = [2 * p1 * x * y + p2 * (r2 + 2 * x * x), 2 * p2 * x * y + p1 * (r2 + 2 * y * y)]
        return radial + np.concatenate(tangential, axis=-1)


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

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """Through pixels of the upright colour image, (…, 2), at z = 1 in the upright camera's frame."""
        rays = self.colour_lens.rays(self._stored(pixels))
        for _ in range(self.quarter_turns):
            rays = rays[..., [1, 0, 2]] * [-1, 1, 1]
        return rays

    def z_mm(self, pixels: np.ndarray) -> np.ndarray:
        """The depth that the colour camera sees at its upright pixels; NaN where there is none."""
        stored = self._stored(pixels)
        if self.depth_camera is None:
            return self._raw_mm(stored)
        # Walk along each colour ray until it lands on the surface that the depth camera saw there.
        camera = self.depth_camera
        start, headings = (
            -camera.translation_mm @ camera.rotation,
            self.colour_lens.rays(stored) @ camera.rotation,
        )
        z_mm = np.multiply.outer(_FIRST_GUESSES_MM, np.ones(pixels.shape[:-1]))
        for _ in range(3):
            guess_mm = z_mm
            z_mm = (
                self._raw_mm(camera.lens.project(start + headings * guess_mm[..., None])) - start[2]
            ) / headings[..., 2]
        return np.fmin.reduce(np.where(np.abs(z_mm - guess_mm) < 0.03 * z_mm, z_mm, np.nan))

    def points_mm(self, pixels: np.ndarray) -> np.ndarray:
        return self.rays(pixels) * self.z_mm(pixels)[..., None]

    def _stored(self, pixels: np.ndarray) -> np.ndarray:
        u, v = pixels[..., 0], pixels[..., 1]
        last_u, last_v = self.colour_lens.width - 1, self.colour_lens.height - 1
        return np.stack(
            [(u, v), (v, last_v - u), (last_u - u, last_v - v), (last_u - v, u)][self.quarter_turns], axis=-1
        )

    def _raw_mm(self, pixels: np.ndarray) -> np.ndarray:
        pixels = np.rint(pixels)
        inside = ((pixels >= 0) & (pixels < self.raw.shape[::-1])).all(axis=-1)
        columns, rows = np.moveaxis(np.where(inside[..., None], pixels, 0).astype(int), -1, 0)
        raw = self.raw[rows, columns]
        return np.where(inside & (raw > 0), raw * self.unit_mm, np.nan)
