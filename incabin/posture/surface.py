"""Lifts keypoints to 3D from the surface around them: one depth pixel may be a hole, an edge or a hand."""

import numpy as np

from incabin.posture.camera import DepthImage
from incabin.posture.skeleton import CHEST, EYES, FACE, HIPS, SHOULDERS
from incabin.posture.torso import Torso

PATCH_RADIUS_MM = 18
SURFACE_TOLERANCE_MM = 20
BEHIND_BODY_MM = 300
"""Depth this far behind the chest is the cabin, seen past the body's edge."""
BEFORE_FACE_MM, BEHIND_FACE_MM = 50, 120
EYES_APART_MM = 75

_GRID = np.mgrid[-1:1:13j, -1:1:13j].reshape(2, -1).T
_PATCH = _GRID[(_GRID**2).sum(axis=1) <= 1]
_DESIGN = np.c_[np.ones(len(_PATCH)), _PATCH]
# The middle counts most; the rim decides only where the middle has no depth.
_WEIGHTS = (1 + (_PATCH**2).sum(axis=1) / 0.3**2) ** -3
_LEAST_SAMPLES = 8
_USUAL_DISTANCE_MM = 900
_LEAST_CHEST_SUPPORT, _LEAST_HIP_SUPPORT = 0.02, 0.2


def keypoints_mm(
    pixels: np.ndarray, hidden: np.ndarray, depth: DepthImage, torso: Torso | None
) -> np.ndarray:
    """(keypoint, 2) → (keypoint, 3), with NaN for those that are NaN or cannot be measured."""
    samples = patches_mm(np.where(hidden[:, None], np.nan, pixels), depth)
    if not np.isnan(samples[CHEST]).all():
        samples[samples > np.nanquantile(samples[CHEST], 0.75) + BEHIND_BODY_MM] = np.nan
    # No turn of the head puts one eye this far before the other, so it is a hand, and may be on the nose too.
    nearest_mm = np.sort(samples[EYES], axis=1)[:, len(_PATCH) // 5]
    if np.ptp(nearest_mm) > EYES_APART_MM:
        samples[FACE] = np.where(samples[FACE] > nearest_mm.max() - BEFORE_FACE_MM, samples[FACE], np.nan)
    if not np.isnan(front := samples[FACE[:3]]).all():
        behind_mm = samples[FACE] - np.nanmedian(front)
        samples[FACE] = np.where(
            (behind_mm > -BEFORE_FACE_MM) & (behind_mm < BEHIND_FACE_MM), samples[FACE], np.nan
        )
    points = depth.lens.rays(pixels) * centre_depths_mm(samples)[:, None]
    if torso is not None:
        points[CHEST] = torso.points_mm(pixels[CHEST], _LEAST_CHEST_SUPPORT)
        points[HIPS] = torso.points_mm(pixels[HIPS], _LEAST_HIP_SUPPORT)
        if np.isnan(
            points[SHOULDERS]
        ).all():  # Then what was fitted may be the arms, before cloth with no depth.
            points[CHEST + HIPS] = np.nan
    return points


def patches_mm(pixels: np.ndarray, depth: DepthImage) -> np.ndarray:
    """The depths around each pixel: (pixel, sample)."""
    return depth.z_mm(
        pixels[:, None] + _PATCH * PATCH_RADIUS_MM * np.mean(depth.lens.focal_px) / _USUAL_DISTANCE_MM
    )


def centre_depths_mm(samples: np.ndarray) -> np.ndarray:
    """The depth at each patch's centre, on a plane through the samples that agree with its median."""
    order = np.argsort(samples, axis=1)
    ordered = np.take_along_axis(samples, order, axis=1)
    cumulative = np.cumsum(np.sqrt(_WEIGHTS[order]) * ~np.isnan(ordered), axis=1)
    middle = ordered[np.arange(len(samples)), (cumulative >= cumulative[:, -1:] / 2).argmax(axis=1)]
    agreeing = np.abs(samples - middle[:, None]) < SURFACE_TOLERANCE_MM
    weights = agreeing * _WEIGHTS
    weighted = _DESIGN.T * (weights / weights.sum(axis=1, keepdims=True).clip(1e-9))[:, None]
    # The slopes are damped, so that samples on one side of a hole are not extrapolated far.
    normal = weighted @ _DESIGN + np.diag([1e-9, 0.01, 0.01])
    depths = np.linalg.solve(normal, weighted @ np.nan_to_num(samples)[..., None])[:, 0, 0]
    return np.where(agreeing.sum(axis=1) >= _LEAST_SAMPLES, depths, np.nan)
