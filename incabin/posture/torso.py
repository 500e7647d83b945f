"""The front of the torso as a whole surface, with holes filled and what lies before it taken away."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from incabin.posture.camera import DepthImage
from incabin.posture.skeleton import SHOULDERS, STERNUM

IN_FRONT_MM = 32.0
"""Depth this far before the torso's rough shape is a hand, an arm or the chin,"""
BEHIND_MM = 90
"""and this far behind it, the seat."""

_PITCH = 0.05
_LEFTS, _DOWNS = np.arange(-30, 31) * _PITCH, np.arange(-4, 67) * _PITCH
_GRID = np.stack(np.meshgrid(_LEFTS, _DOWNS), axis=-1)
_CORE = (np.abs(_GRID[..., 0]) < np.where(_GRID[..., 1] < 0.3, 1.1, 0.83)) & (
    np.abs(_GRID[..., 1] - 1) < 1.08
)
_CORE[::2], _CORE[:, ::2] = False, False
_LEAST_CORE_SHARE = 0.1
_FILL_SIGMAS = (7, 2.5, 0.8)


def _terms(places: np.ndarray) -> np.ndarray:
    left, down = places[..., 0], places[..., 1] - 1
    # The ribs curve away as far as the torso's sides, and the shoulders less. Beyond them lie the arms.
    round_off, neckline = np.minimum(left**2, 0.9), np.exp(-3 * (down + 1).clip(0))
    terms = left, down, round_off, down.clip(max=1.3) ** 2, left * down, neckline, neckline * round_off
    return np.stack([np.ones_like(left), *terms], axis=-1)


_TERMS = _terms(_GRID)
_USUAL_SHAPE_MM = np.array([0, 0, 0, 55, 0, 0, 22, -20])
_SHAPE_STIFFNESS = np.diag([0, 0, 0, 0.5, 2, 2, 2, 0.1])


@dataclass(frozen=True)
class Chest:
    """The image in the body's terms: half shoulder widths to the occupant's left of the sternum, and down."""

    sternum: np.ndarray
    shoulders: np.ndarray  # (2, 2): left, right

    @cached_property
    def _axes(self) -> np.ndarray:
        left = (self.shoulders[0] - self.shoulders[1]) / 2
        return np.stack([left, np.array([-left[1], left[0]]) * (1 if left[0] >= 0 else -1)])

    @property
    def unit_px(self) -> float:
        return float(np.linalg.norm(self._axes[0]))

    def places(self, pixels: np.ndarray) -> np.ndarray:
        return (pixels - self.sternum) @ self._axes.T / self.unit_px**2

    def pixels(self, places: np.ndarray) -> np.ndarray:
        return self.sternum + places @ self._axes


def chest_of(pixels: np.ndarray) -> Chest | None:
    """A sternum or one shoulder that is out of view is placed by the other two."""
    shoulders, sternum = pixels[SHOULDERS], pixels[STERNUM]
    shoulders = np.where(np.isnan(shoulders), 2 * sternum - shoulders[::-1], shoulders)
    # The camera faces the occupant, so their left shoulder is on the image's right, with the sternum between.
    if not shoulders[0, 0] - shoulders[1, 0] > 4:
        return None
    chest = Chest(np.where(np.isnan(sternum), shoulders.mean(axis=0), sternum), shoulders)
    return chest if np.abs(chest.places(shoulders.mean(axis=0))).max() < 0.7 else None


@dataclass(frozen=True)
class Torso:
    chest: Chest
    depth: DepthImage
    surface_mm: np.ndarray
    support: np.ndarray
    """The share of the surface around each place that was really seen."""

    @classmethod
    def fit(cls, chest: Chest, depth: DepthImage, belt: np.ndarray | None) -> Torso | None:
        pixels = chest.pixels(_GRID)
        seen_mm = depth.z_mm(pixels)
        if (rough_mm := _rough_shape_mm(seen_mm)) is None:
            return None
        behind_mm = seen_mm - rough_mm
        webbing = (
            np.zeros_like(_CORE)
            if belt is None
            else _sampled(belt.view(np.uint8), pixels, cv2.INTER_NEAREST) > 0
        )
        on_body = ((behind_mm < BEHIND_MM) & ~_covered(behind_mm, webbing)).astype(np.float32)
        relief_mm, filled_mm = np.nan_to_num(behind_mm).astype(np.float32), np.zeros_like(on_body)
        supports = [cv2.GaussianBlur(on_body, None, sigma) for sigma in _FILL_SIGMAS]
        for sigma, support in zip(_FILL_SIGMAS, supports, strict=True):
            filled_mm += cv2.GaussianBlur(on_body * (relief_mm - filled_mm), None, sigma) / (support + 0.02)
        return cls(chest, depth, (rough_mm + filled_mm).astype(np.float32), supports[0])

    def points_mm(self, pixels: np.ndarray, least_support: float = 0) -> np.ndarray:
        """The body's surface behind these pixels, (point, 2), whatever hides it."""
        cells = (self.chest.places(pixels) - _GRID[0, 0]) / _PITCH
        known = cells[:, 1] < (len(_DOWNS) if least_support else np.inf)
        cells = np.nan_to_num(cells)[None]
        z_mm, support = (
            _sampled(plane, cells, cv2.INTER_LINEAR)[0] for plane in (self.surface_mm, self.support)
        )
        return (
            self.depth.lens.rays(pixels) * np.where(known & (support >= least_support), z_mm, np.nan)[:, None]
        )


def _covered(behind_mm: np.ndarray, webbing: np.ndarray) -> np.ndarray:
    """What is clearly in front, with its rim: there the camera makes up depths between it and the body."""
    # Nothing lies before webbing that can be seen, so there the body may stand out further.
    covered = behind_mm < -IN_FRONT_MM * (1 + webbing)
    rim = (behind_mm < -IN_FRONT_MM / 3) & ~webbing | np.isnan(behind_mm)
    for reach in (rim, rim, rim, ~webbing):
        covered |= (cv2.dilate(covered.view(np.uint8), None) > 0) & reach
    return covered


def _sampled(plane: np.ndarray, at: np.ndarray, interpolation: int) -> np.ndarray:
    return cv2.remap(plane, at.astype(np.float32), None, interpolation, borderMode=cv2.BORDER_REPLICATE)


def _rough_shape_mm(seen_mm: np.ndarray) -> np.ndarray | None:
    """A smooth surface through the far side of the samples: arms can hide most of a chest, from the front."""
    known = _CORE & ~np.isnan(seen_mm)
    if known.sum() < _LEAST_CORE_SHARE * _CORE.sum():
        return None
    terms = _TERMS[known]
    z_mm = seen_mm[known] - terms @ _USUAL_SHAPE_MM
    weights = (np.abs(z_mm - np.median(z_mm)) < 300).astype(float)
    for tolerance_mm in (60, 40, 25, 18, 14, 12, 12):
        normal = (
            (terms.T * weights) @ terms
            + _SHAPE_STIFFNESS * weights.sum() / 50
            + 1e-6 * np.eye(terms.shape[1])
        )
        shape = np.linalg.solve(normal, (terms.T * weights) @ z_mm)
        behind_mm = z_mm - terms @ shape
        weights = np.exp(-0.5 * (behind_mm / np.where(behind_mm < 0, tolerance_mm, 3 * tolerance_mm)) ** 2)
    return _TERMS @ (shape + _USUAL_SHAPE_MM) if weights.sum() >= _LEAST_CORE_SHARE * _CORE.sum() else None
