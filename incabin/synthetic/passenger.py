"""A front passenger's drive, seen by a portrait RGB-D camera on the windscreen, with its exact truth."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from incabin.synthetic.belt import CROSSINGS, STATES, Belt
from incabin.synthetic.body import Body, Person, Pose
from incabin.synthetic.camera import Camera
from incabin.synthetic.motion import ON_LAP, Gesture, Hand, daylight, joined, perform, wander
from incabin.synthetic.scene import Scene
from incabin.synthetic.sensors import Exposure, Light
from incabin.synthetic.shapes import Capsule

EMPTY = "empty"
FASCIA_M = 0.54
"""How far ahead of the pelvis it begins. It lies below the camera's view."""
_SITUATIONS = (*STATES, "mid_shoulder", "mid_shoulder", "mid_shoulder", EMPTY)
_LONGEST_SITUATION_S = 8
_REAR_PASSENGER_SHARE = 0.3
_FITTED_SPAN = 0.8
"""The belt line runs through the belt from the sternum's height to this many shoulder widths below it."""

_HANDS: tuple[Hand, ...] = (
    ON_LAP,
    ON_LAP,
    ("cabin", (0.15, 0.3, 0.15)),
    ("torso", (0.2, 0.02, 0.3)),  # across the belt
    ("torso", (0.19, -0.04, 0.2)),
    ("head", (0.12, 0.06, -0.17)),
)


@dataclass(frozen=True)
class Moment:
    scene: Scene
    body: Body | None
    belt: Belt | None
    others: list[Capsule]
    light: Light

    def expose(self, camera: Camera) -> Exposure:
        return self.scene.expose(camera, self.body, self.belt, self.others)

    def truth(self, camera: Camera) -> dict[str, float | str]:
        """Under the names of `frames.csv`. Landmarks are given also where the camera cannot see them."""
        if self.body is None or self.belt is None:
            return {"status": "no_occupant"}
        marks = {name: points[0] for name, points in self.body.landmarks.items()}
        cabin, person, outboard = self.scene.cabin, self.scene.person, self.belt.outboard
        side = "left" if outboard > 0 else "right"
        metres = {
            f"{name}_{axis}": value
            for name, point in marks.items()
            for axis, value in zip("xyz", camera.local(point), strict=True)
        }
        for part, offset in (
            ("torso", marks["upper_sternum"] - cabin.seat_point),
            ("head", marks[f"{side}_eye"] - cabin.head_restraint_point),
        ):
            metres |= {
                f"{part}_forward": offset[0],
                f"{part}_inboard": -outboard * offset[1],
                f"{part}_up": offset[2],
            }
        eye, hips = marks[f"{side}_eye"], (marks["left_hip"] + marks["right_hip"]) / 2
        metres |= {
            "hip_forward": (hips - cabin.seat_point)[0],
            "head_to_restraint": np.linalg.norm(eye - cabin.head_restraint_point),
            "head_to_fascia": FASCIA_M - eye[0],
        }
        ahead, to_left, above = marks["upper_sternum"] - hips
        radians = {
            "torso_lean_forward": np.arctan2(ahead, above),
            "torso_lean_inboard": np.arctan2(-outboard * to_left, above),
        }
        if self.belt.over_torso:
            points = self.belt.centre_line(person.sternum_height - _FITTED_SPAN * 2 * person.half_width)
            direction = np.linalg.eigh(np.cov(points.T))[1][:, -1]
            distance = np.linalg.norm(np.cross(marks[f"{side}_shoulder"] - points.mean(axis=0), direction))
            metres["belt_shoulder_distance"] = np.copysign(distance, self.belt.crossing - 1)
            metres["shoulder_belt_score"] = self.belt.crossing * person.half_width - self.belt.half_span
            nearest = np.linalg.norm(points - marks[f"{side}_shoulder"], axis=1).min()
            metres["belt_curve_distance"] = np.copysign(nearest, self.belt.crossing - 1)
            radians["belt_angle"] = np.arctan2(1, self.belt.slope)
        return (
            {"status": "ok", "belt_state": self.belt.state}
            | {f"{name}_mm": round(1000 * float(value), 2) for name, value in metres.items()}
            | {f"{name}_deg": round(float(np.degrees(value)), 2) for name, value in radians.items()}
        )


class Drive:
    """Goes through every belt state and an empty seat, in a seeded order, leaning and fidgeting."""

    def __init__(self, rng: np.random.Generator, outboard: int, size: tuple[int, int]) -> None:
        self.rng = rng
        self.scene = Scene.draw(rng, outboard, driver=False)
        self.camera = Camera.mounted(rng, (0.7, -0.1 * outboard, 0.68), (-0.1, 0, 0.385), size, field_deg=69)
        self.stranger = Person.draw(rng) if rng.random() < _REAR_PASSENGER_SHARE else None

    def moments(self, frames: int, frame_rate: float) -> Iterator[Moment]:
        rng, scene = self.rng, self.scene
        rounds = int(np.ceil(frames / frame_rate / _LONGEST_SITUATION_S / len(_SITUATIONS)))
        situations = np.concatenate([rng.permutation(_SITUATIONS) for _ in range(rounds)])[:frames].tolist()
        spans = np.array_split(np.arange(frames), len(situations))
        times_s = np.arange(frames) / frame_rate
        pose = joined(
            [perform(scene.person, self._gesture(), times_s[span], rng) for span in spans], frame_rate
        )
        light, creep = daylight(rng, times_s), wander(rng, times_s, 0.1, [0.3])[:, 0]
        for situation, span in zip(situations, spans, strict=True):
            low, high = CROSSINGS.get(situation, (0, 0))
            crossings = low + (high - low) * np.clip(rng.random() + creep[span], 0, 1)
            for frame, crossing in zip(span, crossings, strict=True):
                now = Pose(*(part[[frame]] for part in pose))
                body = None if situation == EMPTY else Body(scene.person, now)
                belt = Belt(body, scene.cabin.outboard, situation, crossing) if body else None
                others = scene.cabin.rear_passenger(self.stranger, now) if self.stranger else []
                yield Moment(scene, body, belt, others, Light(*(part[[frame]] for part in light)))

    def _gesture(self) -> Gesture:
        rng = self.rng
        left, right = (_HANDS[index] for index in rng.integers(len(_HANDS), size=2))
        gesture = Gesture(left, right, slouch_m=rng.uniform(0, 0.05), head_hz=0.3)
        if rng.random() < 0.4:
            inboard_deg, forward_deg = rng.uniform([-9, 0], [15, 26])
            return replace(
                gesture, trunk=(self.scene.cabin.outboard * inboard_deg, forward_deg, rng.uniform(-12, 12))
            )
        return gesture
