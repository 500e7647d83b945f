"""One frame's row of `frames.csv`. What was not measured is NaN."""

import cv2
import numpy as np

from incabin.posture.belt import BeltFit, Chest, fit_belt, line_mm, shoulder_distance_mm
from incabin.posture.camera import DepthImage
from incabin.posture.sighting import Sighting
from incabin.posture.skeleton import INDEX, KEYPOINTS, SHOULDERS, STERNUM
from incabin.posture.study import Setup
from incabin.posture.surface import keypoints_mm

Row = dict[str, float | str]

BELT_COLUMNS = ("belt_shoulder_distance_mm", "shoulder_belt_score_mm")
TORSO_COLUMNS, HEAD_COLUMNS = (
    tuple(f"{part}_{axis}_mm" for axis in ("forward", "inboard", "up")) for part in ("torso", "head")
)
MEASUREMENTS = (*BELT_COLUMNS, *TORSO_COLUMNS, *HEAD_COLUMNS)
KEYPOINT_COLUMNS = tuple(
    f"{name}_{field}" for name in KEYPOINTS for field in ("u", "v", "score", "x_mm", "y_mm", "z_mm")
)
COLUMNS = ("frame", "time_s", "status", "belt_state", *MEASUREMENTS, *KEYPOINT_COLUMNS)

_BELT_SAMPLES = 2000
_LEAST_BELT_SHARE = 0.002
"""Of the image, where there are no shoulders to judge the webbing's size by."""


def measure(sighting: Sighting, depth: DepthImage | None, setup: Setup) -> Row:
    if not sighting.occupied:
        return {"status": "no_occupant"}
    pixels = sighting.found_pixels
    points = np.full((len(KEYPOINTS), 3), np.nan)
    if depth is not None:
        points = keypoints_mm(np.where(sighting.hidden[:, None], np.nan, pixels), depth)
    row: Row = dict(
        zip(KEYPOINT_COLUMNS, np.c_[pixels, sighting.scores, points].ravel().tolist(), strict=True)
    )

    needed = [*SHOULDERS, STERNUM]
    if setup.vehicle_axes and setup.seat_side:
        axes = setup.vehicle_axes.forward_inboard_up(setup.seat_side)
        for columns, keypoint, origin in (
            (TORSO_COLUMNS, STERNUM, setup.seat_point_mm),
            (HEAD_COLUMNS, INDEX[f"{setup.seat_side}_eye"], setup.head_restraint_point_mm),
        ):
            if origin:
                row |= zip(columns, (axes @ (points[keypoint] - origin)).tolist(), strict=True)
                needed.append(keypoint)

    belt_unmeasured = False
    if sighting.belt is not None:
        fit = _belt_fit(sighting.belt, pixels, setup)
        distances = _belt_distances_mm(fit, points, depth)
        row |= {"belt_state": fit.state, **dict(zip(BELT_COLUMNS, distances, strict=True))}
        belt_unmeasured = fit.state not in ("none", "lap_only") and bool(np.isnan(distances[0]))

    reasons = {
        "no_keypoints": np.isnan(pixels[needed]).any(),
        "no_depth": np.isnan(points[needed]).any(),
        "no_belt_line": belt_unmeasured,
    }
    return row | {"status": next((reason for reason, applies in reasons.items() if applies), "ok")}


def _belt_fit(mask: np.ndarray, pixels: np.ndarray, setup: Setup) -> BeltFit:
    webbing = cv2.findNonZero(mask.view(np.uint8))
    if webbing is None:
        return BeltFit("none")
    shoulders = pixels[SHOULDERS]
    if not np.linalg.norm(shoulders[0] - shoulders[1]) > 1:
        return BeltFit("worn" if len(webbing) > _LEAST_BELT_SHARE * mask.size else "none")
    sternum = shoulders.mean(axis=0) if np.isnan(pixels[STERNUM, 0]) else pixels[STERNUM]
    every = 1 + len(webbing) // _BELT_SAMPLES
    return fit_belt(
        webbing.reshape(-1, 2)[::every].astype(float), every, Chest(sternum, shoulders), setup.seat_side
    )


def _belt_distances_mm(fit: BeltFit, points: np.ndarray, depth: DepthImage | None) -> tuple[float, float]:
    if fit.pixels is None or depth is None:
        return np.nan, np.nan
    shoulder, other = points[SHOULDERS if fit.side == "left" else SHOULDERS[::-1]]
    sternum, line = points[STERNUM], line_mm(depth.points_mm(fit.pixels))
    distance = (
        np.nan
        if line is None
        else shoulder_distance_mm(line, shoulder, sternum if np.isnan(other[0]) else other)
    )
    # A share of the way in the image is another share in 3D, where the two ends differ in depth.
    share = (
        fit.inboard_edge * sternum[2] / (fit.inboard_edge * sternum[2] + (1 - fit.inboard_edge) * shoulder[2])
    )
    return distance, np.nan if fit.state == "under_arm" else float(share * np.linalg.norm(shoulder - sternum))
