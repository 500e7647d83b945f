"""An articulated occupant: who they are, how they sit, and the shapes and landmarks that follow."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from incabin.synthetic.shapes import Capsule, Frame, Material, blob, limb, rotation, surface_points, unit

STATURE_M = (1.55, 2.0)
LEFT, RIGHT = 1, -1


@dataclass(frozen=True)
class Person:
    stature_m: float
    girth: float
    recline_deg: float
    hair_length_m: float
    long_sleeves: bool

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Person:
        stature, girth, recline, hair = rng.uniform(
            [STATURE_M[0], 0.88, 16, -0.04], [STATURE_M[1], 1.22, 25, 0.06]
        )
        return cls(stature, girth, recline, max(0, hair), bool(rng.random() < 0.6))

    @property
    def scale(self) -> float:
        return self.stature_m / 1.75

    @property
    def half_width(self) -> float:
        """From the sternum to a shoulder landmark."""
        return 0.158 * self.scale * self.girth**0.4

    @property
    def sternum_height(self) -> float:
        return 0.465 * self.scale


class Pose(NamedTuple):
    """Angles are in degrees, with the signs of `shapes.rotation`."""

    trunk: np.ndarray  # (time, 3): roll, pitch and yaw, from the reclined seat
    head: np.ndarray  # (time, 3)
    pelvis: np.ndarray  # (time, 3)
    left_wrist: np.ndarray  # (time, 3)
    right_wrist: np.ndarray  # (time, 3)


def trunk_and_head(
    person: Person, trunk: np.ndarray, head: np.ndarray, pelvis: np.ndarray
) -> tuple[Frame, Frame]:
    torso = Frame(pelvis, rotation(*(trunk - [0, person.recline_deg, 0]).T))
    neck = Frame(torso.at([0.01, 0, 0.555 * person.scale]), rotation(*(head + trunk / 2).T))
    return torso, Frame(neck.at([0.025, 0, 0.075]), neck.axes)


class Body:
    def __init__(self, person: Person, pose: Pose) -> None:
        self.person = person
        self.torso, self.head = trunk_and_head(person, pose.trunk, pose.head, pose.pelvis)
        self.landmarks: dict[str, np.ndarray] = {}
        self.hands: dict[int, np.ndarray] = {}
        self.trunk = self._trunk()
        self.capsules = [*self.trunk, *self._head()]
        for side, wrist in ((LEFT, pose.left_wrist), (RIGHT, pose.right_wrist)):
            self.capsules += [*self._arm(side, wrist), *self._leg(side)]
        height, width = person.sternum_height, person.half_width
        for name, place in {
            "upper_sternum": (0, height),
            "left_shoulder": (width, height),
            "right_shoulder": (-width, height),
            "left_hip": (0.7 * width, 0.1 * person.scale),
            "right_hip": (-0.7 * width, 0.1 * person.scale),
        }.items():
            self.landmarks[name] = self.front(self.trunk, np.array([[place]]))[:, 0]

    def front(self, capsules: list[Capsule], places: np.ndarray) -> np.ndarray:
        """The surface in front of each (left, up) place in the torso's plane: (time, place, 2) → (…, 3)."""
        ahead = np.concatenate([np.ones_like(places[..., :1]), places], axis=-1)
        starts = self.torso.origin[:, None] + ahead @ self.torso.axes.swapaxes(1, 2)
        return surface_points(capsules, starts, -self.torso.axes[..., 0])

    def _trunk(self) -> list[Capsule]:
        scale, girth, width, torso = self.person.scale, self.person.girth, self.person.half_width, self.torso
        yoke = (torso.at([0, side * width, 0.445 * scale]) for side in (LEFT, RIGHT))
        return [
            blob(
                torso,
                [0, 0, 0.27 * scale],
                [0.11 * girth, 1.03 * width, 0.13 * scale],
                Material.TRUNK,
                0.11 * scale,
            ),
            blob(
                torso,
                [0.01, 0, 0.13 * scale],
                [0.115 * girth**1.7, 1.08 * width, 0.17 * scale],
                Material.TRUNK,
            ),
            limb(next(yoke), next(yoke), 0.062 * scale, Material.TRUNK),
        ]

    def _head(self) -> list[Capsule]:
        head, hair = self.head, self.person.hair_length_m
        parts = [
            limb(
                self.torso.at([0, 0, 0.49 * self.person.scale]),
                head.at([-0.02, 0, -0.05]),
                0.05,
                Material.SKIN,
            ),
            blob(head, [0, 0, 0], [0.098, 0.077, 0.115], Material.SKIN),
            blob(head, [-0.02, 0, 0.024 - hair], [0.096, 0.08, 0.102], Material.HAIR, hair),
            blob(head, [0.097, 0, -0.015], [0.017, 0.014, 0.022], Material.SKIN),
            blob(head, [0.078, 0, -0.056], [0.012, 0.026, 0.008], Material.LIPS),
        ]
        self.landmarks["nose"] = head.at([0.114, 0, -0.015])
        for side, name in ((LEFT, "left"), (RIGHT, "right")):
            parts += [
                blob(head, [0.08, side * 0.032, 0.015], [0.012, 0.017, 0.01], Material.EYE),
                blob(head, [0.087, side * 0.032, 0.015], [0.0065] * 3, Material.PUPIL),
                blob(head, [0.005, side * 0.078, -0.005], [0.014, 0.01, 0.027], Material.SKIN),
            ]
            self.landmarks[f"{name}_eye"] = head.at([0.0935, side * 0.032, 0.015])
            self.landmarks[f"{name}_ear"] = head.at([0.005, side * 0.088, -0.005])
        return parts

    def _arm(self, side: int, target: np.ndarray) -> list[Capsule]:
        scale, thickness = self.person.scale, self.person.scale * self.person.girth**0.6
        shoulder = self.torso.at([-0.005, side * (self.person.half_width + 0.03), 0.43 * scale])
        bone, towards = 0.29 * scale, unit(target - shoulder)
        reach = np.minimum(np.linalg.norm(target - shoulder, axis=-1, keepdims=True), 1.98 * bone)
        hanging = np.array([0.15, side * 0.45, -1])
        outwards = unit(hanging - towards * (towards @ hanging)[:, None])
        elbow = shoulder + towards * reach / 2 + outwards * np.sqrt(bone**2 - reach**2 / 4)
        wrist = shoulder + towards * reach
        forearm = unit(wrist - elbow)
        name = "left" if side == LEFT else "right"
        self.landmarks |= {f"{name}_elbow": elbow, f"{name}_wrist": wrist}
        self.hands[side] = wrist + 0.08 * forearm
        return [
            limb(shoulder, elbow, 0.047 * thickness, Material.UPPER_ARM),
            limb(
                elbow,
                wrist - 0.03 * forearm,
                0.035 * thickness,
                Material.SLEEVE if self.person.long_sleeves else Material.SKIN,
            ),
            limb(
                wrist + 0.025 * forearm,
                self.hands[side],
                np.array([0.028, 0.04, 0.045]) * scale,
                Material.SKIN,
            ),
        ]

    def _leg(self, side: int) -> list[Capsule]:
        scale, name = self.person.scale, "left" if side == LEFT else "right"
        hip = self.torso.origin + np.array([0.02, side * 0.085, 0])
        knee = hip + np.array([0.42, side * 0.04, 0.07]) * scale
        ankle = knee + np.array([0.27, 0, -0.32]) * scale
        self.landmarks |= {f"{name}_knee": knee, f"{name}_ankle": ankle}
        return [
            limb(hip, knee, 0.075 * scale * self.person.girth**0.6, Material.TROUSERS),
            limb(knee, ankle, 0.052 * scale, Material.TROUSERS),
        ]
