"""The belt's columns of one frame's row: its state, and how far from the shoulder and the neck it lies."""

import numpy as np

from incabin.posture.belt import judge, webbing_pixels
from incabin.posture.belt_geometry import BodyFrame, Line, curve_mm, distance_to_curve_mm
from incabin.posture.columns import Row
from incabin.posture.skeleton import INDEX, STERNUM
from incabin.posture.study import Setup
from incabin.posture.torso import Chest, Torso

_LEAST_BELT_SHARE = 0.002
"""Of the image, where there are no shoulders to judge the webbing's size by."""


def belt_fit(
    mask: np.ndarray,
    hips: np.ndarray,
    chest: Chest | None,
    torso: Torso | None,
    points: np.ndarray,
    setup: Setup,
) -> Row:
    if chest is None:
        return {"belt_state": "worn" if np.count_nonzero(mask) > _LEAST_BELT_SHARE * mask.size else "none"}
    body = BodyFrame.of(points, torso) if torso else None
    marks = np.vstack([hips, webbing_pixels(mask, chest)])
    places = body.places(torso.points_mm(marks)) if body and torso else chest.places(marks)
    state, course = judge(places[2:], places[:2, 1].mean(), setup.seat_side, setup.belt_routes)
    if course is None or body is None or torso is None:
        return {"belt_state": state, "belt_side": course.side if course else ""}
    shoulder = points[INDEX[f"{course.side}_shoulder"]]
    outboard = body.axes[0] * (1 if course.side == "left" else -1)
    guessed = np.isnan([shoulder, points[STERNUM]]).any()
    curve = curve_mm(course, body, torso, under_arm=state == "under_arm")
    to_line = Line.through(curve).nearest_mm(shoulder) - shoulder
    sign = np.sign(to_line @ outboard).item() or 1
    return {
        "belt_state": state,
        "belt_side": course.side,
        "belt_shoulder_distance_mm": sign * float(np.linalg.norm(to_line)),
        "belt_curve_distance_mm": sign * distance_to_curve_mm(shoulder, curve),
        "shoulder_belt_score_mm": np.nan if guessed else course.inboard_edge * body.unit_mm,
        "belt_angle_deg": course.angle_deg,
    }
