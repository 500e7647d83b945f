"""The paper's own measurements (its Section II-E), for comparison: `analyze --method paper`."""

import numpy as np

from incabin.posture.belt_geometry import Line
from incabin.posture.camera import DepthImage
from incabin.posture.columns import HEAD_COLUMNS, TORSO_COLUMNS, Row
from incabin.posture.measurements import completed, positions
from incabin.posture.sighting import Sighting
from incabin.posture.skeleton import INDEX, KEYPOINTS
from incabin.posture.study import Setup, VehicleAxes

LAP_BELT_SHARE = 600 / 848
"""Webbing below this share of the image's height is taken for the lap belt."""
_CAMERA_AXES = VehicleAxes(forward=(0, 0, -1), up=(0, -1, 0))


def measure_as_the_paper(sighting: Sighting, depth: DepthImage | None, setup: Setup) -> Row:
    """One depth pixel a keypoint, the camera's axes, a plain line, and its sign from the image."""
    if not sighting.occupied:
        return {"status": "no_occupant"}
    pixels = sighting.found_pixels
    points = depth.points_mm(pixels) if depth else np.full((len(KEYPOINTS), 3), np.nan)
    along_camera = positions(points, setup.model_copy(update={"vehicle_axes": _CAMERA_AXES}))
    row = {name: value for name, value in along_camera.items() if name in TORSO_COLUMNS + HEAD_COLUMNS}
    if sighting.belt is not None:
        webbing = np.argwhere(sighting.belt[: round(LAP_BELT_SHARE * len(sighting.belt))])[:, ::-1].astype(
            float
        )
        row["belt_state"] = "worn" if len(webbing) else "none"
        lifted = depth.points_mm(webbing) if depth else np.zeros((0, 3))
        if len(lifted := lifted[~np.isnan(lifted[:, 2])]) > 1:
            rises_to = "left" if Line.through(webbing).direction.prod() < 0 else "right"
            shoulder = INDEX[f"{setup.seat_side or rises_to}_shoulder"]
            distance = np.linalg.norm(Line.through(lifted).nearest_mm(points[shoulder]) - points[shoulder])
            below_belt = pixels[shoulder, 1] > Line.through(webbing).nearest_mm(pixels[shoulder])[1]
            row["belt_shoulder_distance_mm"] = float(-distance if below_belt else distance)
    return completed(row, sighting, points, setup)
