"""One frame's row of `frames.csv`. What was not measured is NaN, or is left out."""

import numpy as np

from incabin.posture.belt_fit import belt_fit
from incabin.posture.belt_geometry import BodyFrame
from incabin.posture.camera import DepthImage
from incabin.posture.columns import HEAD_COLUMNS, KEYPOINT_COLUMNS, TORSO_COLUMNS, Row
from incabin.posture.sighting import Sighting
from incabin.posture.skeleton import CHEST, HIPS, INDEX, KEYPOINTS, SHOULDERS, STERNUM
from incabin.posture.study import Setup
from incabin.posture.surface import keypoints_mm
from incabin.posture.torso import Torso, chest_of

BEHIND_SEAT_MM = 150
"""Someone whose chest is this far behind the seat point does not sit in that seat."""

SHOULDERS_MM = 120, 600
"""Shoulders that are nearer or further apart were not really found."""

_LEAST_VARIANCE = 0.25
"""Of a keypoint with the score 1, as a share of that of the heatmaps that training aims at."""


def measure(sighting: Sighting, depth: DepthImage | None, setup: Setup) -> Row:
    if not sighting.occupied:
        return {"status": "no_occupant"}
    pixels, points = sighting.found_pixels, np.full((len(KEYPOINTS), 3), np.nan)
    chest = chest_of(pixels)
    torso = Torso.fit(chest, depth, sighting.belt) if chest and depth else None
    if depth is not None:
        points = keypoints_mm(pixels, sighting.hidden, depth, torso)
    if torso and not sighting.labelled and not np.isnan(points[CHEST]).any():
        points[STERNUM] = _steadied_sternum_mm(points, sighting.scores, torso)
        pixels[STERNUM] = torso.depth.lens.project(points[STERNUM])
        sighting = sighting._replace(pixels=pixels)
    in_vehicle = positions(points, setup)
    if float(in_vehicle.get("torso_forward_mm", 0)) < -BEHIND_SEAT_MM:
        return {"status": "no_occupant"}
    width_mm = np.linalg.norm(np.subtract(*points[SHOULDERS]))
    impossible = chest is None or width_mm < SHOULDERS_MM[0] or width_mm > SHOULDERS_MM[1]
    if impossible and sighting.found[SHOULDERS].all():
        elsewhere = ~np.isin(range(len(KEYPOINTS)), CHEST)
        return measure(sighting._replace(found=sighting.found & elsewhere), depth, setup)
    belt = {} if sighting.belt is None else belt_fit(sighting.belt, pixels[HIPS], chest, torso, points, setup)
    return completed(belt | in_vehicle, sighting, points, setup)


def _steadied_sternum_mm(points: np.ndarray, scores: np.ndarray, torso: Torso) -> np.ndarray:
    """By its definition it lies midway between the shoulders. Each estimate counts as the model is sure."""
    left, right, own = 1 / scores[CHEST].clip(0.05, 1) - 1 + _LEAST_VARIANCE
    body = BodyFrame.of(points, torso)
    midway = body.places(points[SHOULDERS]).mean(axis=0, keepdims=True)
    return body.on_surface_mm(midway * own / (own + (left + right) / 4), torso)[0]


def completed(row: Row, sighting: Sighting, points: np.ndarray, setup: Setup) -> Row:
    """With the keypoints, and the first reason why something is missing."""
    pixels = sighting.found_pixels
    needed = [
        *SHOULDERS,
        STERNUM,
        *([INDEX[f"{setup.seat_side}_eye"]] if setup.head_restraint_point_mm else []),
    ]
    belted = row.get("belt_state", "none") not in ("none", "lap_only")
    reasons = {
        "no_keypoints": np.isnan(pixels[needed]).any(),
        "no_depth": np.isnan(points[needed]).any(),
        "no_belt_line": belted and np.isnan(row.get("belt_shoulder_distance_mm", np.nan)),
    }
    keypoints = zip(KEYPOINT_COLUMNS, np.c_[pixels, sighting.scores, points].ravel().tolist(), strict=True)
    return (
        row | dict(keypoints) | {"status": next((name for name, applies in reasons.items() if applies), "ok")}
    )


def positions(points: np.ndarray, setup: Setup) -> Row:
    """All that needs the calibration."""
    if not (setup.vehicle_axes and setup.seat_side):
        return {}
    axes = setup.vehicle_axes.forward_inboard_up(setup.seat_side)
    sternum, eye, hips = points[STERNUM], points[INDEX[f"{setup.seat_side}_eye"]], points[HIPS].mean(axis=0)
    forward, inboard, up = axes @ (sternum - hips)
    row = {
        "torso_lean_forward_deg": np.degrees(np.arctan2(forward, up)),
        "torso_lean_inboard_deg": np.degrees(np.arctan2(inboard, up)),
    }
    if seat := setup.seat_point_mm:
        row |= zip(TORSO_COLUMNS, axes @ (sternum - seat), strict=True)
        row["hip_forward_mm"] = axes[0] @ (hips - seat)
        if setup.fascia_forward_mm:
            row["head_to_fascia_mm"] = setup.fascia_forward_mm - axes[0] @ (eye - seat)
    if restraint := setup.head_restraint_point_mm:
        row |= zip(HEAD_COLUMNS, axes @ (eye - restraint), strict=True)
        row["head_to_restraint_mm"] = np.linalg.norm(eye - restraint)
    return {name: float(value) for name, value in row.items()}
