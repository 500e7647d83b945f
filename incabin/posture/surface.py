"""Lifts keypoints to 3D from the surface around them: one depth pixel may be a hole, an edge or a hand."""

import numpy as np

from incabin.posture.camera import DepthImage
from incabin.posture.skeleton import FACE, SHOULDERS, STERNUM

PATCH_RADIUS_MM = 12
SURFACE_TOLERANCE_MM = 20
BEHIND_BODY_MM, BEHIND_FACE_MM = 300, 120
"""Depth this far behind the chest, or behind the nose and eyes, is the cabin seen past the body's edge."""
CHEST_RELIEF_MM = 55
"""A sternum that stands further than this from the line between the shoulders has a hand on it or on them."""

_GRID = np.mgrid[-1:1:9j, -1:1:9j].reshape(2, -1).T
_PATCH = _GRID[(_GRID**2).sum(axis=1) <= 1]
_LEAST_SAMPLES = 6
_USUAL_DISTANCE_MM = 900


def keypoints_mm(pixels: np.ndarray, depth: DepthImage) -> np.ndarray:
    """(keypoint, 2) → (keypoint, 3), with NaN for those that are NaN or cannot be measured."""
    patch_px = _PATCH * PATCH_RADIUS_MM * depth.colour_lens.focal_px[0] / _USUAL_DISTANCE_MM
    samples = depth.z_mm(pixels[:, None] + patch_px)
    for anchors, part, thickness_mm in (
        ([*SHOULDERS, STERNUM], slice(None), BEHIND_BODY_MM),
        (FACE[:3], FACE, BEHIND_FACE_MM),
    ):
        if not np.isnan(samples[anchors]).all():
            furthest_mm = np.nanmedian(samples[anchors]) + thickness_mm
            samples[part] = np.where(samples[part] > furthest_mm, np.nan, samples[part])
    points = depth.rays(pixels) * np.array([_centre_depth_mm(patch) for patch in samples])[:, None]
    return _without_covered_chest(points)


def _centre_depth_mm(samples: np.ndarray) -> float:
    """The depth at the patch's centre, on a plane through the samples that agree with the middle one."""
    valid = np.sort(samples[~np.isnan(samples)])
    if len(valid) < _LEAST_SAMPLES:
        return np.nan
    middle = valid[(len(valid) - 1) // 2]
    agreeing = np.abs(samples - middle) < SURFACE_TOLERANCE_MM
    if agreeing.sum() < _LEAST_SAMPLES:
        return np.nan
    design = np.c_[np.ones(agreeing.sum()), _PATCH[agreeing]]
    # The slopes are damped, so that samples on one side of a hole are not extrapolated far.
    normal = design.T @ design + np.diag([0, 1, 1])
    return float(np.linalg.solve(normal, design.T @ samples[agreeing])[0])


def _without_covered_chest(points: np.ndarray) -> np.ndarray:
    relief_mm = points[SHOULDERS, 2].mean() - points[STERNUM, 2]
    if relief_mm > CHEST_RELIEF_MM:
        points[STERNUM] = np.nan
    elif relief_mm < -CHEST_RELIEF_MM:
        points[SHOULDERS[points[SHOULDERS, 2].argmin()]] = np.nan
    return points
